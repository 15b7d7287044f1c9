"""The words that a network has a vector for."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Hashes, Ids, Stored

PADDING, UNKNOWN, FIRST = 0, 1, 2
_MOST_WORDS = 50_000
_FEW_WORDS = 20_000
"""In a corpus no longer than this, a word counts even if it occurs once."""


@dataclass(frozen=True, eq=False)
class Lexicon:
    hashes: Annotated[Hashes, Stored("hashes")]
    """Rising. The first has the number `FIRST`."""

    @classmethod
    def of(cls, running: Hashes, required: Hashes) -> Self:
        distinct, counts = np.unique(running, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_WORDS]
        kept = commonest[counts[commonest] >= (1 if len(running) <= _FEW_WORDS else 2)]
        return cls(np.union1d(distinct[kept], required))

    def __len__(self) -> int:
        return FIRST + len(self.hashes)

    def numbers(self, hashes: Hashes) -> Ids:
        if not len(self.hashes):
            return np.full(len(hashes), UNKNOWN, np.int32)
        at = self.hashes.searchsorted(hashes)
        return np.where(self.hashes.take(at, mode="clip") == hashes, at + FIRST, UNKNOWN).astype(np.int32)
