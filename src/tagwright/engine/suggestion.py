"""Rankings as users see them: tags by name."""

from typing import Any, NamedTuple

from tagwright.engine.explanation import Explanation


class _Pair(NamedTuple):
    tag: str
    score: float


class Suggestion(_Pair):
    """A tag and its score in [0, 1]. It unpacks as that pair, whatever else it carries."""

    id: str | None = None
    """The tag's URI or code, where the vocabulary gives one."""
    explanation: Explanation | None = None
    """What lies behind the score, where `explain` asked for it."""


def named(name: str, score: float, identifier: str) -> Suggestion:
    suggestion = Suggestion(name, score)
    if identifier:
        suggestion.id = identifier
    return suggestion


def as_result(post_id: str, suggestions: list[Suggestion]) -> dict[str, Any]:
    """The one shape of a result in JSON."""
    # A suggestion's own attributes are just the optional ones that were set.
    return {"id": post_id or None, "tags": [hit._asdict() | vars(hit) for hit in suggestions]}
