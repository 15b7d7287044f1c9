"""All the nodes at one depth of a tree over rows, laid out so that a kernel splits them in one call."""

from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, Offsets, to_offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, Indices, span


class Level(NamedTuple):
    """A node has a run of *places*, one for each of its rows, and a run of columns, one for each feature.

    Below the root, a feature that only one of a node's rows has is left out: it relates no row to another.
    """

    rows: Ids
    """By place: its row in the training matrix."""
    place_starts: Offsets
    columns: Csr
    """(columns, places)"""
    features: Indices
    """By column, rising within a node."""
    column_starts: Offsets

    @property
    def nodes(self) -> int:
        return len(self.place_starts) - 1

    @classmethod
    def root(cls, matrix: Csr, rows: Ids) -> Self:
        """One node with the given rows."""
        columns = matrix.take(rows).transpose()
        present = np.flatnonzero(columns.lengths())
        columns = columns._replace(indptr=to_offsets(columns.lengths()[present]))
        features = present.astype(np.uint32)
        return cls(rows, to_offsets([len(rows)]), columns, features, to_offsets([len(present)]))

    def descend(self, places: Offsets, sizes: Offsets, parents: Offsets) -> "Level":
        """The next level, whose nodes have the given `places` of this one, in runs of `sizes`."""
        new_place = np.full(len(self.rows), len(places), np.uint32)
        new_place[places] = np.arange(len(places))
        # One spare entry takes stray writes.
        entries = self.columns.indptr[-1] + 1
        most = min(2 * len(self.features), entries // 2) + 1
        below = Level(
            self.rows[places],
            to_offsets(sizes),
            Csr(
                np.zeros(most + 1, np.int64),
                np.empty(entries, np.uint32),
                np.empty(entries, np.float32),
                len(places),
            ),
            np.empty(most, np.uint32),
            np.zeros(len(parents) + 1, np.int64),
        )
        _share_columns(self, new_place, parents, below)
        count = below.column_starts[-1]
        columns = below.columns._replace(indptr=below.columns.indptr[: count + 1])
        return below._replace(columns=columns, features=below.features[:count])


class Splits(NamedTuple):
    """A hyperplane for each node of a level. A row goes right if its product with it is above 0."""

    weights: Floats
    """By column."""
    bias: Floats
    """By node."""
    right: Mask
    """By place."""

    @classmethod
    def blank(cls, level: Level) -> Self:
        return cls(
            np.zeros(len(level.features), np.float32),
            np.zeros(level.nodes, np.float32),
            np.zeros(len(level.rows), np.bool_),
        )


@kernel
def _share_columns(level: Level, new_place: Indices, parents: Offsets, below: Level) -> None:
    source, target = level.columns, below.columns
    at = np.uint64(0)
    count: Any = 0
    for node in range(len(parents)):
        first = np.uint64(below.place_starts[node])
        size = np.uint64(below.place_starts[node + 1]) - first
        for column in range(level.column_starts[parents[node]], level.column_starts[parents[node] + 1]):
            start = at
            # A row's side is unpredictable, so every entry is written, and kept only by moving on.
            for entry in span(source.indptr, column):
                place = new_place[source.indices[entry]]
                target.indices[at], target.values[at] = place, source.values[entry]
                at += np.uint64(place - first < size)
            shared = at - start > 1
            at = at if shared else start
            below.features[count], target.indptr[count + 1] = level.features[column], at
            count += shared
        below.column_starts[node + 1] = count
