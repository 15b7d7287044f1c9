"""The limit on how much of a matrix a job holds at once, and how a job reads more rows than that.

A *shard* is as many rows as stay within the limit. The limit is the same on every machine, since results
depend on where rows are cut.
"""

from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from tagwright.arrays import Ids, Offsets, to_offsets
from tagwright.kernels.local_rows import LocalRows, RowExtractor, share_all_columns, squared_norms
from tagwright.kernels.sparse import Csr

_SHARD_ENTRIES = 1 << 25
"""They take 256 MB."""
_MIN_ENTRIES_PER_COLUMN = 4
"""Several shards need a table with weights for every column, which must not outgrow them by far."""
_ROWS_AT_ONCE = 1 << 17
"""Rows are measured a few at a time, to spare the memory of a cluster's client."""


class Shape(Protocol):
    """A `Csr`, or a stand-in for one whose entries are on other machines."""

    @property
    def indptr(self) -> Offsets: ...

    @property
    def width(self) -> int: ...


def shard_size(matrix: Shape) -> int:
    """Return how many of the matrix's entries a shard may have."""
    return max(_SHARD_ENTRIES, _MIN_ENTRIES_PER_COLUMN * matrix.width)


def count_shards(matrix: Shape, rows: Any) -> int:
    """Return how many shards, one or more, the rows fill."""
    return max(-(-count_entries(matrix, rows) // shard_size(matrix)), 1)


def count_entries(matrix: Shape, rows: Any) -> int:
    runs = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    return sum(int(_get_lengths(matrix, run).sum()) for run in runs)


def count_group_entries(matrix: Shape, groups: Csr) -> Offsets:
    """Return how many entries the rows of each of the (groups, rows) groups have."""
    sizes = np.empty(groups.height, np.int64)
    for run in cut_runs(groups.lengths(), _ROWS_AT_ONCE):
        starts = groups.indptr[run.start : run.stop + 1]
        lengths = _get_lengths(matrix, groups.indices[starts[0] : starts[-1]])
        sizes[run.start : run.stop] = np.diff(to_offsets(lengths)[starts - starts[0]])
    return sizes


def _get_lengths(matrix: Shape, rows: Any) -> Any:
    return matrix.indptr[1:][rows] - matrix.indptr[rows]


def cut_runs(sizes: Any, limit: int) -> list[range]:
    """Cut items into runs whose sizes add up to `limit` at most. A larger item is a run by itself."""
    before, cuts = to_offsets(sizes), [0]
    while (start := cuts[-1]) < len(sizes):
        cuts.append(max(int(before.searchsorted(before[start] + limit, "right")) - 1, start + 1))
    return [range(*bounds) for bounds in pairwise(cuts)]


class RowReader:
    """Some rows of a matrix, for a solver that passes over them several times.

    Rows that fit in a shard are extracted once. Any more are taken from the matrix each time that they are
    read, and keep all its columns, so that one table of weights serves them all.

    Args:
        extractor: Has the matrix, of which more than a shard need only offer `indptr`, `width` and `take`.
        rows: The rows, in the order in which they are to be numbered.
        is_all: Whether they are all of the matrix, so that a single shard may need no copy.

    Attributes:
        columns: How the features are numbered. Its rows are for `read` alone.
    """

    def __init__(self, extractor: RowExtractor, rows: Ids, is_all: bool = False) -> None:
        self._matrix, self._rows = extractor.matrix, rows
        self.height, self.n_shards = len(rows), count_shards(self._matrix, rows)
        if self.n_shards > 1:
            self.columns = share_all_columns(Csr.empty(0, self._matrix.width))
        else:
            self.columns = extractor.extract_all() if is_all else extractor.extract(rows)
        self.width = self.columns.shared.width

    def read(self, some: range) -> LocalRows:
        """Return consecutive rows, which should be about a shard at most."""
        local, at = self.columns, slice(some.start, some.stop)
        if self.n_shards == 1:
            rows, norms = local.shared.slice(some), local.squared_norms[at]
            return LocalRows(rows, norms, local.singleton_norms[at], *local[3:])
        rows = self._matrix.take(self._rows[at])
        return LocalRows(
            rows, squared_norms(rows).astype(np.float32), np.zeros(len(some), np.float32), *local[3:]
        )
