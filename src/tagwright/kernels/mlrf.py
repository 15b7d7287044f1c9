"""Grows one tree of a multi-label random forest, whose nodes split on one feature by Gini impurity.

A sparse feature parts few rows from many, so such a tree is deep. A split therefore costs only as much as its
smaller side: that side leaves, to be indexed anew, and the larger goes on with its parent's index and counts.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, Indices, span

_Moments = tuple[int, int]
"""The sum of some tags' counts, and the sum of their squares."""


class _Partition(NamedTuple):
    """The rows, ordered so that each node's are consecutive."""

    order: Indices
    positions: Indices  # The inverse of `order`.


class _ColumnIndex(NamedTuple):
    """The rows of the node in hand, or of an ancestor, stored by feature."""

    starts: Offsets  # By feature: where its entries start in `rows` and `values`.
    stops: Offsets
    counts: Ids  # By feature: how many of the node's own rows have it.
    candidates: Indices  # The features to draw from.
    rows: Indices
    values: Floats


class _TagCounts(NamedTuple):
    """How many rows have each tag: in the node in hand, and on the right of the split being tried."""

    node: Offsets
    right: Offsets


class _Nodes(NamedTuple):
    """The splits so far. A row goes right if its feature, times the sign, exceeds the threshold."""

    features: Indices
    signs: Floats
    thresholds: Floats
    links: Ids  # The root, then each node's two children: a node, or `~start` for the leaf that starts there.


def grow_gini_tree(
    features: Csr, tags: Csr, leaf_size: int, n_tries: int, random: np.random.Generator
) -> HyperplaneForest:
    """Grow one tree on the rows that have tags.

    A split's impurity is the sum over its sides of their Gini index times their occurrences of tags.

    Args:
        features: (n_rows, n_features).
        tags: (n_rows, n_tags).
        leaf_size: A node with more rows is split.
        n_tries: How many features a node tries, of those that two or more of its rows have.
        random: Draws the features and thresholds.

    Returns:
        A forest of one tree, whose `leaves` list their rows.
    """
    order = np.flatnonzero(tags.lengths()).astype(np.uint32)
    partition = _Partition(order, np.zeros(features.height, np.uint32))
    partition.positions[order] = np.arange(len(order))
    index = _ColumnIndex(
        starts=np.empty(features.width, np.int64),
        stops=np.empty(features.width, np.int64),
        counts=np.empty(features.width, np.int32),
        candidates=np.empty(features.width + 1, np.uint32),
        rows=np.empty_like(features.indices),
        values=np.empty_like(features.values),
    )
    counts = _TagCounts(*np.zeros((2, tags.width), np.int64))
    signs, thresholds = np.empty((2, len(order)), np.float32)
    nodes = _Nodes(np.empty_like(order), signs, thresholds, np.empty(2 * len(order) + 1, np.int32))
    stack = np.empty((len(order) + 1, 3), np.int64)
    n_nodes = _grow(features, tags, leaf_size, n_tries, random, partition, index, counts, nodes, stack)

    links = nodes.links[: 2 * n_nodes + 1].copy()
    leaf_starts, leaves = np.unique(~links[links < 0], return_inverse=True)
    links[links < 0] = ~leaves
    leaf_indptr = np.append(leaf_starts, len(order))
    split_features, split_signs = nodes.features[:n_nodes].copy(), signs[:n_nodes].copy()
    return HyperplaneForest(
        roots=links[:1],
        weights=Csr(np.arange(n_nodes + 1), split_features, split_signs, features.width),
        bias=-thresholds[:n_nodes],
        branches=links[1:].reshape(n_nodes, 2),
        leaves=Csr(leaf_indptr, order, np.ones(len(order), np.float32), features.height),
    )


@inline
def gini(total: int, squares: int) -> float:
    """Return the Gini index of counts that have the given sum and sum of squares."""
    return 1 - squares / (total * total)


@kernel
def _grow(
    features: Csr,
    tags: Csr,
    leaf_size: int,
    n_tries: int,
    random: Any,
    partition: _Partition,
    index: _ColumnIndex,
    counts: _TagCounts,
    nodes: _Nodes,
    stack: Offsets,
) -> int:
    """Fill `nodes`, reorder `partition`, and return the number of nodes.

    `stack` holds the start, the stop and the link of each subtree that has yet to grow.
    """
    order = partition.order
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, len(order), 0
    n_pending, node = 1, 0
    while n_pending:
        n_pending -= 1
        start, stop, link = stack[n_pending, 0], stack[n_pending, 1], stack[n_pending, 2]
        moments = _count_tags(tags, order[start:stop], np.int64(1), counts.node, (0, 0))
        n_indexed, n_candidates = 2 * (stop - start), np.int64(0)
        while stop - start > leaf_size:
            if 2 * (stop - start) <= n_indexed:
                n_indexed, n_candidates = stop - start, _index_columns(features, order[start:stop], index)
            n_drawn, n_candidates = _draw_features(index, n_candidates, n_tries, random)
            feature, sign, threshold = _best_split(
                index, n_drawn, partition, start, stop, tags, moments, counts, random
            )
            if feature < 0:
                break
            nodes.features[node], nodes.signs[node], nodes.thresholds[node] = feature, sign, threshold
            nodes.links[link] = node
            middle = _split_rows(index, feature, sign, threshold, partition, start, stop)
            if stop - middle < middle - start:
                smaller, stop, link = (middle, stop, 2 * node + 2), middle, 2 * node + 1
            else:
                smaller, start, link = (start, middle, 2 * node + 1), middle, 2 * node + 2
            stack[n_pending, 0], stack[n_pending, 1], stack[n_pending, 2] = smaller
            n_pending, node = n_pending + 1, node + 1
            moments = _count_tags(tags, order[smaller[0] : smaller[1]], np.int64(-1), counts.node, moments)
            for position in range(smaller[0], smaller[1]):
                for entry in span(features.indptr, order[position]):
                    index.counts[features.indices[entry]] -= 1
        nodes.links[link] = ~start
        _count_tags(tags, order[start:stop], np.int64(-1), counts.node, moments)
    return node


@helper
def _count_tags(tags: Csr, rows: Indices, step: Any, counts: Offsets, moments: _Moments) -> _Moments:
    """Add some rows' tags to `counts` (step 1) or remove them (step -1), and return the new moments."""
    total, squares = moments
    for row in rows:
        for entry in span(tags.indptr, row):
            total += step
            squares += 2 * step * counts[tags.indices[entry]] + 1
            counts[tags.indices[entry]] += step
    return total, squares


@helper
def _index_columns(features: Csr, rows: Indices, index: _ColumnIndex) -> Any:
    """Index the features that two or more of the rows have, and return their number."""
    for row in rows:
        for entry in span(features.indptr, row):
            index.counts[features.indices[entry]] = 0
    n_candidates = at = 0
    for row in rows:
        for entry in span(features.indptr, row):
            feature = index.candidates[n_candidates] = features.indices[entry]
            index.counts[feature] += 1
            n_candidates += index.counts[feature] == 2
    for feature in index.candidates[:n_candidates]:
        index.starts[feature] = index.stops[feature] = at
        at += index.counts[feature]
    for row in rows:
        for entry in span(features.indptr, row):
            feature = features.indices[entry]
            if index.counts[feature] > 1:
                end = index.stops[feature]
                index.rows[end], index.values[end] = row, features.values[entry]
                index.stops[feature] += 1
    return n_candidates


@helper
def _draw_features(index: _ColumnIndex, n_candidates: Any, n_tries: int, random: Any) -> tuple[int, Any]:
    """Move a sample of the candidates to the front, and drop those that fewer than two rows still have.

    Return the size of the sample, and the number of candidates left.
    """
    candidates, n_drawn = index.candidates, 0
    while n_drawn < min(n_tries, n_candidates):
        at = n_drawn + int(random.random() * (n_candidates - n_drawn))
        if index.counts[candidates[at]] > 1:
            candidates[n_drawn], candidates[at] = candidates[at], candidates[n_drawn]
            n_drawn += 1
        else:
            n_candidates -= 1
            candidates[at] = candidates[n_candidates]
    return n_drawn, n_candidates


@helper
def _best_split(
    index: _ColumnIndex,
    n_drawn: int,
    partition: _Partition,
    start: int,
    stop: int,
    tags: Csr,
    moments: _Moments,
    counts: _TagCounts,
    random: Any,
) -> tuple[int, float, float]:
    """Return the feature (-1 for none), sign and threshold of the purest split.

    Each feature tries two thresholds: its value in a random row, and 0. Only the rows that go right are
    read, since the left side's moments follow from theirs and the node's.
    """
    # A split must gain more than rounding can, or rows with equal tags would be peeled off one by one.
    lowest = moments[0] * (gini(*moments) - 1e-12)
    best: tuple[Any, float, float] = (-1, 0.0, 0.0)
    for feature in index.candidates[:n_drawn]:
        entries = range(np.uint64(index.starts[feature]), np.uint64(index.stops[feature]))
        value = np.float64(index.values[index.starts[feature] + int(random.random() * len(entries))])
        sign, ceiling = (1.0 if value > 0 else -1.0), np.inf
        right = squares = overlap = 0
        for threshold in (abs(value), 0.0):
            for entry in entries:
                row = index.rows[entry]
                in_node = start <= partition.positions[row] < stop
                if (threshold < sign * index.values[entry] <= ceiling) & in_node:
                    for at in span(tags.indptr, row):
                        tag = tags.indices[at]
                        right += 1
                        squares += 2 * counts.right[tag] + 1
                        overlap += counts.node[tag]
                        counts.right[tag] += 1
            ceiling, left = threshold, moments[0] - right
            if left and right:
                left_squares = moments[1] - 2 * overlap + squares
                impurity = left * gini(left, left_squares) + right * gini(right, squares)
                if impurity <= lowest:
                    lowest, best = impurity, (np.int64(feature), sign, threshold)
        for entry in entries:
            for at in span(tags.indptr, index.rows[entry]):
                counts.right[tags.indices[at]] = 0
    return best


@helper
def _split_rows(
    index: _ColumnIndex,
    feature: int,
    sign: float,
    threshold: float,
    partition: _Partition,
    start: int,
    stop: int,
) -> int:
    """Move the rows that go right to the end of their node, and return where they start."""
    middle = stop
    for entry in range(index.starts[feature], index.stops[feature]):
        row = index.rows[entry]
        position = partition.positions[row]
        if sign * index.values[entry] > threshold and start <= position < stop:
            middle -= 1
            other = partition.order[middle]
            partition.order[position], partition.positions[other] = other, position
            partition.order[middle], partition.positions[row] = row, middle
    return middle
