"""Which of a few languages a text is in."""

from functools import cache
from typing import Any

from tagwright.server.annif.shapes import LanguageHit, LanguageQuestion
from tagwright.server.problems import Problem

_CHARACTERS_READ = 10_000


def detect(question: LanguageQuestion) -> list[LanguageHit]:
    chances = dict(_identifier().rank(question.text[:_CHARACTERS_READ]))
    if not chances.keys() >= set(question.languages):
        raise Problem(400, f"languages: one cannot be detected; choose from {', '.join(sorted(chances))}")
    scores: dict[str | None, float] = {language: chances[language] for language in question.languages}
    scores[None] = max(0.0, 1 - sum(scores.values()))
    hits = [LanguageHit(language=language, score=score) for language, score in scores.items()]
    return sorted(hits, key=lambda hit: -hit.score)


@cache
def _identifier() -> Any:
    # Loaded on first use, since most servers are never asked.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
