"""Trees that send a sparse row left or right at each of their hyperplanes, down to a leaf."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored, to_offsets
from tagwright.kernels.centroids import strongest_sums
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.pairs import position_of
from tagwright.kernels.sparse import Csr, Indices, span

_WORTH_A_SEARCH = 16
"""With this many weights for each of a row's entries, it is quicker to look the entries up."""


class PlaneForest(NamedTuple):
    roots: Annotated[Ids, Stored("roots")]
    """By tree: a node, or `~leaf`."""
    weights: Annotated[Csr, Stored("weights")]
    """(nodes, features)"""
    bias: Annotated[Floats, Stored("bias")]
    branches: Annotated[Ids, Stored("branches")]
    """(nodes, 2): what is to the left and to the right, in the same way."""
    leaves: Annotated[Csr, Stored("leaves")]
    """(leaves, outputs)"""

    @classmethod
    def joined(cls, parts: Sequence["PlaneForest"]) -> Self:
        nodes = to_offsets([len(part.bias) for part in parts]).tolist()
        leaves = to_offsets([part.leaves.height for part in parts]).tolist()

        def renumbered(links: Ids, at: int) -> Ids:
            moved: Ids = np.where(links < 0, links - leaves[at], links + nodes[at])
            return moved

        return cls(
            np.concatenate([renumbered(part.roots, at) for at, part in enumerate(parts)]),
            Csr.stack([part.weights for part in parts]),
            np.concatenate([part.bias for part in parts]),
            np.concatenate([renumbered(part.branches, at) for at, part in enumerate(parts)]),
            Csr.stack([part.leaves for part in parts]),
        )

    def reach(self, rows: Csr) -> Indices:
        """(rows, trees): the leaf that each row ends in."""
        reached = np.empty((rows.height, len(self.roots)), np.uint32)
        _walk(*self[:4], rows, np.zeros(rows.width, np.float32), reached)
        return reached

    def pool(self, rows: Csr, leaf_entries: int) -> Csr:
        """The mean of each row's leaves, which have at most `leaf_entries` each. Indices are in no order."""
        trees, reached = len(self.roots), self.reach(rows).ravel()
        starts = np.arange(0, len(reached) + 1, trees)
        groups = Csr(starts, reached, np.empty(0, np.float32), self.leaves.height)
        sums = strongest_sums(self.leaves, groups, trees * leaf_entries)
        return sums._replace(values=sums.values / np.float32(trees))


def squared_distances(rows: Csr, centres: Csr, pairs: Csr) -> Floats:
    """For each entry of `pairs`, (rows, centres): from its row to its centre."""
    distances = np.empty(len(pairs.indices), np.float32)
    _measure(rows, centres, pairs, np.zeros(rows.width, np.float32), distances)
    return distances


@kernel
def _walk(
    roots: Ids, weights: Csr, bias: Floats, branches: Ids, rows: Csr, dense: Floats, reached: Indices
) -> None:
    for row in range(len(reached)):
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = rows.values[entry]
        for tree in range(len(roots)):
            node = roots[tree]
            while node >= 0:
                node = branches[node, np.int64(_product(weights, node, rows, row, dense) + bias[node] > 0)]
            reached[row, tree] = ~node
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = 0


@inline
def _product(weights: Csr, node: Any, rows: Csr, row: int, dense: Floats) -> Any:
    start, stop, total = weights.indptr[node], weights.indptr[node + 1], np.float32(0)
    if stop - start > _WORTH_A_SEARCH * (rows.indptr[row + 1] - rows.indptr[row]):
        for entry in span(rows.indptr, row):
            found = position_of(weights.indices, start, stop, rows.indices[entry])
            if found >= 0:
                total += weights.values[found] * rows.values[entry]
    else:
        for entry in span(weights.indptr, node):
            total += weights.values[entry] * dense[weights.indices[entry]]
    return total


@kernel
def _measure(rows: Csr, centres: Csr, pairs: Csr, dense: Floats, distances: Floats) -> None:
    for row in range(len(rows.indptr) - 1):
        square = np.float32(0)
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = rows.values[entry]
            square += rows.values[entry] ** 2
        for pair in span(pairs.indptr, row):
            total = square
            for entry in span(centres.indptr, pairs.indices[pair]):
                value = centres.values[entry]
                total += value * (value - np.float32(2) * dense[centres.indices[entry]])
            distances[pair] = total
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = 0
