"""Some columns of each row of a matrix too large to make, and ways to look values up for them."""

from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, Offsets, to_offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best
from tagwright.memory import fast_full


class Pairs(NamedTuple):
    """(row, column) pairs, in rising order. Row `r` has those from `indptr[r]` up to `indptr[r + 1]`."""

    indptr: Offsets
    rows: Ids
    columns: Ids

    @classmethod
    def distinct(cls, columns: Ids) -> Self:
        """From a (rows, n) array that may hold repeats, and -1 for nothing."""
        return cls(*_distinct(np.sort(columns)))

    def where(self, kept: Mask) -> "Pairs":
        return Pairs(to_offsets(kept)[self.indptr], self.rows[kept], self.columns[kept])

    def places_in(self, listed: Ids) -> Ids:
        """Where each pair's column stands in its row of a (rows, n) array, or -1."""
        places: Ids = fast_full(len(self.columns), -1, np.int32)
        _find_places(self.indptr, self.columns, listed, places)
        return places

    def cells(self, table: Csr, keys: Ids) -> Floats:
        """(n, pairs): each pair's column in the rows of `table` that its `n` keys name (-1: none)."""
        values = np.zeros((keys.shape[1], len(self.columns)), np.float32)
        _read_cells(self.indptr, self.columns, *table[:3], keys, values)
        return values

    def best(self, scores: Floats, k: int) -> Best:
        """Each row's `k` columns with the highest scores, best first."""
        best = Best.empty(len(self.indptr) - 1, k)
        _offer_all(self.rows, self.columns, scores, best)
        sort_best(best)
        return best

    def found_in(self, table: Csr) -> Mask:
        """Whether each pair is an entry of a matrix with the same rows."""
        found: Mask = self.cells(table, np.arange(table.height, dtype=np.int32)[:, None])[0] != 0
        return found


@inline
def position_of(rising: Any, start: Any, stop: Any, wanted: Any) -> int:
    """Where `wanted` is in `rising[start:stop]`, or -1."""
    at, left = np.int64(start), np.int64(stop - start)
    if left == 0:
        return -1
    while left > 1:
        half = left // 2
        at += half * (rising[np.uint64(at + half)] <= wanted)
        left -= half
    return int(at) if rising[np.uint64(at)] == wanted else -1


@kernel
def _distinct(rising: Ids) -> tuple[Offsets, Ids, Ids]:
    indptr = np.zeros(len(rising) + 1, np.int64)
    rows, columns, count = np.empty(rising.size, np.int32), np.empty(rising.size, np.int32), 0
    for row in range(len(rising)):
        last = -1
        for column in rising[row]:
            if column > last:
                rows[count], columns[count], last = row, column, column
                count += 1
        indptr[row + 1] = count
    return indptr, rows[:count].copy(), columns[:count].copy()


@kernel
def _find_places(indptr: Offsets, columns: Ids, listed: Ids, places: Ids) -> None:
    for row in range(len(listed)):
        for place in range(listed.shape[1] - 1, -1, -1):
            pair = position_of(columns, indptr[row], indptr[row + 1], listed[row, place])
            if pair >= 0:
                places[pair] = place


@kernel
def _read_cells(
    indptr: Offsets, columns: Ids, starts: Offsets, indices: Any, values: Floats, keys: Ids, found: Floats
) -> None:
    for row in range(len(keys)):
        for place in range(keys.shape[1]):
            key = keys[row, place]
            if key >= 0:
                for pair in span(indptr, row):
                    entry = position_of(indices, starts[key], starts[key + 1], columns[pair])
                    if entry >= 0:
                        found[place, pair] = values[entry]


@kernel
def _offer_all(rows: Ids, columns: Ids, scores: Floats, best: Best) -> None:
    for pair in range(len(rows)):
        offer(best, rows[pair], columns[pair], scores[pair])
