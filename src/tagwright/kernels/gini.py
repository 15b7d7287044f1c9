"""A random tree whose nodes split on one feature, chosen to make the labels of both sides pure.

A sparse feature parts few rows from many, so such a tree is deep. A split therefore costs only as much as its
smaller side: that side leaves, to be indexed anew, and the larger goes on with its parent's index and counts.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.hyperplanes import PlaneForest
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, Indices, span


class _Rows(NamedTuple):
    """A node is a run of `order`."""

    order: Indices
    place_of: Indices


class _Index(NamedTuple):
    """The columns of the node in hand, or of an ancestor. The first three are by feature."""

    starts: Offsets
    stops: Offsets
    present: Ids
    """How many of the node's own rows have it."""
    candidates: Indices
    rows: Indices
    values: Floats


class _Counts(NamedTuple):
    """By label."""

    node: Offsets
    right: Offsets


class _Nodes(NamedTuple):
    features: Indices
    signs: Floats
    thresholds: Floats
    links: Ids
    """The root, then each node's left and right: a node, or `~start` for the leaf whose run starts there."""


def grow_gini_tree(matrix: Csr, labels: Csr, leaf_size: int, tries: int, random: Any) -> PlaneForest:
    """Its leaves list their rows. Each node tries `tries` of the features that two or more of its rows have.

    A split's impurity is the sum over its sides of their Gini index times their occurrences of labels.
    """
    order = np.flatnonzero(labels.lengths()).astype(np.uint32)
    rows = _Rows(order, np.zeros(matrix.height, np.uint32))
    rows.place_of[order] = np.arange(len(order))
    index = _Index(
        np.empty(matrix.width, np.int64),
        np.empty(matrix.width, np.int64),
        np.empty(matrix.width, np.int32),
        np.empty(matrix.width + 1, np.uint32),
        np.empty_like(matrix.indices),
        np.empty_like(matrix.values),
    )
    counts = _Counts(*np.zeros((2, labels.width), np.int64))
    signs, thresholds = np.empty((2, len(order)), np.float32)
    nodes = _Nodes(np.empty_like(order), signs, thresholds, np.empty(2 * len(order) + 1, np.int32))
    waiting = np.empty((len(order) + 1, 3), np.int64)
    count = _grow(matrix, labels, leaf_size, tries, random, rows, index, counts, nodes, waiting)

    links = nodes.links[: 2 * count + 1].copy()
    starts, leaves = np.unique(~links[links < 0], return_inverse=True)
    links[links < 0] = ~leaves
    return PlaneForest(
        links[:1],
        Csr(np.arange(count + 1), nodes.features[:count].copy(), signs[:count].copy(), matrix.width),
        -thresholds[:count],
        links[1:].reshape(count, 2),
        Csr(np.append(starts, len(order)), order, np.ones(len(order), np.float32), matrix.height),
    )


@inline
def gini(occurrences: int, squares: int) -> float:
    """Of labels whose counts have this sum, and this sum of squares."""
    return 1 - squares / (occurrences * occurrences)


@kernel
def _grow(
    matrix: Csr,
    labels: Csr,
    leaf_size: int,
    tries: int,
    random: Any,
    rows: _Rows,
    index: _Index,
    counts: _Counts,
    nodes: _Nodes,
    waiting: Offsets,
) -> int:
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, len(rows.order), 0
    pending, node = 1, 0
    while pending:
        pending -= 1
        start, stop, link = waiting[pending, 0], waiting[pending, 1], waiting[pending, 2]
        sums = _tally(labels, rows.order[start:stop], np.int64(1), counts.node, (0, 0))
        indexed, candidates = 2 * (stop - start), np.int64(0)
        while stop - start > leaf_size:
            if 2 * (stop - start) <= indexed:
                indexed, candidates = stop - start, _list_columns(matrix, rows.order[start:stop], index)
            drawn, candidates = _draw(index, candidates, tries, random)
            feature, sign, threshold = _purest(index, drawn, rows, start, stop, labels, sums, counts, random)
            if feature < 0:
                break
            nodes.features[node], nodes.signs[node], nodes.thresholds[node] = feature, sign, threshold
            nodes.links[link] = node
            middle = _part(index, feature, sign, threshold, rows, start, stop)
            if stop - middle < middle - start:
                leaving, stop, link = (middle, stop, 2 * node + 2), middle, 2 * node + 1
            else:
                leaving, start, link = (start, middle, 2 * node + 1), middle, 2 * node + 2
            waiting[pending, 0], waiting[pending, 1], waiting[pending, 2] = leaving
            pending, node = pending + 1, node + 1
            sums = _tally(labels, rows.order[leaving[0] : leaving[1]], np.int64(-1), counts.node, sums)
            for place in range(leaving[0], leaving[1]):
                for entry in span(matrix.indptr, rows.order[place]):
                    index.present[matrix.indices[entry]] -= 1
        nodes.links[link] = ~start
        _tally(labels, rows.order[start:stop], np.int64(-1), counts.node, sums)
    return node


@helper
def _tally(labels: Csr, rows: Indices, step: Any, counts: Offsets, sums: tuple[int, int]) -> tuple[int, int]:
    """Count some rows' labels in (1) or out (-1), and update the counts' sum and their sum of squares."""
    occurrences, squares = sums
    for row in rows:
        for entry in span(labels.indptr, row):
            occurrences += step
            squares += 2 * step * counts[labels.indices[entry]] + 1
            counts[labels.indices[entry]] += step
    return occurrences, squares


@helper
def _list_columns(matrix: Csr, rows: Indices, index: _Index) -> Any:
    """Index the features that two or more of the rows have, and count them."""
    for row in rows:
        for entry in span(matrix.indptr, row):
            index.present[matrix.indices[entry]] = 0
    count = at = 0
    for row in rows:
        for entry in span(matrix.indptr, row):
            feature = index.candidates[count] = matrix.indices[entry]
            index.present[feature] += 1
            count += index.present[feature] == 2
    for feature in index.candidates[:count]:
        index.starts[feature] = index.stops[feature] = at
        at += index.present[feature]
    for row in rows:
        for entry in span(matrix.indptr, row):
            feature = matrix.indices[entry]
            if index.present[feature] > 1:
                index.rows[index.stops[feature]], index.values[index.stops[feature]] = (
                    row,
                    matrix.values[entry],
                )
                index.stops[feature] += 1
    return count


@helper
def _draw(index: _Index, count: Any, tries: int, random: Any) -> tuple[int, Any]:
    """Move a sample of the candidates to the front, dropping the spent ones. How many, and of how many."""
    features, drawn = index.candidates, 0
    while drawn < min(tries, count):
        at = drawn + int(random.random() * (count - drawn))
        if index.present[features[at]] > 1:
            features[drawn], features[at] = features[at], features[drawn]
            drawn += 1
        else:
            count -= 1
            features[at] = features[count]
    return drawn, count


@helper
def _purest(
    index: _Index,
    drawn: int,
    rows: _Rows,
    start: int,
    stop: int,
    labels: Csr,
    sums: tuple[int, int],
    counts: _Counts,
    random: Any,
) -> tuple[int, float, float]:
    """The feature (-1: none), sign and threshold of the best split. A feature tries a random value, and 0.

    Only the rows that go right are read. The left side's sums follow from theirs and the node's.
    """
    # A split must gain more than rounding can, or rows with equal labels would be peeled off one by one.
    least = sums[0] * (gini(*sums) - 1e-12)
    best: tuple[Any, float, float] = (-1, 0.0, 0.0)
    for feature in index.candidates[:drawn]:
        entries = range(np.uint64(index.starts[feature]), np.uint64(index.stops[feature]))
        value = np.float64(index.values[index.starts[feature] + int(random.random() * len(entries))])
        sign, ceiling = (1.0 if value > 0 else -1.0), np.inf
        right = squares = overlap = 0
        for threshold in (abs(value), 0.0):
            for entry in entries:
                row = index.rows[entry]
                if (threshold < sign * index.values[entry] <= ceiling) & (start <= rows.place_of[row] < stop):
                    for at in span(labels.indptr, row):
                        label = labels.indices[at]
                        right += 1
                        squares += 2 * counts.right[label] + 1
                        overlap += counts.node[label]
                        counts.right[label] += 1
            ceiling, left = threshold, sums[0] - right
            if left and right:
                found = left * gini(left, sums[1] - 2 * overlap + squares) + right * gini(right, squares)
                if found <= least:
                    least, best = found, (np.int64(feature), sign, threshold)
        for entry in entries:
            for at in span(labels.indptr, index.rows[entry]):
                counts.right[labels.indices[at]] = 0
    return best


@helper
def _part(
    index: _Index, feature: int, sign: float, threshold: float, rows: _Rows, start: int, stop: int
) -> int:
    """Move the rows that go right to the end of their node's run, and say where they start."""
    middle = stop
    for entry in range(index.starts[feature], index.stops[feature]):
        row = index.rows[entry]
        place = rows.place_of[row]
        if sign * index.values[entry] > threshold and start <= place < stop:
            middle -= 1
            other = rows.order[middle]
            rows.order[place], rows.place_of[other] = other, place
            rows.order[middle], rows.place_of[row] = row, middle
    return middle
