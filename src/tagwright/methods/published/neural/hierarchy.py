"""The tags' hierarchy as a forest."""

from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Ids
from tagwright.core.vocabulary import Vocabulary

_DEEPEST = 15


class Hierarchy(NamedTuple):
    parents: Ids
    """Of several, the one nearest to a root. -1 for a root, and for a tag in a cycle or too deep."""
    depths: Ids
    """0 for a root."""

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        children, broader = vocabulary.parents.entry_rows(), vocabulary.parents.indices
        parents = np.full(len(vocabulary), -1, np.int32)
        depths = np.where(vocabulary.parents.lengths() == 0, 0, -1).astype(np.int32)
        for depth in range(_DEEPEST):
            reached = (depths[children] < 0) & (depths[broader] == depth)
            parents[children[reached]], depths[children[reached]] = broader[reached], depth + 1
        return cls(parents, depths.clip(0))

    @property
    def levels(self) -> int:
        return int(self.depths.max(initial=0)) + 1
