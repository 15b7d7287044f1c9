"""Boosted decision trees as arrays, so that a suggestion needs no library to walk them."""

from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Indices

_ROWS_AT_ONCE = 64


class Forest(NamedTuple):
    """A row goes from a node to `left`, or to `left + 1` if its feature exceeds the threshold.

    A leaf leads to itself, so every row can take the same number of steps, without a branch to mispredict.
    """

    roots: Annotated[Indices, Stored("roots")]
    depths: Annotated[Ids, Stored("depths")]
    features: Annotated[Indices, Stored("features")]
    thresholds: Annotated[Floats, Stored("thresholds")]
    left: Annotated[Indices, Stored("left")]
    values: Annotated[Floats, Stored("values")]

    def predict(self, table: Floats) -> Floats:
        """The sum of the trees' values for each row of a (features, rows) table."""
        totals = np.zeros(table.shape[1], np.float32)
        _walk(*self, np.ascontiguousarray(table), totals)
        return totals


@kernel
def _walk(
    roots: Indices,
    depths: Ids,
    features: Indices,
    thresholds: Floats,
    left: Indices,
    values: Floats,
    table: Floats,
    totals: Floats,
) -> None:
    nodes = np.empty(_ROWS_AT_ONCE, np.uint32)
    block = np.empty((len(table), _ROWS_AT_ONCE), np.float32)
    for start in range(0, len(totals), _ROWS_AT_ONCE):
        sums = totals[start : start + _ROWS_AT_ONCE]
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
