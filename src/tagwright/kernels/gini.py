"""The purest of some random splits on one feature, for each node of a level."""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.levels import Level, Splits
from tagwright.kernels.sparse import Csr, span


class _Counts(NamedTuple):
    """By label. All are 0 between nodes."""

    node: Offsets
    right: Offsets


def purest_splits(level: Level, labels: Csr, tries: int, random: np.random.Generator) -> Splits:
    """Among `tries` of the features that a node has. `labels` is by place.

    A split's impurity is the sum over its sides of their Gini index times their occurrences of labels.
    """
    splits = Splits.blank(level)
    _split_nodes(level, labels, tries, random, _Counts(*np.zeros((2, labels.width), np.int64)), splits)
    return splits


@inline
def gini(occurrences: int, squares: int) -> float:
    """Of labels whose counts have this sum, and this sum of squares."""
    return 1 - squares / (occurrences * occurrences)


@kernel
def _split_nodes(level: Level, labels: Csr, tries: int, random: Any, counts: _Counts, splits: Splits) -> None:
    columns = level.columns
    for node in range(len(splits.bias)):
        entries = range(labels.indptr[level.place_starts[node]], labels.indptr[level.place_starts[node + 1]])
        squares = 0
        for entry in entries:
            squares += 2 * counts.node[labels.indices[entry]] + 1
            counts.node[labels.indices[entry]] += 1

        # A split must gain more than rounding can, or rows with equal labels would be peeled off for ever.
        least = len(entries) * (gini(len(entries), squares) - 1e-12)
        best, best_sign, best_threshold = -1, 0.0, 0.0
        wanted, stop = tries, level.column_starts[node + 1]
        for column in range(level.column_starts[node], stop):
            # Selection sampling: exactly `tries` columns, or all of them, in one pass.
            if random.random() * (stop - column) >= wanted:
                continue
            wanted -= 1
            start, end = columns.indptr[column], columns.indptr[column + 1]
            drawn = np.float64(columns.values[start + int(random.random() * (end - start))])
            sign = 1.0 if drawn > 0 else -1.0
            found, threshold = _try(columns, column, sign, abs(drawn), labels, len(entries), squares, counts)
            if found < least:
                least, best, best_sign, best_threshold = found, column, sign, threshold
        if best >= 0:
            splits.weights[best], splits.bias[node] = best_sign, -best_threshold
            for at in span(columns.indptr, best):
                splits.right[columns.indices[at]] = best_sign * columns.values[at] > best_threshold
        for entry in entries:
            counts.node[labels.indices[entry]] = 0


@inline
def _try(
    columns: Csr,
    column: int,
    sign: float,
    drawn: float,
    labels: Csr,
    node_occurrences: int,
    node_squares: int,
    counts: _Counts,
) -> tuple[float, float]:
    """The impurity and the threshold of the better split of the signed values: at `drawn`, or at 0.

    Only the rows that go right are read. The left side's sums follow from theirs and the node's.
    """
    least, best, ceiling = np.inf, 0.0, np.inf
    occurrences = squares = overlap = 0
    for threshold in (drawn, 0.0):
        for entry in span(columns.indptr, column):
            if threshold < sign * columns.values[entry] <= ceiling:
                for at in span(labels.indptr, columns.indices[entry]):
                    label = labels.indices[at]
                    occurrences += 1
                    squares += 2 * counts.right[label] + 1
                    overlap += counts.node[label]
                    counts.right[label] += 1
        ceiling, left = threshold, node_occurrences - occurrences
        if occurrences and left:
            found = left * gini(left, node_squares - 2 * overlap + squares)
            found += occurrences * gini(occurrences, squares)
            if found <= least:
                least, best = found, threshold
    for entry in span(columns.indptr, column):
        for at in span(labels.indptr, columns.indices[entry]):
            counts.right[labels.indices[at]] = 0
    return least, best
