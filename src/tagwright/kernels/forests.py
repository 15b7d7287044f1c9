"""Tree ensembles stored as flat arrays, so that a suggestion needs no library to walk them.

`BoostedTrees` is the ranker of `auto`. `HyperplaneForest` is the model of FastXML and its relatives.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored, to_offsets
from tagwright.kernels.centroids import truncated_sums
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Csr, Indices, find_sorted, span

_ROWS_AT_ONCE = 64
_LOOKUP_COST = 16
"""With this many weights for each of a row's entries, it is quicker to find the entries by binary search."""


class BoostedTrees(NamedTuple):
    """Gradient-boosted decision trees.

    A row goes from a node to `left`, or to `left + 1` if its feature exceeds the threshold. A leaf leads to
    itself, so every row can take the same number of steps, without a branch to mispredict.

    Attributes:
        roots: (n_trees,) uint32.
        depths: (n_trees,) int32.
        features, left: (n_nodes,) uint32.
        thresholds, values: (n_nodes,) float32.
    """

    roots: Annotated[Indices, Stored("roots")]
    depths: Annotated[Ids, Stored("depths")]
    features: Annotated[Indices, Stored("features")]
    thresholds: Annotated[Floats, Stored("thresholds")]
    left: Annotated[Indices, Stored("left")]
    values: Annotated[Floats, Stored("values")]

    def predict(self, table: Floats) -> Floats:
        """Sum the values of the leaves that each row reaches.

        Args:
            table: (n_features, n_rows) float32.

        Returns:
            (n_rows,) float32.
        """
        totals = np.zeros(table.shape[1], np.float32)
        block, nodes = np.empty((len(table), _ROWS_AT_ONCE), np.float32), np.empty(_ROWS_AT_ONCE, np.uint32)
        _sum_leaf_values(*self, np.ascontiguousarray(table), block, nodes, totals)
        return totals


class HyperplaneForest(NamedTuple):
    """Trees that send a sparse row right where `weights @ row + bias > 0`, and otherwise left.

    A link to a child is a node's number, or `~leaf`, which is negative.

    Attributes:
        roots: (n_trees,) int32 links.
        weights: (n_nodes, n_features).
        bias: (n_nodes,) float32.
        branches: (n_nodes, 2) int32, the links to the left and to the right.
        leaves: (n_leaves, n_outputs).
    """

    roots: Annotated[Ids, Stored("roots")]
    weights: Annotated[Csr, Stored("weights")]
    bias: Annotated[Floats, Stored("bias")]
    branches: Annotated[Ids, Stored("branches")]
    leaves: Annotated[Csr, Stored("leaves")]

    @classmethod
    def concatenate(cls, parts: Sequence["HyperplaneForest"]) -> Self:
        """Return one forest with the trees of all the given ones."""
        node_starts = to_offsets([len(part.bias) for part in parts]).tolist()
        leaf_starts = to_offsets([part.leaves.height for part in parts]).tolist()

        def renumber(links: Ids, at: int) -> Ids:
            moved: Ids = np.where(links < 0, links - leaf_starts[at], links + node_starts[at])
            return moved

        return cls(
            np.concatenate([renumber(part.roots, at) for at, part in enumerate(parts)]),
            Csr.stack([part.weights for part in parts]),
            np.concatenate([part.bias for part in parts]),
            np.concatenate([renumber(part.branches, at) for at, part in enumerate(parts)]),
            Csr.stack([part.leaves for part in parts]),
        )

    def find_leaves(self, rows: Csr) -> Indices:
        """Return the (n_rows, n_trees) uint32 leaves that the (n_rows, n_features) `rows` reach."""
        leaves = np.empty((rows.height, len(self.roots)), np.uint32)
        _find_leaves(*self[:4], rows, np.zeros(rows.width, np.float32), leaves)
        return leaves

    def predict(self, rows: Csr, max_leaf_entries: int) -> Csr:
        """Average the leaves that each row reaches.

        Args:
            rows: (n_rows, n_features).
            max_leaf_entries: No leaf has more entries than this.

        Returns:
            (n_rows, n_outputs), with indices that are not sorted.
        """
        n_trees, reached = len(self.roots), self.find_leaves(rows).ravel()
        indptr = np.arange(0, len(reached) + 1, n_trees)
        groups = Csr(indptr, reached, np.empty(0, np.float32), self.leaves.height)
        sums = truncated_sums(self.leaves, groups, n_trees * max_leaf_entries)
        return sums._replace(values=sums.values / np.float32(n_trees))


@kernel
def _sum_leaf_values(
    roots: Indices,
    depths: Ids,
    features: Indices,
    thresholds: Floats,
    left: Indices,
    values: Floats,
    table: Floats,
    block: Floats,
    nodes: Indices,
    out: Floats,
) -> None:
    """Add each row's leaves to `out`, walking a block of rows down one tree at a time."""
    for start in range(0, len(out), _ROWS_AT_ONCE):
        sums = out[start : start + _ROWS_AT_ONCE]
        for feature in range(len(table)):
            for row in range(len(sums)):
                block[feature, row] = table[feature, start + row]
        for tree in range(len(roots)):
            for row in range(len(sums)):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(sums)):
                    node = nodes[row]
                    nodes[row] = left[node] + np.uint32(block[features[node], row] > thresholds[node])
            for row in range(len(sums)):
                sums[row] += values[nodes[row]]


@kernel
def _find_leaves(
    roots: Ids, weights: Csr, bias: Floats, branches: Ids, rows: Csr, dense: Floats, out: Indices
) -> None:
    """Fill `out`. `dense` is (n_features,) scratch space of zeros, for the row in hand."""
    for row in range(len(out)):
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = rows.values[entry]
        for tree in range(len(roots)):
            node = roots[tree]
            while node >= 0:
                node = branches[node, np.int64(_node_dot(weights, node, rows, row, dense) + bias[node] > 0)]
            out[row, tree] = ~node
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = 0


@inline
def _node_dot(weights: Csr, node: Any, rows: Csr, row: int, dense: Floats) -> Any:
    start, stop, total = weights.indptr[node], weights.indptr[node + 1], np.float32(0)
    if stop - start > _LOOKUP_COST * (rows.indptr[row + 1] - rows.indptr[row]):
        for entry in span(rows.indptr, row):
            found = find_sorted(weights.indices, start, stop, rows.indices[entry])
            if found >= 0:
                total += weights.values[found] * rows.values[entry]
    else:
        for entry in span(weights.indptr, node):
            total += weights.values[entry] * dense[weights.indices[entry]]
    return total
