"""Beam search down a label tree of linear classifiers, for a batch of queries.

The queries are taken node by node. Where enough of them share a node, its weights are unpacked into a dense
table; otherwise each feature is found by binary search.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Mask, Offsets, Stored
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.lanes import (
    LANES,
    at_least,
    load,
    lowest_bit,
    prefetch,
    splat,
    square_root,
    store,
    zero_table,
)
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.top_k import TopK, push, sort_top_k

_LOOKUP_COST = 24
"""Finding a feature in a block by binary search costs about as much as unpacking this many weights."""
_MIN_QUERIES_TO_UNPACK = 8
"""For fewer queries than this, even getting the scratch space costs more than it saves."""
_LOOKUPS_AT_ONCE = 256
_HINGE_SMOOTHING = 0.05
_ONE, _LANE_BITS, _LANE_MASK = map(np.uint32, (1, LANES.bit_length() - 1, LANES - 1))


class ClassifierTree(NamedTuple):
    """A tree with a linear classifier for each child of each node, stored 32 to a block. Node 0 is the root.

    Attributes:
        node_blocks: (n_nodes + 1,) int64, where each node's blocks start.
        is_leaf: (n_nodes,) bool. A leaf's children are tags, and any other node's are nodes.
        children: (n_blocks, 32) int32, with -1 in an unused lane.
        biases: (n_blocks, 32) float32.
        scales: (n_blocks,) float32. A weight is its code times its block's scale.
        block_weights: (n_blocks + 1,) int64, where each block starts in `keys` and `codes`.
        keys: (n_weights,) uint32, `feature * 32 + lane`, sorted within a block.
        codes: (n_weights,) int16, the quantised weights.
    """

    node_blocks: Annotated[Offsets, Stored("node_blocks")]
    is_leaf: Annotated[Mask, Stored("is_leaf")]
    children: Annotated[Ids, Stored("children")]
    biases: Annotated[Floats, Stored("biases")]
    scales: Annotated[Floats, Stored("scales")]
    block_weights: Annotated[Offsets, Stored("block_weights")]
    keys: Annotated[Indices, Stored("keys")]
    codes: Annotated[NDArray[np.int16], Stored("steps")]


class _DenseBlock(NamedTuple):
    """Scratch space for one block as a dense table. Row 0 stands for every feature without a weight."""

    feature_rows: Indices
    table: Floats


_NO_DENSE_BLOCK = _DenseBlock(np.zeros(0, np.uint32), zero_table(1))


def beam_search(tree: ClassifierTree, queries: Csr, beam: int, k: int) -> TopK:
    """Find each query's best tags, following only the best nodes of each level.

    Args:
        tree: The tree to search.
        queries: (n_queries, n_features).
        beam: How many nodes to keep at each level.
        k: How many tags to return for each query.

    Returns:
        The tags, best first, and the logarithms of their scores.
    """
    top_tags, frontier = TopK.empty(queries.height, k), TopK.empty(queries.height, 1)
    frontier.ids[:], frontier.scores[:] = 0, 0
    dense = _NO_DENSE_BLOCK
    if queries.height >= _MIN_QUERIES_TO_UNPACK:
        dense = _DenseBlock(np.zeros(queries.width, np.uint32), zero_table(queries.width + 1))
    while len(visits := np.flatnonzero(frontier.ids >= 0)):
        # Taking the visits node by node keeps each node's weights in the cache.
        visits = visits[np.argsort(frontier.ids.ravel()[visits], kind="stable")]
        top_nodes = TopK.empty(queries.height, beam)
        _expand_frontier(tree, queries, frontier, visits, dense, top_nodes, top_tags)
        frontier = top_nodes
    sort_top_k(top_tags)
    return top_tags


@kernel
def _expand_frontier(
    tree: ClassifierTree,
    queries: Csr,
    frontier: TopK,
    visits: Offsets,
    dense: _DenseBlock,
    top_nodes: TopK,
    top_tags: TopK,
) -> None:
    """Score the children of the frontier's nodes, and push them to `top_nodes` or `top_tags`.

    `visits` holds flat positions in the frontier, grouped by node.
    """
    nodes, beam = frontier.ids.ravel(), frontier.ids.shape[1]
    scratch, positions = np.empty((1, LANES), np.float32), np.empty(_LOOKUPS_AT_ONCE, np.uint32)
    start = 0
    while start < len(visits):
        node, stop, n_lookups = nodes[visits[start]], start, 0
        while stop < len(visits) and nodes[visits[stop]] == node:
            query = visits[stop] // beam
            n_lookups += queries.indptr[query + 1] - queries.indptr[query]
            stop += 1
        top = top_tags if tree.is_leaf[node] else top_nodes
        for block in range(tree.node_blocks[node], tree.node_blocks[node + 1]):
            weights = slice(tree.block_weights[block], tree.block_weights[block + 1])
            keys, codes = tree.keys[weights], tree.codes[weights]
            use_dense = len(dense.feature_rows) > 0 and n_lookups * _LOOKUP_COST > len(keys)
            if use_dense:
                _unpack(keys, codes, dense)
            for visit in range(start, stop):
                query, position = divmod(visits[visit], beam)
                path_score = frontier.scores[query, position]
                if path_score < top.scores[query, 0]:
                    continue  # Scores only fall on the way down.
                if use_dense:
                    products = _dense_dot(queries, query, dense)
                else:
                    _lookup_dot(queries, query, keys, codes, positions, scratch)
                    products = load(scratch, 0)
                margins = products * splat(tree.scales[block]) + load(tree.biases, block)
                scores = splat(path_score) - _cubed_hinge(margins)
                store(scratch, 0, scores)
                good_lanes = at_least(scores, splat(top.scores[query, 0]))
                while good_lanes:
                    lane = lowest_bit(good_lanes)
                    good_lanes &= good_lanes - 1
                    if tree.children[block, lane] >= 0:
                        push(top, query, tree.children[block, lane], scratch[0, lane])
            if use_dense:
                for key in keys:
                    dense.feature_rows[key // LANES] = 0
        start = stop


@inline
def _cubed_hinge(margins: Any) -> Any:
    """Return max(0, 1 - margin)^3, with its corner rounded so that sure answers do not all tie."""
    slack = splat(1) - margins
    hinge = (slack + square_root(slack * slack + splat(_HINGE_SMOOTHING))) * splat(0.5)
    return hinge * hinge * hinge


@helper
def _unpack(keys: Indices, codes: Any, dense: _DenseBlock) -> None:
    n_rows, previous = np.uint32(0), np.int64(-1)
    for key in keys:
        n_rows = np.uint32(n_rows + (key // LANES != previous))
        previous = key // LANES
        dense.feature_rows[key // LANES] = n_rows
    for row in range(1, n_rows + 1):
        store(dense.table, row, splat(0))
    for at, key in enumerate(keys):
        dense.table[dense.feature_rows[key // LANES], key % LANES] = codes[at]


@inline
def _dense_dot(queries: Csr, query: Any, dense: _DenseBlock) -> Any:
    total = splat(0)
    for entry in span(queries.indptr, query):
        row = dense.feature_rows[queries.indices[entry]]
        total = total + splat(queries.values[entry]) * load(dense.table, row)
    return total


@helper
def _lookup_dot(queries: Csr, query: Any, keys: Indices, codes: Any, positions: Indices, out: Floats) -> None:
    """Write a query's products with a block to `out`, finding each feature by binary search.

    It adds the same products in the same order as `_dense_dot`, so that the batch makes no difference.
    """
    store(out, 0, splat(0))
    start, stop = queries.indptr[query], queries.indptr[query + 1]
    # The searches go in step and prefetch, so that their waits for memory overlap.
    for first in range(start, stop, len(positions)):
        n_searches = np.uint64(min(len(positions), stop - first))
        features, values = queries.indices[first:], queries.values[first:]
        for entry in range(n_searches):
            positions[entry] = 0
        remaining = np.uint32(len(keys))
        while remaining > 0:
            half = np.uint32(remaining >> _ONE)
            for entry in range(n_searches):
                is_before = keys[np.uint32(positions[entry] + half)] >> _LANE_BITS < features[entry]
                positions[entry] += np.uint32(remaining - half) * np.uint32(is_before)
                prefetch(keys, positions[entry] + (half >> _ONE))
            remaining = half
        for entry in range(n_searches):
            prefetch(codes, positions[entry])
        for entry in range(n_searches):
            feature, value = features[entry], values[entry]
            for at in range(np.uint64(positions[entry]), np.uint64(len(keys))):
                if keys[at] >> _LANE_BITS != feature:
                    break
                out[0, keys[at] & _LANE_MASK] += value * np.float32(codes[at])
