"""The methods that `auto` consults, and the part that each plays."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.methods.aggregates import has_shared_items
from tagwright.methods.sources import softmax

_WIDE_TREE = {"branching": 512, "beam": 20, "prune": 0.05}
_MOST_POSTS_FOR_SOFTMAX = 200_000
"""It trains on one thread."""
_MOST_TAGS_FOR_PITF = 20_000
"""It scores every tag."""


class Role(NamedTuple):
    proposes: int
    """How many of its best tags become candidates."""
    weight: float
    """Of its score in the fixed blend."""
    settings: Mapping[str, Any] = {}
    """Where they differ from those that suit the method alone."""
    pays: Callable[[Dataset], bool] = lambda dataset: True
    """Whether it is worth consulting unless it is included by name."""


def _suits_softmax(dataset: Dataset) -> bool:
    """The tags that it has room for must be nearly all that are used."""
    uses = np.sort(dataset.tags.column_counts())
    covered = uses[-softmax.TAGS :].sum() >= 0.95 * uses.sum()
    return bool(covered) and len(dataset) <= _MOST_POSTS_FOR_SOFTMAX


def _suits_pitf(dataset: Dataset) -> bool:
    posts = dataset.posts
    return (
        has_shared_items(posts) and any(posts.strings("user")) and dataset.tags.width <= _MOST_TAGS_FOR_PITF
    )


ROLES = {
    "label-tree": Role(50, 0.7, _WIDE_TREE),
    "personal-tree": Role(25, 0.4, _WIDE_TREE),
    "softmax": Role(25, 0.4, pays=_suits_softmax),
    "neighbours": Role(40, 0.4, {"budget": 40_000}),
    "centroid": Role(25, 0.3),
    "triggers": Role(15, 0.3),
    "name-match": Role(40, 0.7),
    "dense-classifier": Role(30, 0.5),
    "dense-neighbours": Role(25, 0.4),
    "dense-names": Role(20, 0.2),
    "picture-classifier": Role(30, 0.9),
    "picture-neighbours": Role(25, 0.3),
    "sound-classifier": Role(20, 0.6),
    "sound-neighbours": Role(15, 0.1),
    "history": Role(50, 0.4),
    "mp-u": Role(15, 0.1),
    "mp-c": Role(8, 0.05),
    "co-occurrence": Role(10, 0.2, settings={"partners": 1000}),
    "mp": Role(1, 0.01),
    "pitf": Role(25, 0.4, {"passes": 5}, _suits_pitf),
}
GUEST = Role(25, 0.4)
"""Of a method that is included by name."""
