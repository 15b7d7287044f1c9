"""Beam search down a label tree of linear classifiers, for a batch of queries.

The queries are taken node by node. Where enough of them share a node, its weights are unpacked into a dense
table; otherwise each feature is found by binary search. Both add the same products in the same order, so the
batch makes no difference to a result.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import (
    LANES,
    at_least,
    load,
    load_integers,
    lowest_bit,
    prefetch,
    splat,
    square_root,
    store,
    zero_table,
)
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.top_k import TopK, push, sort_top_k
from tagwright.kernels.tree_weights import BLOCKS_PER_GROUP, ClassifierTree

_LOOKUP_COST = 12
"""Finding a feature in a group by binary search costs about as much as unpacking this many weights."""
_MIN_QUERIES_TO_UNPACK = 32
"""For fewer queries than this, even getting the space for a dense table costs more than it saves."""
_FEATURES_AT_ONCE = 256
_HINGE_SMOOTHING = 0.05
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class _Visits(NamedTuple):
    """For each node of one level, a linked list of the queries that reach it. Visit 0 ends a list.

    Attributes:
        first: (n_nodes,), each node's first visit.
        n_entries: (n_nodes,), how many entries the queries of its visits have in all.
        links: (n_visits, 2), each visit's query, and the node's next visit.
        scores: (n_visits,), the score of the query's path to the node.
    """

    first: Ids
    n_entries: Offsets
    links: Ids
    scores: Floats


class _Scratch(NamedTuple):
    """The space in which queries are multiplied with one group.

    Attributes:
        products: A flat table with a row for each block: one query's products with the group's codes.
        found: (4, _FEATURES_AT_ONCE), what is known so far of where a query's features are.
        table: A flat table of the codes, if they are unpacked, with a row for each feature and block.
        numbers: Each feature's number in `table`, from 1, or 0 if it has no weight. A feature's *slot* here
            goes by its page first, so that unpacking writes in order.
        slots: The slot of each number.
    """

    products: Floats
    found: Indices
    table: Array
    numbers: Indices
    slots: Indices

    @classmethod
    def allocate(cls, n_slots: int, dtype: Any) -> Self:
        """With no slots, nothing can be unpacked."""
        return cls(
            np.empty(BLOCKS_PER_GROUP * LANES, np.float32),
            np.empty((4, _FEATURES_AT_ONCE), np.uint32),
            zero_table((n_slots + 1) * BLOCKS_PER_GROUP, dtype).ravel() if n_slots else np.empty(0, dtype),
            np.zeros(n_slots, np.uint32),
            np.empty(n_slots + 1, np.uint32),
        )


class _Group(NamedTuple):
    """One group's part of the fields of a `ClassifierTree`, and its number of blocks."""

    pages: Indices
    keys: Array
    codes: Array
    page_bits: Any
    lane_bits: Any
    n_blocks: int


def beam_search(tree: ClassifierTree, queries: Csr, beam: int, k: int, floor: float = 0) -> TopK:
    """Find each query's best tags, following only the best nodes of each level.

    Args:
        tree: The tree to search.
        queries: (n_queries, n_features).
        beam: How many nodes to keep at each level.
        k: How many tags to return for each query.
        floor: A node is left out if its score is below this share of the best on its level.

    Returns:
        The tags, best first, and the logarithms of their scores.
    """
    n_queries, n_nodes = queries.height, len(tree.is_leaf)
    n_slots = ((queries.width >> tree.page_bits) + 1) << tree.page_bits
    scratch = _Scratch.allocate(n_slots if n_queries >= _MIN_QUERIES_TO_UNPACK else 0, tree.codes.dtype)
    top_tags, frontier = TopK.empty(n_queries, k), TopK.empty(n_queries, min(beam, n_nodes))
    n_visits = frontier.ids.size + 1
    visits = _Visits(
        np.zeros(n_nodes, np.int32),
        np.zeros(n_nodes, np.int64),
        np.empty((n_visits, 2), np.int32),
        np.empty(n_visits, np.float32),
    )
    _search(tree, queries, math.log(floor) if floor else -math.inf, frontier, visits, scratch, top_tags)
    sort_top_k(top_tags)
    return top_tags


@kernel
def _search(
    tree: ClassifierTree,
    queries: Csr,
    log_floor: float,
    frontier: TopK,
    visits: _Visits,
    scratch: _Scratch,
    top_tags: TopK,
) -> None:
    """Fill the heaps of `top_tags`. Those of `frontier` start empty, and get each level's best nodes."""
    for query in range(len(frontier.ids)):
        frontier.ids[query, 0], frontier.scores[query, 0] = 0, 0
    page_bits, lane_bits = np.uint64(tree.page_bits), np.uint64(tree.lane_bits)
    max_blocks, stop = (1 << tree.lane_bits) // LANES, 0
    # Nodes are numbered level by level. Taking them one by one keeps their weights in the cache.
    for node in range(len(tree.is_leaf)):
        if node == stop:
            stop = _list_visits(frontier, log_floor, queries.indptr, visits)
        if not visits.first[node]:
            continue
        top, block = top_tags if tree.is_leaf[node] else frontier, tree.node_blocks[node]
        for number in range(tree.node_groups[node], tree.node_groups[node + 1]):
            own = slice(tree.group_weights[number], tree.group_weights[number + 1])
            n_blocks = min(max_blocks, tree.node_blocks[node + 1] - block)
            group = _Group(
                tree.pages[number], tree.keys[own], tree.codes[own], page_bits, lane_bits, n_blocks
            )
            unpacks = len(scratch.table) > 0 and visits.n_entries[node] * _LOOKUP_COST > len(group.keys)
            n_features = _unpack(group, scratch.table, scratch.numbers, scratch.slots) if unpacks else 0
            following = visits.first[node]
            while following:
                query, path_score = visits.links[following, 0], visits.scores[following]
                following = visits.links[following, 1]
                _prefetch_visit(visits, max(following, 1), queries, top)
                if path_score >= top.scores[query, 0]:  # Scores only fall on the way down.
                    _multiply(queries, query, group, unpacks, scratch)
                    for at in range(n_blocks):
                        _score_block(scratch.products, at, tree.scales, tree.biases, block + at, path_score)
                        _push_children(scratch.products, at, tree.children[block + at], top, np.int64(query))
            if unpacks:
                _clear(n_features, n_blocks, scratch.table, scratch.numbers, scratch.slots)
            block += n_blocks


@inline
def _list_visits(frontier: TopK, log_floor: float, indptr: Offsets, visits: _Visits) -> int:
    """Move the frontier to `visits`. Return one more than its highest node, or 0 if there is none."""
    visit = stop = 0
    for query in range(len(frontier.ids)):
        ids, scores, best = frontier.ids[query], frontier.scores[query], np.float32(-np.inf)
        for position in range(len(ids)):
            best = scores[position] if scores[position] > best else best
        for position in range(len(ids)):
            node = ids[position]
            if node >= 0 and scores[position] >= best + log_floor:
                visit, stop = visit + 1, max(stop, node + 1)
                visits.links[visit, 0], visits.links[visit, 1] = query, visits.first[node]
                visits.first[node], visits.scores[visit] = visit, scores[position]
                visits.n_entries[node] += indptr[query + 1] - indptr[query]
            ids[position], scores[position] = -1, -np.inf
    return stop


@inline
def _prefetch_visit(visits: _Visits, visit: Any, queries: Csr, top: TopK) -> None:
    """Start fetching a visit's query and heap, and the visit after it."""
    query, following = visits.links[visit, 0], visits.links[visit, 1]
    prefetch(visits.links, 2 * following)
    prefetch(visits.scores, following)
    prefetch(top.ids, query * top.ids.shape[1])
    prefetch(top.scores, query * top.ids.shape[1])
    for entry in range(queries.indptr[query], queries.indptr[query + 1], 16):
        prefetch(queries.indices, entry)
        prefetch(queries.values, entry)


@inline
def _multiply(queries: Csr, query: Any, group: _Group, is_unpacked: bool, scratch: _Scratch) -> None:
    """Write a query's products with a group's codes to `scratch.products`."""
    for block in range(group.n_blocks):
        store(scratch.products, block, splat(0))
    stop = queries.indptr[query + 1]
    for start in range(queries.indptr[query], stop, _FEATURES_AT_ONCE):
        features, values = (
            queries.indices[start : min(start + _FEATURES_AT_ONCE, stop)],
            queries.values[start:],
        )
        if is_unpacked:
            _add_unpacked(features, values, group.page_bits, group.n_blocks, scratch)
        else:
            _add_looked_up(features, values, group, scratch.found, scratch.products)


@inline
def _score_block(
    products: Floats, row: int, scales: Floats, biases: Floats, block: int, path_score: Any
) -> None:
    """Replace a row of `products` by the logarithms of the scores of a block's children."""
    slack = splat(1) - (load(products, row) * load(scales, block) + load(biases, block))
    # This is max(0, slack), with its corner rounded so that sure answers do not all tie.
    hinge = (slack + square_root(slack * slack + splat(_HINGE_SMOOTHING))) * splat(0.5)
    store(products, row, splat(path_score) - hinge * hinge * hinge)


@inline
def _push_children(scores: Floats, row: int, children: Ids, top: TopK, query: Any) -> None:
    good_lanes = at_least(load(scores, row), splat(top.scores[query, 0]))
    while good_lanes:
        lane = lowest_bit(good_lanes)
        good_lanes &= good_lanes - 1
        if children[lane] >= 0:
            push(top, query, children[lane], scores[row * LANES + lane])


@inline
def _unpack(group: _Group, table: Array, numbers: Indices, slots: Indices) -> Any:
    """Write a group's codes to the dense table, which is all zeros. Return how many features they have."""
    page_size, lane_mask = np.uint64(len(numbers)) >> group.page_bits, (_ONE << group.lane_bits) - _ONE
    number, previous, row_size = _ZERO, ~_ZERO, np.uint64(group.n_blocks * LANES)
    for page in range(_ONE << group.page_bits):
        for at in range(np.uint64(group.pages[page]), np.uint64(group.pages[page + _ONE])):
            key = np.uint64(group.keys[at])
            slot = page * page_size + (key >> group.lane_bits)
            number += np.uint64(slot != previous)
            numbers[slot], slots[number], previous = number, slot, slot
            table[number * row_size + (key & lane_mask)] = group.codes[at]
    return np.int64(number)


@inline
def _clear(n_features: int, n_blocks: int, table: Array, numbers: Indices, slots: Indices) -> None:
    """Undo `_unpack`."""
    for number in range(n_features):
        numbers[slots[number + 1]] = 0
    for cell in range(np.uint64((n_features + 1) * n_blocks * LANES)):
        table[cell] = 0


@inline
def _add_unpacked(
    features: Indices, values: Floats, page_bits: Any, n_blocks: int, scratch: _Scratch
) -> None:
    """Add to `scratch.products` those of some of a query's entries with the unpacked group."""
    found, n_found, page_size = scratch.found, _ZERO, np.uint64(len(scratch.numbers)) >> page_bits
    for entry in range(len(features)):  # In a short loop of their own, more of these reads overlap.
        feature = np.uint64(features[entry])
        slot = (feature & (_ONE << page_bits) - _ONE) * page_size + (feature >> page_bits)
        found[2, entry] = scratch.numbers[slot]
    for entry in range(len(features)):
        number = found[2, entry]
        found[0, n_found], found[1, n_found] = entry, number * n_blocks
        n_found += np.uint64(number > 0)
        prefetch(scratch.table, number * n_blocks * LANES)
        prefetch(scratch.table, (number + 1) * n_blocks * LANES - 1)
    for block in range(n_blocks):
        total = load(scratch.products, block)
        for at in range(n_found):
            total = total + splat(values[found[0, at]]) * load_integers(scratch.table, found[1, at] + block)
        store(scratch.products, block, total)


@inline
def _add_looked_up(
    features: Indices, values: Floats, group: _Group, found: Indices, products: Floats
) -> None:
    """Add to `products` those of some of a query's entries with a packed group."""
    pages, keys, codes, page_bits, lane_bits, _ = group
    lows, highs, first_keys, searches = found[0], found[1], found[2], found[3]
    n_searches = longest = _ZERO
    for entry in range(len(features)):
        feature = np.uint64(features[entry])
        page, first_key = feature & (_ONE << page_bits) - _ONE, feature >> page_bits << lane_bits
        low, high = np.uint64(pages[page]), np.uint64(pages[page + _ONE])
        lows[entry], highs[entry], first_keys[entry], searches[n_searches] = low, high, first_key, entry
        # The lowest features, which in text are the commonest, start their pages and need no search.
        is_searched = np.uint64((first_key > 0) & (low < high))
        n_searches, longest = n_searches + is_searched, longest | (high - low) * is_searched
        prefetch(keys, low + ((high - low) >> _ONE) * is_searched)
    # The searches go in step, so that their waits for memory overlap.
    step = _ONE
    while step <= longest:
        step <<= _ONE
    while step > _ONE:
        step >>= _ONE
        for search in range(n_searches):
            at = searches[search]
            low = np.uint64(lows[at])
            probe = min(low + step, np.uint64(highs[at]))
            lows[at] = low + (probe - low) * np.uint64(keys[probe - _ONE] < first_keys[at])
    n_found, lane_mask = _ZERO, (_ONE << lane_bits) - _ONE
    for entry in range(len(features)):
        if lows[entry] < highs[entry]:
            searches[n_found] = entry
            n_found += np.uint64(np.uint64(keys[lows[entry]]) - first_keys[entry] <= lane_mask)
            prefetch(codes, lows[entry])
    for search in range(n_found):
        at = searches[search]
        value, first_key = values[at], np.uint64(first_keys[at])
        for weight in range(np.uint64(lows[at]), np.uint64(highs[at])):
            lane = np.uint64(keys[weight]) - first_key
            if lane > lane_mask:
                break
            products[lane] += value * np.float32(codes[weight])
