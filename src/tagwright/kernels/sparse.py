"""The sparse matrix that kernels take, and its basic operations."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Mask, Offsets, Stored, allocate, to_offsets
from tagwright.kernels.jit import inline, kernel

# Unsigned, because Numba tests every signed index for being negative.
Indices = NDArray[np.uint32]

_CHUNK_ENTRIES = 1 << 22


class Csr(NamedTuple):
    """A matrix in compressed sparse row format. Unless stated, a row's indices are sorted and distinct.

    SciPy's class is slow to import and to construct, which a single suggestion cannot afford, and it
    cannot enter a kernel. This one has fixed types, so that each kernel is compiled once.

    Attributes:
        indptr: (height + 1,) int64. Row `r` has the entries from `indptr[r]` up to `indptr[r + 1]`.
        indices: (n_entries,) uint32, the column of each entry.
        values: (n_entries,) float32.
        width: The number of columns.
    """

    indptr: Annotated[Offsets, Stored("indptr")]
    indices: Annotated[Indices, Stored("indices")]
    values: Annotated[Floats, Stored("values")]
    width: Annotated[int, Stored("width")]

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.indptr) - 1

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        """Return a matrix with no entries."""
        return cls(np.zeros(height + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32), width)

    @classmethod
    def allocate(cls, height: int, n_entries: int, width: int) -> Self:
        """Return a matrix with space for `n_entries`, for the caller to fill. Its `indptr` is all zeros."""
        indices, values = allocate((n_entries,), np.uint32), allocate((n_entries,), np.float32)
        return cls(np.zeros(height + 1, np.int64), indices, values, width)

    @classmethod
    def from_sets(cls, rows: Iterable[Iterable[int]], width: int) -> Self:
        """Return a matrix with ones in the given columns of each row."""
        columns = [sorted(set(row)) for row in rows]
        indices = np.fromiter(chain.from_iterable(columns), np.uint32)
        indptr = to_offsets([len(row) for row in columns])
        return cls(indptr, indices, np.ones(len(indices), np.float32), width)

    @classmethod
    def from_pairs(cls, rows: Any, columns: Any, height: int, width: int) -> Self:
        """Return a matrix that counts how often each pair `(rows[i], columns[i])` occurs."""
        keys, counts = np.unique(np.asarray(rows, np.int64) << 32 | columns, return_counts=True)
        indptr = keys.searchsorted(np.arange(height + 1, dtype=np.int64) << 32)
        return cls(indptr, keys.astype(np.uint32), counts.astype(np.float32), width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """Convert any sparse or dense matrix. It is left unchanged, and shared where the types allow."""
        from scipy import sparse

        rows = sparse.csr_array(matrix, dtype=np.float32)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        indices = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
        values = np.require(rows.data, np.float32, ["C", "W"])
        return cls(rows.indptr.astype(np.int64), indices, values, int(rows.shape[1]))

    @classmethod
    def stack(cls, parts: Sequence["Csr"]) -> "Csr":
        """Stack one or more matrices vertically."""
        if len(parts) == 1:
            return parts[0]
        height, n_entries = sum(part.height for part in parts), sum(len(part.indices) for part in parts)
        return cls.stack_stream(parts, height, n_entries, max(part.width for part in parts))

    @classmethod
    def stack_stream(cls, parts: Iterable["Csr"], height: int, max_entries: int, width: int) -> Self:
        """Stack matrices vertically as they arrive, so that they need not all be in memory at once."""
        indptr, indices, values, _ = cls.allocate(height, max_entries, width)
        row = entry = 0
        for part in parts:
            end = entry + len(part.indices)
            indptr[row + 1 : row + 1 + part.height] = part.indptr[1:] + entry
            indices[entry:end], values[entry:end] = part.indices, part.values
            row, entry = row + part.height, end
        return cls(indptr, indices[:entry], values[:entry], width)

    def to_scipy(self) -> Any:
        """Return a `scipy.sparse.csr_array` that shares this matrix's entries."""
        from scipy import sparse

        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        return sparse.csr_array((self.values, self.indices.view(np.int32), indptr), (self.height, self.width))

    def lengths(self) -> Offsets:
        """Return the number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def column_counts(self) -> Offsets:
        """Return the number of entries in each column."""
        # A chunk at a time, since NumPy first copies the indices to 64 bits.
        step = max(_CHUNK_ENTRIES, self.width)
        counts = np.bincount(self.indices[:step], minlength=self.width)
        for start in range(step, len(self.indices), step):
            counts += np.bincount(self.indices[start : start + step], minlength=self.width)
        return counts

    def row(self, row: int) -> Indices:
        """Return the column indices of one row."""
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def entry_rows(self) -> Ids:
        """Return the row of each entry, as in coordinate format."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths())

    def padded(self, max_length: int) -> Ids:
        """Return the first `max_length` indices of each row as a 2-D array, with short rows padded by -1."""
        entries = self.indptr[:-1, None] + np.arange(self.lengths().max(initial=0).clip(max=max_length))
        indices = self.indices.view(np.int32).take(entries, mode="clip")
        table: Ids = np.where(entries < self.indptr[1:, None], indices, -1)
        return table

    def slice(self, rows: range) -> "Csr":
        """Return consecutive rows, which share this matrix's entries."""
        if len(rows) == self.height:
            return self
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Csr(indptr - indptr[0], self.indices[entries], self.values[entries], self.width)

    def chunks(self) -> Iterator["Csr"]:
        """Yield consecutive slices with a few million entries each, or with one longer row."""
        cuts = self.indptr.searchsorted(np.arange(0, self.indptr[-1], _CHUNK_ENTRIES), "right") - 1
        return (self.slice(range(*cut)) for cut in pairwise(sorted({0, *cuts.tolist(), self.height})))

    def take(self, rows: Any) -> "Csr":
        """Return a copy of the given rows, in the given order."""
        rows = np.asarray(rows, np.int64)
        taken = _allocate_rows(self.indptr[rows + 1] - self.indptr[rows], self.width)
        _copy_rows(self, rows, taken)
        return taken

    def transpose(self) -> "Csr":
        """Return a transposed copy. Its indices are sorted even if this matrix's are not."""
        transposed = _allocate_rows(self.column_counts(), self.height)
        _copy_columns(self, transposed, transposed.indptr.copy())
        return transposed

    def where(self, keep: Mask) -> "Csr":
        """Return a copy with only the entries for which `keep`, (n_entries,), is true."""
        return Csr(to_offsets(keep)[self.indptr], self.indices[keep], self.values[keep], self.width)

    def trim(self) -> "Csr":
        """Release the space that `allocate` reserved and no row uses."""
        n_used = self.indptr[-1]
        if n_used == len(self.indices):
            return self
        return Csr(self.indptr, self.indices[:n_used].copy(), self.values[:n_used].copy(), self.width)


def normalise_rows(matrix: Csr, width: int) -> Csr:
    """Return the first `width` columns, with each row scaled to unit length. A row of zeros stays so."""
    out = Csr.allocate(matrix.height, len(matrix.indices), width)
    _copy_normalised(matrix, out)
    return out.trim()


@inline
def span(indptr: Offsets, row: Any) -> range:
    """Return the positions of a row's entries, as unsigned numbers."""
    return range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))


@inline
def find_sorted(array: Any, start: Any, stop: Any, value: Any) -> int:
    """Return the position of `value` in the sorted `array[start:stop]`, or -1, by binary search."""
    at, remaining = np.int64(start), np.int64(stop - start)
    if remaining == 0:
        return -1
    while remaining > 1:
        half = remaining // 2
        at += half * (array[np.uint64(at + half)] <= value)
        remaining -= half
    return int(at) if array[np.uint64(at)] == value else -1


@inline
def rescale(values: Floats, start: int, stop: int, squared_norm: float) -> None:
    """Scale `values[start:stop]` in place, so that their squares sum to `squared_norm`."""
    total = 0.0
    for entry in range(np.uint64(start), np.uint64(stop)):
        total += np.float64(values[entry]) * np.float64(values[entry])
    factor = math.sqrt(squared_norm / total) if total > 0 else 0.0
    for entry in range(np.uint64(start), np.uint64(stop)):
        values[entry] *= factor


def _allocate_rows(lengths: Offsets, width: int) -> Csr:
    indptr = to_offsets(lengths)
    shape = (int(indptr[-1]),)
    return Csr(indptr, allocate(shape, np.uint32), allocate(shape, np.float32), width)


@kernel
def _copy_rows(matrix: Csr, rows: Offsets, out: Csr) -> None:
    """Fill the entries of `out`, whose `indptr` is already set."""
    at = 0
    for row in rows:
        for entry in span(matrix.indptr, row):
            out.indices[at] = matrix.indices[entry]
            out.values[at] = matrix.values[entry]
            at += 1


@kernel
def _copy_columns(matrix: Csr, out: Csr, next_free: Offsets) -> None:
    """Fill the entries of the transpose `out`, using up `next_free`, which is a copy of its `indptr`."""
    for row in range(len(matrix.indptr) - 1):
        for entry in span(matrix.indptr, row):
            column = matrix.indices[entry]
            out.indices[next_free[column]] = row
            out.values[next_free[column]] = matrix.values[entry]
            next_free[column] += 1


@kernel
def _copy_normalised(matrix: Csr, out: Csr) -> None:
    """Fill `out` with the entries that fit its width, scaled to rows of unit length."""
    for row in range(len(matrix.indptr) - 1):
        end = out.indptr[row]
        for entry in span(matrix.indptr, row):
            if matrix.indices[entry] < out.width:
                out.indices[end], out.values[end] = matrix.indices[entry], matrix.values[entry]
                end += 1
        rescale(out.values, out.indptr[row], end, 1.0)
        out.indptr[row + 1] = end
