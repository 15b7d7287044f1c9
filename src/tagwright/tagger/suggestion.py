"""Rankings as users see them: tags by name."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tagwright.data.ranking import PADDING, Ranking
from tagwright.data.vocabulary import Vocabulary


class _Pair(NamedTuple):
    tag: str
    score: float


class Suggestion(_Pair):
    """A tag and its score in [0, 1]. It unpacks as that pair, whatever else it carries."""

    id: str | None = None
    """The tag's URI or code, where the vocabulary gives one."""


def named(ranking: Ranking, vocabulary: Vocabulary, threshold: float) -> Iterator[list[Suggestion]]:
    for tags, scores in zip(ranking.tags.tolist(), ranking.scores.tolist(), strict=True):
        yield [
            _suggestion(tag, score, vocabulary)
            for tag, score in zip(tags, scores, strict=True)
            if tag != PADDING and score >= threshold
        ]


def as_result(post_id: str, suggestions: list[Suggestion]) -> dict[str, Any]:
    """The one shape of a result in JSON."""
    hits = [{"tag": hit.tag, "score": hit.score, **({"id": hit.id} if hit.id else {})} for hit in suggestions]
    return {"id": post_id or None, "tags": hits}


def _suggestion(tag: int, score: float, vocabulary: Vocabulary) -> Suggestion:
    suggestion = Suggestion(vocabulary.name(tag), score)
    if identifier := vocabulary.identifier(tag):
        suggestion.id = identifier
    return suggestion
