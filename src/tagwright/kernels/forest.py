"""Boosted decision trees as arrays, so that a suggestion needs no library to walk them."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Indices

_ROWS_AT_ONCE = 128


class Forest(NamedTuple):
    """A row goes from a node to `left`, or to `left + 1` if its feature exceeds the threshold.

    A leaf leads to itself, so every row can take the same number of steps, without a branch to mispredict.
    """

    roots: Indices
    depths: Ids
    features: Indices
    thresholds: Floats
    left: Indices
    values: Floats

    def predict(self, table: Floats) -> Floats:
        """The sum of the trees' values for each row of a (rows, features) table."""
        totals = np.zeros(len(table), np.float32)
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
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows, sums = table[start : start + _ROWS_AT_ONCE], totals[start : start + _ROWS_AT_ONCE]
        for tree in range(len(roots)):
            for row in range(len(rows)):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(rows)):
                    node = nodes[row]
                    nodes[row] = left[node] + np.uint32(rows[row, features[node]] > thresholds[node])
            for row in range(len(rows)):
                sums[row] += values[nodes[row]]
