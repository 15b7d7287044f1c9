"""The words that training met, numbered, for the methods that model counts."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.kernels.sparse import Csr, Indices

_LARGEST_COUNT = 1e6
"""Ready features can be of any size, and their sums must stay finite."""


@dataclass(frozen=True)
class Lexicon:
    """A count cannot be negative, so a ready feature is two words, one for each sign."""

    keys: Annotated[Indices, Stored("keys")]
    """Rising. A word's number is its position here."""

    @classmethod
    def of(cls, *views: Csr) -> Self:
        return cls(np.unique(np.concatenate([_keys_of(view)[view.values != 0] for view in views])))

    def __len__(self) -> int:
        return len(self.keys)

    def counts(self, view: Csr) -> Csr:
        """(rows, words), all positive, without the words that it lacks."""
        if not len(self):
            return Csr.empty(view.height, 0)
        keys, sizes = _keys_of(view), np.minimum(np.abs(view.values), _LARGEST_COUNT)
        numbers = self.keys.searchsorted(keys).astype(np.uint32)
        known = (self.keys.take(numbers, mode="clip") == keys) & (sizes > 0)
        return Csr(view.indptr, numbers, sizes, len(self)).where(known)


def _keys_of(view: Csr) -> Indices:
    keys: Indices = view.indices << np.uint32(1) | (view.values < 0)
    return keys
