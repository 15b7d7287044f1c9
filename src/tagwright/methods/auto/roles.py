"""The methods that `auto` consults, and the part that each plays."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tagwright.data.dataset import Dataset
from tagwright.methods.content import softmax

_WIDE_TREE = {"branching": 512, "beam": 20, "prune": 0.05}
_MOST_POSTS_FOR_SOFTMAX = 200_000
"""It trains on one thread."""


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


ROLES = {
    "label-tree": Role(50, 0.7, _WIDE_TREE),
    "personal-tree": Role(25, 0.4, _WIDE_TREE),
    "softmax": Role(25, 0.4, pays=_suits_softmax),
    "neighbours": Role(40, 0.4, {"budget": 40_000}),
    "centroid": Role(25, 0.3),
    "triggers": Role(15, 0.3),
    "name-match": Role(40, 0.7),
    "history": Role(50, 0.4),
    "mp-u": Role(15, 0.1),
    "mp-c": Role(8, 0.05),
    "co-occurrence": Role(10, 0.2, settings={"partners": 1000}),
    "mp": Role(1, 0.01),
}
GUEST = Role(25, 0.4)
"""Of a method that is included by name."""
