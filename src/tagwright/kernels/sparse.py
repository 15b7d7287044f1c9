"""The sparse matrix that kernels take, and the few operations that everything needs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Mask, Offsets, Stored, to_offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.memory import allocate

# Unsigned, because Numba tests every signed index for being negative.
Indices = NDArray[np.uint32]

_ENTRIES_AT_ONCE = 1 << 22


class Csr(NamedTuple):
    """Compressed sparse rows, each with rising, distinct indices.

    SciPy's class is slow to import and to construct, which a single suggestion cannot afford, and it
    cannot enter a kernel. This one has fixed types, so that each kernel is compiled once.
    """

    indptr: Annotated[Offsets, Stored("indptr")]
    indices: Annotated[Indices, Stored("indices")]
    values: Annotated[Floats, Stored("values")]
    width: Annotated[int, Stored("width")]

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        return cls(np.zeros(height + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32), width)

    @classmethod
    def from_sets(cls, rows: Iterable[Iterable[int]], width: int) -> Self:
        """A matrix with ones in the given columns of each row."""
        columns = [sorted(set(row)) for row in rows]
        indices = np.fromiter(chain.from_iterable(columns), np.uint32)
        return cls(
            to_offsets([len(row) for row in columns]), indices, np.ones(len(indices), np.float32), width
        )

    @classmethod
    def counting(cls, rows: Any, columns: Any, height: int, width: int) -> Self:
        """How often each (row, column) pair is given."""
        cells, counts = np.unique(np.asarray(rows, np.int64) << 32 | columns, return_counts=True)
        indptr = cells.searchsorted(np.arange(height + 1, dtype=np.int64) << 32)
        return cls(indptr, cells.astype(np.uint32), counts.astype(np.float32), width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """From any SciPy sparse or dense matrix, which is left unchanged, and shared where types allow."""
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
        """The rows of one or more matrices, one under another."""
        if len(parts) == 1:
            return parts[0]
        height, entries = sum(part.height for part in parts), sum(len(part.indices) for part in parts)
        return cls.gathered(parts, height, entries, max(part.width for part in parts))

    @classmethod
    def gathered(cls, parts: Iterable["Csr"], height: int, most_entries: int, width: int) -> Self:
        """As `stack`, of parts that need not all exist at once."""
        indptr, indices, values, _ = cls.room_for(height, most_entries, width)
        row = entry = 0
        for part in parts:
            end = entry + len(part.indices)
            indptr[row + 1 : row + 1 + part.height] = part.indptr[1:] + entry
            indices[entry:end], values[entry:end] = part.indices, part.values
            row, entry = row + part.height, end
        return cls(indptr, indices[:entry], values[:entry], width)

    @classmethod
    def room_for(cls, height: int, entries: int, width: int) -> Self:
        """To be filled."""
        return cls._blank(np.zeros(height + 1, np.int64), width, entries)

    def to_scipy(self) -> Any:
        from scipy import sparse

        small = len(self.indices) < 2**31
        indptr = self.indptr.astype(np.int32) if small else self.indptr
        return sparse.csr_array((self.values, self.indices.view(np.int32), indptr), (self.height, self.width))

    def lengths(self) -> Offsets:
        return np.diff(self.indptr)

    def row(self, row: int) -> Indices:
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def row_of_entries(self) -> Ids:
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths())

    def column_counts(self) -> Offsets:
        # A part at a time, since NumPy first copies the indices to 64 bits.
        step = max(_ENTRIES_AT_ONCE, self.width)
        counts = np.bincount(self.indices[:step], minlength=self.width)
        for start in range(step, len(self.indices), step):
            counts += np.bincount(self.indices[start : start + step], minlength=self.width)
        return counts

    def runs(self) -> Iterator["Csr"]:
        """Slices with a few million entries each, or with one longer row."""
        cuts = self.indptr.searchsorted(np.arange(0, self.indptr[-1], _ENTRIES_AT_ONCE), "right") - 1
        return (self.slice(range(*cut)) for cut in pairwise(sorted({0, *cuts.tolist(), self.height})))

    def slice(self, rows: range) -> "Csr":
        """Consecutive rows, sharing this matrix's entries."""
        if len(rows) == self.height:
            return self
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Csr(indptr - indptr[0], self.indices[entries], self.values[entries], self.width)

    def take(self, rows: Any) -> "Csr":
        """A copy of the given rows, in the given order."""
        rows = np.asarray(rows, np.int64)
        taken = self._blank(to_offsets(self.indptr[rows + 1] - self.indptr[rows]), self.width)
        _copy_rows(self, rows, taken)
        return taken

    def transpose(self) -> "Csr":
        transposed = self._blank(to_offsets(self.column_counts()), self.height)
        _copy_columns(self, transposed, transposed.indptr.copy())
        return transposed

    def where(self, kept: Mask) -> "Csr":
        """With only the marked entries."""
        return Csr(to_offsets(kept)[self.indptr], self.indices[kept], self.values[kept], self.width)

    def padded(self, most: int) -> Ids:
        """The first `most` indices of each row as a table, in which short rows end in -1."""
        places = self.indptr[:-1, None] + np.arange(self.lengths().max(initial=0).clip(max=most))
        table: Ids = np.where(
            places < self.indptr[1:, None], self.indices.view(np.int32).take(places, mode="clip"), -1
        )
        return table

    @classmethod
    def _blank(cls, indptr: Offsets, width: int, entries: int | None = None) -> Self:
        shape = (int(indptr[-1]) if entries is None else entries,)
        return cls(indptr, allocate(shape, np.uint32), allocate(shape, np.float32), width)


@inline
def span(indptr: Offsets, row: Any) -> range:
    """The positions of a row's entries, unsigned."""
    return range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))


@kernel
def _copy_rows(source: Csr, rows: Offsets, target: Csr) -> None:
    at = 0
    for row in rows:
        for entry in span(source.indptr, row):
            target.indices[at] = source.indices[entry]
            target.values[at] = source.values[entry]
            at += 1


@kernel
def _copy_columns(source: Csr, target: Csr, next_free: Offsets) -> None:
    for row in range(len(source.indptr) - 1):
        for entry in span(source.indptr, row):
            column = source.indices[entry]
            target.indices[next_free[column]] = row
            target.values[next_free[column]] = source.values[entry]
            next_free[column] += 1
