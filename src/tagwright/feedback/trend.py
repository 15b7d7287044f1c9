"""Which tags the feedback has more often than the training posts had, and which less often."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Array, Doubles, Offsets
from tagwright.feedback.memory import Memory

_DOUBT = 10
"""Added to the uses that were seen and those that were expected, so that a few change little."""
_TRUST = 0.35
"""The power of their ratio. It is below 1 because a post's own words already show much of a trend."""


class Trained(NamedTuple):
    """What the model was trained on, in the numbers of the amended vocabulary."""

    counts: Array
    total: int
    posts: int


def trend(tags: Offsets, memory: Memory, trained: Trained) -> Doubles:
    """A factor for each tag's odds."""
    share = (trained.counts[tags] + 0.5) / (trained.total + 0.5 * len(trained.counts))
    expected = share * len(memory.accepted.indices)
    return np.asarray(((memory.uses(tags) + _DOUBT) / (expected + _DOUBT)) ** _TRUST)
