"""The methods that `auto` consults, and the part that each plays."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tagwright.data.dataset import Dataset


class Role(NamedTuple):
    proposes: int
    """How many of its best tags become candidates."""
    weight: float
    """Of its score in the fixed blend."""
    applies: Callable[[Dataset], bool] = lambda dataset: len(dataset) > 0
    """Whether the data gives it anything to go by."""
    settings: Mapping[str, Any] = {}
    """Where they differ from those that suit the method alone."""


def _has_features(dataset: Dataset) -> bool:
    return len(dataset.views["tfidf"].indices) > 0


def _has_names(dataset: Dataset) -> bool:
    return not len(dataset) or dataset.posts.has_text()


def _has(*fields: str) -> Callable[[Dataset], bool]:
    return lambda dataset: any(any(dataset.posts.strings(field)) for field in fields)


ROLES = {
    "label-tree": Role(50, 0.7, _has_features, {"branching": 512, "beam": 20, "prune": 0.05}),
    "neighbours": Role(40, 0.4, _has_features),
    "centroid": Role(25, 0.3, _has_features),
    "triggers": Role(15, 0.3, _has_features),
    "name-match": Role(40, 0.7, _has_names),
    "history": Role(50, 0.4, _has("user", "item")),
    "mp-u": Role(15, 0.1, _has("user")),
    "mp-c": Role(8, 0.05, _has("category", "lang")),
    "co-occurrence": Role(10, 0.2, settings={"partners": 1000}),
    "mp": Role(1, 0.01),
}
GUEST = Role(25, 0.4)
"""Of a method that is included by name."""
