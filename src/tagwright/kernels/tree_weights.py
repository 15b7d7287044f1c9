"""A label tree's arrays, and how the solver's weights are pruned and packed into them.

A node's classifiers come in *blocks* of 32, and up to four of its blocks make a *group*, whose weights are
stored together by feature, so that one search finds them all. A feature's low bits choose a *page* of the
group, and a weight's key holds the other bits and the classifier's *lane* in the group. With enough pages, a
search is short and a key fits in 16 bits.
"""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Mask, Offsets, Stored
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import (
    LANES,
    at_least,
    bit_count,
    load,
    load_integers,
    lowest_bit,
    maximum,
    splat,
    store,
    zero_table,
)
from tagwright.kernels.local_rows import LocalRows
from tagwright.kernels.solver import ONE, IntegerTable
from tagwright.kernels.sparse import Indices

LANE_BITS = 7
BLOCKS_PER_GROUP = 2**LANE_BITS // LANES
MAX_FEATURES = 2**27

_WEIGHTS_PER_PAGE = 96
_MAX_PAGE_BITS = 12
"""More pages than this are made only if they let the keys be short."""
_MIN_PRUNE_FOR_BYTES = 0.04
"""Smaller weights would be lost between the steps of an 8-bit code."""


class ClassifierTree(NamedTuple):
    """A tree with a linear classifier for each child of each node. Node 0 is the root.

    Attributes:
        node_blocks: (n_nodes + 1,) int64, where each node's blocks start.
        node_groups: (n_nodes + 1,) int64, where each node's groups start.
        is_leaf: (n_nodes,) bool. A leaf's children are tags, and any other node's are nodes.
        children: (n_blocks, 32) int32, with -1 in an unused lane.
        biases: (n_blocks, 32) float32.
        scales: (n_blocks, 32) float32. A weight is its code times its classifier's scale.
        group_weights: (n_groups + 1,) int64, where each group starts in `keys` and `codes`.
        pages: (n_groups, 2^page_bits + 1) uint32, where each page starts within its group.
        keys: (n_weights,) uint16 or uint32, `feature >> page_bits << lane_bits | lane`, sorted within a page.
        codes: (n_weights,) int8 or int16, the quantised weights.
        page_bits: How many of a feature's low bits are its page.
        lane_bits: A full group has `2^lane_bits` classifiers.
    """

    node_blocks: Annotated[Offsets, Stored("node_blocks")]
    node_groups: Annotated[Offsets, Stored("node_groups")]
    is_leaf: Annotated[Mask, Stored("is_leaf")]
    children: Annotated[Ids, Stored("children")]
    biases: Annotated[Floats, Stored("biases")]
    scales: Annotated[Floats, Stored("scales")]
    group_weights: Annotated[Offsets, Stored("block_weights")]
    pages: Annotated[Indices, Stored("pages")]
    keys: Annotated[Array, Stored("keys")]
    codes: Annotated[Array, Stored("steps")]
    page_bits: Annotated[int, Stored("page_bits")]
    lane_bits: Annotated[int, Stored("lane_bits")]


class Layout(NamedTuple):
    """How all the groups of one tree are packed."""

    page_bits: int
    key_bytes: int
    code_bytes: int

    @classmethod
    def choose(cls, n_features: int, weights_per_group: float, prune: float) -> Self:
        """Return the smallest layout that is quick to search, going by a rough number of weights."""
        feature_bits, code_bytes = (n_features - 1).bit_length(), 1 if prune >= _MIN_PRUNE_FOR_BYTES else 2
        for_speed = min(int(weights_per_group / _WEIGHTS_PER_PAGE).bit_length(), _MAX_PAGE_BITS, feature_bits)
        for_short_keys = max(for_speed, feature_bits + LANE_BITS - 16)
        # A page costs four bytes and a short key saves two, so this leaves room for a wrong estimate.
        if for_short_keys == for_speed or 4 << for_short_keys <= weights_per_group:
            return cls(for_short_keys, 2, code_bytes)
        return cls(max(for_speed, feature_bits + LANE_BITS - 32), 4, code_bytes)


class Groups(NamedTuple):
    """The classifiers of some groups, one after another. The fields are as in `ClassifierTree`."""

    biases: Floats
    scales: Floats
    pages: Indices
    keys: Array
    codes: Array


def pack_group(
    local: LocalRows, tables: IntegerTable, biases: Floats, prune: float, layout: Layout
) -> Groups:
    """Prune and quantise one group's weights.

    Args:
        local: The rows that it was fitted to.
        tables: The solver's table for each block, end to end.
        biases: (n_blocks, 32).
        prune: Weights with a smaller absolute value are dropped.
        layout: How to pack the others.
    """
    kept = np.empty((len(local.features) * len(biases) + 1, 3), np.uint32)
    largest, sizes = zero_table(len(biases)), np.zeros(2**layout.page_bits + 1, np.uint32)
    n_kept = _find_kept(local, tables, np.float32(max(prune * ONE, 0.5)), kept, largest, sizes[1:])
    pages = sizes.cumsum(dtype=np.uint32)
    keys, codes = np.empty(pages[-1], f"u{layout.key_bytes}"), np.empty(pages[-1], f"i{layout.code_bytes}")
    factors = np.float32(2 ** (8 * layout.code_bytes - 1) - 1) / largest.clip(1)
    _write_kept(local, tables, kept[:n_kept], factors, layout.page_bits, pages[:-1].copy(), keys, codes)
    return Groups(biases, 1 / (factors * ONE), pages[None], keys, codes)


@kernel
def _find_kept(
    local: LocalRows, tables: IntegerTable, threshold: Any, kept: Indices, largest: Floats, sizes: Indices
) -> int:
    """Find the weights that reach `threshold`, each lane's largest, and how many each page will have.

    A row of `kept` gets a feature's position, a block and a mask of lanes. Return how many rows are filled.
    """
    height, n_kept = len(tables) // len(largest), np.uint64(0)
    for position in range(len(local.features)):
        row, factor, n_weights = local.table_rows[position], local.factors[position], 0
        for block in range(len(largest)):
            weights = load_integers(tables, block * height + row) * splat(factor)
            magnitudes = maximum(weights, splat(0) - weights)
            # Adding zero stops LLVM from making this a masked store, which is very slow on AMD processors.
            store(largest, block, maximum(load(largest, block), magnitudes) + splat(0))
            lanes = at_least(magnitudes, splat(threshold))
            kept[n_kept, 0], kept[n_kept, 1], kept[n_kept, 2] = position, block, lanes
            n_kept += np.uint64(lanes != 0)
            n_weights += bit_count(lanes)
        sizes[np.uint64(local.features[position] & (len(sizes) - 1))] += n_weights
    return np.int64(n_kept)  # type: ignore[return-value]


@kernel
def _write_kept(
    local: LocalRows,
    tables: IntegerTable,
    kept: Indices,
    factors: Floats,
    page_bits: int,
    next_free: Indices,
    keys: Array,
    codes: Array,
) -> None:
    """Fill `keys` and `codes`, using up `next_free`, which starts as where each page starts."""
    height = len(tables) // len(factors)
    for item in range(len(kept)):
        position, block, lanes = np.uint64(kept[item, 0]), kept[item, 1], np.int64(kept[item, 2])
        feature, row, factor = local.features[position], local.table_rows[position], local.factors[position]
        page, row = np.uint64(feature & (len(next_free) - 1)), np.uint64(block * height + row)
        at, first_key = np.uint64(next_free[page]), feature >> page_bits << LANE_BITS | block * LANES
        next_free[page] += bit_count(lanes)
        while lanes:
            lane = np.uint32(lowest_bit(lanes))
            lanes &= lanes - 1
            keys[at], codes[at] = first_key + lane, np.rint(tables[row, lane] * factor * factors[block, lane])
            at += np.uint64(1)
