"""Beam search down a tree of lane classifiers, for many queries at once."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Offsets, Stored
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
    zeroed_lanes,
)
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.top_k import Best, offer, sort_best

# Looking a feature up in a block by bisection costs about as much as unpacking this many of its weights.
_SEARCH_COST = 24
_FEWEST_TO_UNPACK = 8
"""For fewer queries than this, even getting the scratch space costs more than it saves."""
_BISECTIONS_AT_ONCE = 256
_CORNER = 0.05
_ONE, _LANE_BITS, _LANE_MASK = map(np.uint32, (1, LANES.bit_length() - 1, LANES - 1))


class Tree(NamedTuple):
    """Node 0 is the root. A node's children, all nodes or all tags, are scored 32 to a block."""

    node_blocks: Annotated[Offsets, Stored("node_blocks")]
    """By node: its first block; then the number of blocks."""
    is_leaf: Annotated[NDArray[np.bool_], Stored("is_leaf")]
    children: Annotated[Ids, Stored("children")]
    """(blocks, 32): a node or a tag, or -1 in an unused lane."""
    biases: Annotated[Floats, Stored("biases")]
    """(blocks, 32)"""
    scales: Annotated[Floats, Stored("scales")]
    block_weights: Annotated[Offsets, Stored("block_weights")]
    """By block: where its keys and steps start; then their number."""
    keys: Annotated[Indices, Stored("keys")]
    steps: Annotated[NDArray[np.int16], Stored("steps")]


class _Unpacked(NamedTuple):
    """Scratch space for one block as a dense table. Row 0 stands for every feature without a weight."""

    row_of: Indices
    table: Floats


def search(tree: Tree, queries: Csr, beam: int, k: int) -> Best:
    """The best `k` tags under the best `beam` nodes of each level, with the logarithms of their scores."""
    found, frontier = Best.empty(queries.height, k), Best.empty(queries.height, 1)
    frontier.ids[:], frontier.scores[:] = 0, 0
    room = queries.width if queries.height >= _FEWEST_TO_UNPACK else 0
    unpacked = _Unpacked(np.zeros(room, np.uint32), zeroed_lanes(room + 1))
    while len(visits := np.flatnonzero(frontier.ids >= 0)):
        # Taking the visits node by node keeps each node's weights in the cache.
        visits = visits[np.argsort(frontier.ids.ravel()[visits], kind="stable")]
        below = Best.empty(queries.height, beam)
        _visit(tree, queries, frontier, visits, unpacked, below, found)
        frontier = below
    sort_best(found)
    return found


@kernel
def _visit(
    tree: Tree, queries: Csr, frontier: Best, visits: Offsets, unpacked: _Unpacked, below: Best, found: Best
) -> None:
    nodes, beam = frontier.ids.ravel(), frontier.ids.shape[1]
    row, places = np.empty((1, LANES), np.float32), np.empty(_BISECTIONS_AT_ONCE, np.uint32)
    start = 0
    while start < len(visits):
        node, stop, lookups = nodes[visits[start]], start, 0
        while stop < len(visits) and nodes[visits[stop]] == node:
            query = visits[stop] // beam
            lookups += queries.indptr[query + 1] - queries.indptr[query]
            stop += 1
        best = found if tree.is_leaf[node] else below
        for block in range(tree.node_blocks[node], tree.node_blocks[node + 1]):
            weights = slice(tree.block_weights[block], tree.block_weights[block + 1])
            keys, steps = tree.keys[weights], tree.steps[weights]
            dense = len(unpacked.row_of) > 0 and lookups * _SEARCH_COST > len(keys)
            if dense:
                _unpack(keys, steps, unpacked)
            for visit in range(start, stop):
                query, place = divmod(visits[visit], beam)
                so_far = frontier.scores[query, place]
                if so_far < best.scores[query, 0]:
                    continue  # Scores only fall on the way down.
                if dense:
                    total = _dense_dot(queries, query, unpacked)
                else:
                    _sparse_dot(queries, query, keys, steps, places, row)
                    total = load(row, 0)
                margins = total * splat(tree.scales[block]) + load(tree.biases, block)
                scores = splat(so_far) - _penalty(margins)
                store(row, 0, scores)
                contenders = at_least(scores, splat(best.scores[query, 0]))
                while contenders:
                    lane = lowest_bit(contenders)
                    contenders &= contenders - 1
                    if tree.children[block, lane] >= 0:
                        offer(best, query, tree.children[block, lane], row[0, lane])
            if dense:
                for key in keys:
                    unpacked.row_of[key // LANES] = 0
        start = stop


@inline
def _penalty(margins: Any) -> Any:
    """The cubed hinge max(0, 1 - margin)^3, its corner rounded so that sure answers do not all tie."""
    short = splat(1) - margins
    hinge = (short + square_root(short * short + splat(_CORNER))) * splat(0.5)
    return hinge * hinge * hinge


@helper
def _unpack(keys: Indices, steps: Any, unpacked: _Unpacked) -> None:
    row, previous = np.uint32(0), np.int64(-1)
    for key in keys:
        row = np.uint32(row + (key // LANES != previous))
        previous = key // LANES
        unpacked.row_of[key // LANES] = row
    for used in range(1, row + 1):
        store(unpacked.table, used, splat(0))
    for place, key in enumerate(keys):
        unpacked.table[unpacked.row_of[key // LANES], key % LANES] = steps[place]


@inline
def _dense_dot(queries: Csr, query: Any, unpacked: _Unpacked) -> Any:
    total = splat(0)
    for entry in span(queries.indptr, query):
        total = total + splat(queries.values[entry]) * load(
            unpacked.table, unpacked.row_of[queries.indices[entry]]
        )
    return total


@helper
def _sparse_dot(queries: Csr, query: Any, keys: Indices, steps: Any, places: Indices, total: Floats) -> None:
    """Adds the same products in the same order as `_dense_dot`, so that the batch makes no difference."""
    store(total, 0, splat(0))
    start, stop = queries.indptr[query], queries.indptr[query + 1]
    # The bisections go in step and fetch ahead, so that their waits for memory overlap.
    for first in range(start, stop, len(places)):
        count = np.uint64(min(len(places), stop - first))
        features, values = queries.indices[first:], queries.values[first:]
        for entry in range(count):
            places[entry] = 0
        left = np.uint32(len(keys))
        while left > 0:
            half = np.uint32(left >> _ONE)
            for entry in range(count):
                before = keys[np.uint32(places[entry] + half)] >> _LANE_BITS < features[entry]
                places[entry] += np.uint32(left - half) * np.uint32(before)
                prefetch(keys, places[entry] + (half >> _ONE))
            left = half
        for entry in range(count):
            prefetch(steps, places[entry])
        for entry in range(count):
            feature, value = features[entry], values[entry]
            for at in range(np.uint64(places[entry]), np.uint64(len(keys))):
                if keys[at] >> _LANE_BITS != feature:
                    break
                total[0, keys[at] & _LANE_MASK] += value * np.float32(steps[at])
