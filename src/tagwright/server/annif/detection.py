"""Which of a few languages a text is in."""

from functools import cache
from typing import Any

from tagwright.server.annif.shapes import LanguageHit, LanguageQuestion
from tagwright.server.problems import Problem

_CHARACTERS_READ = 10_000
_OTHER_CODES = {"nb": ("no",), "hbs": ("bs", "hr", "sr")}
"""Codes that Annif takes, for languages that py3langid calls something else."""
_LEAST_ODDS = 0.1
"""A text is in none of the languages asked about if each is less likely than this, beside the likeliest."""


def detect(question: LanguageQuestion) -> list[LanguageHit]:
    """Share a score of 1 among the languages asked about, or give it to `None` if the text is in none."""
    text = question.text[:_CHARACTERS_READ]
    chances = dict(_identifier().rank(text))
    chances |= {code: max(chances[each] for each in others) for code, others in _OTHER_CODES.items()}
    if not chances.keys() >= set(question.languages):
        raise Problem(400, f"languages: one cannot be detected; choose from {', '.join(sorted(chances))}")
    if not any(map(str.isalpha, text)):
        return [LanguageHit(language=None, score=1)]
    asked = {language: chances[language] for language in question.languages}
    fits, total = max(asked.values()) >= _LEAST_ODDS * max(chances.values()), sum(asked.values())
    hits = [LanguageHit(language=code, score=chance / total if fits else 0) for code, chance in asked.items()]
    hits.append(LanguageHit(language=None, score=0 if fits else 1))
    return sorted(hits, key=lambda hit: -hit.score)


@cache
def _identifier() -> Any:
    # Loaded on first use, since most servers are never asked.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
