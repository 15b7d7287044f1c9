"""How many posts have each term, counted a chunk at a time, in memory that follows the distinct terms."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Hashes, Offsets
from tagwright.kernels.sparse import Indices
from tagwright.kernels.text import Terms
from tagwright.kernels.tfidf import document_frequencies, index_terms
from tagwright.memory import SpillFile

_FEWEST_TO_MERGE = 1 << 22


class Tally(NamedTuple):
    """A chunk's terms under numbers of its own, kept until the columns are known."""

    indptr: Offsets
    numbers: Indices
    hashes: Hashes
    post_counts: Indices

    @classmethod
    def of(cls, terms: Terms) -> Self:
        table, numbers = index_terms(terms.hashes)
        return cls(
            terms.indptr,
            numbers,
            table.hashes,
            document_frequencies(terms.indptr, numbers, len(table.hashes)),
        )


class Census:
    def __init__(self) -> None:
        self._shelf = SpillFile()
        self._shelved: list[list[tuple[int, int, Any]]] = []
        """By tally and array: its start, length and type."""
        self._counted: list[tuple[Hashes, Indices]] = []
        self._unmerged = 0

    def __len__(self) -> int:
        return len(self._shelved)

    def add(self, tally: Tally) -> None:
        self._shelved.append([(self._shelf.append(array.data), len(array), array.dtype) for array in tally])
        self._counted.append((tally.hashes, tally.post_counts))
        self._unmerged += len(tally.hashes)
        # Waiting for more terms than are merged already keeps the work linear.
        if self._unmerged > max(_FEWEST_TO_MERGE, 2 * len(self._counted[0][0])):
            self.totals()

    def totals(self) -> tuple[Hashes, Indices]:
        """Every term, and how many posts have it."""
        hashes, counts = map(np.concatenate, zip(*self._counted, strict=True))
        table, numbers = index_terms(hashes)
        self._counted, self._unmerged = [(table.hashes, np.bincount(numbers, counts).astype(np.uint32))], 0
        return self._counted[0]

    def tallies(self) -> Iterator[Tally]:
        for places in self._shelved:
            arrays = [np.empty(length, dtype) for _, length, dtype in places]
            for array, (start, _, _) in zip(arrays, places, strict=True):
                self._shelf.read_into(array, start)
            yield Tally(*arrays)
