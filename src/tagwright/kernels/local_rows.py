"""Some rows of a sparse matrix, with their features renumbered so that a dense table of them is small."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import lowest_bit, prefetch
from tagwright.kernels.sparse import Csr, Indices, span

_MIN_ENTRIES_PER_COLUMN = 4
"""A matrix with fewer has many columns that are unused or singletons, so renumbering it pays."""
_PREFETCH_DISTANCE = 24


class LocalRows(NamedTuple):
    """Some rows of a matrix, with their features renumbered from 0.

    A feature is *shared* if two or more of the rows have it, and a *singleton* otherwise. Singletons, often
    more than half of all, cannot relate one row to another, so they are kept out of the hot loops.

    Attributes:
        shared: (n_rows, n_shared), the entries of the shared features, by local id.
        squared_norms: (n_rows,) float32.
        singleton_norms: (n_rows,) float32, the part of each squared norm that is due to singletons.
        features: (n_present,) uint32, the original ids of the features that occur, sorted.
        table_rows: (n_present,) uint32. For each of `features`, its local id if it is shared. For a
            singleton, `n_shared` plus the row that has it.
        factors: (n_present,) float32. For each of `features`, 1 if it is shared, or else its value.
    """

    shared: Csr
    squared_norms: Floats
    singleton_norms: Floats
    features: Indices
    table_rows: Indices
    factors: Floats


class RowExtractor:
    """Copies `LocalRows` out of one matrix. It holds scratch space, so each job needs its own."""

    def __init__(self, matrix: Csr) -> None:
        self.matrix = matrix
        self._scratch = np.zeros(matrix.width, np.uint32)
        self._seen = np.zeros(matrix.width // 64 + 1, np.int64)

    def extract(self, rows: Ids) -> LocalRows:
        """Return the given int32 rows, in the given order."""
        indptr = self.matrix.indptr
        copy = Csr.allocate(len(rows), int((indptr[rows + 1] - indptr[rows]).sum()), self.matrix.width)
        _copy_entries(self.matrix, rows, copy)
        n_present, n_shared = _count_features(copy.indices, self._scratch, self._seen)
        local = LocalRows(
            shared=copy._replace(width=n_shared),
            squared_norms=squared_norms(copy).astype(np.float32),
            singleton_norms=np.empty(len(rows), np.float32),
            features=np.empty(n_present, np.uint32),
            table_rows=np.empty(n_present + 1, np.uint32),
            factors=np.ones(n_present + 1, np.float32),
        )
        _renumber(self._scratch, self._seen, local)
        return local._replace(table_rows=local.table_rows[:-1], factors=local.factors[:-1])

    def extract_all(self) -> LocalRows:
        """Return every row. If most columns are in use, all count as shared and nothing is copied."""
        matrix = self.matrix
        if matrix.indptr[-1] - matrix.indptr[0] < _MIN_ENTRIES_PER_COLUMN * matrix.width:
            return self.extract(np.arange(matrix.height, dtype=np.int32))
        return share_all_columns(matrix)


def share_all_columns(matrix: Csr) -> LocalRows:
    """Return the matrix as it is, with every column counted as a shared feature."""
    features, zeros = np.arange(matrix.width, dtype=np.uint32), np.zeros(matrix.height, np.float32)
    norms = squared_norms(matrix).astype(np.float32)
    return LocalRows(matrix, norms, zeros, features, features, np.ones(matrix.width, np.float32))


def squared_norms(matrix: Csr) -> Doubles:
    """Return the squared length of each row."""
    norms = np.empty(matrix.height)
    _sum_squares(matrix.indptr, matrix.values, norms)
    return norms


@kernel
def _sum_squares(indptr: Offsets, values: Floats, out: Doubles) -> None:
    for row in range(len(out)):
        total = 0.0
        for entry in span(indptr, row):
            total += np.float64(values[entry]) * np.float64(values[entry])
        out[row] = total


@kernel
def _copy_entries(matrix: Csr, rows: Ids, out: Csr) -> None:
    at, last = np.uint64(0), len(rows) - 1
    for position in range(len(rows)):
        # The rows may lie anywhere in memory.
        row, later_row = rows[position], rows[min(position + 3, last)]
        prefetch(matrix.indptr, rows[min(position + 8, last)])
        for ahead in range(matrix.indptr[later_row], matrix.indptr[later_row + 1] + 15, 16):
            prefetch(matrix.indices, ahead)
            prefetch(matrix.values, ahead)
        for entry in span(matrix.indptr, np.int64(row)):
            out.indices[at], out.values[at] = matrix.indices[entry], matrix.values[entry]
            at += np.uint64(1)
        out.indptr[position + 1] = at


@kernel
def _count_features(indices: Indices, counts: Indices, seen: Offsets) -> tuple[int, int]:
    """Fill `counts` and the bitmap `seen`. Return the numbers of features and of shared features."""
    n_present = n_shared = 0
    for entry in range(len(indices)):
        prefetch(counts, indices[min(entry + _PREFETCH_DISTANCE, len(indices) - 1)])
        feature = indices[entry]
        before = counts[feature]
        counts[feature] = before + 1
        n_present += before == 0
        n_shared += before == 1
        seen[feature >> 6] |= 1 << (feature & 63)
    return n_present, n_shared


@kernel
def _renumber(scratch: Indices, seen: Offsets, local: LocalRows) -> None:
    """Give `local.shared` its local ids and take out its singletons, using up the counts in `scratch`.

    `table_rows` and `factors` have a spare last place, which takes stray writes.
    """
    rows, n_found, n_shared = local.shared, 0, 0
    for word in range(len(seen)):  # The bitmap lists the features in order, without a sort.
        bits, seen[word] = seen[word], 0
        while bits:
            feature = np.uint64(word * 64 + lowest_bit(bits))
            bits &= bits - 1
            is_shared = scratch[feature] > 1
            local.features[n_found], local.table_rows[n_found] = feature, n_shared
            scratch[feature] = n_shared if is_shared else rows.width + n_found
            n_shared += is_shared
            n_found += 1
    # Whether a feature is shared is unpredictable, so every entry is written both ways instead of branching.
    at = start = np.uint64(0)
    for row in range(len(local.singleton_norms)):
        singleton_norm, stop = np.float32(0), np.uint64(rows.indptr[row + 1])
        for entry in range(start, stop):
            local_id, value = scratch[rows.indices[entry]], rows.values[entry]
            rows.indices[at], rows.values[at] = local_id, value
            position = np.uint64(local_id - n_shared if local_id >= n_shared else n_found)
            local.table_rows[position], local.factors[position] = n_shared + row, value
            at += np.uint64(local_id < n_shared)
            singleton_norm += value * value * np.float32(local_id >= n_shared)
        rows.indptr[row + 1], local.singleton_norms[row], start = at, singleton_norm, stop
    for found in range(n_found):
        scratch[local.features[found]] = 0
