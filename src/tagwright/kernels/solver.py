"""The lane solver, which fits 32 linear SVMs on the same rows at once, one in each SIMD lane.

Each minimises |w|^2 / 2 + cost * sum_i max(0, 1 - y_i w.x_i)^2 by dual coordinate descent (Hsieh and others,
2008), with a bias that is the weight of a constant feature 1. First `RowExtractor` renumbers the features
that occur in the rows, so that the weights fit a small dense table. Then `fit_block` trains and prunes them.

All the children of a label tree's node train on the same posts, which is what makes this pay: one vector
multiply-add for each non-zero feature gives 32 margins, and one more updates 32 classifiers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import (
    ALL_LANES,
    LANES,
    at_least,
    bit_count,
    load,
    lowest_bit,
    maximum,
    prefetch,
    prefetch_row,
    signs,
    sparse_dot,
    splat,
    store,
    zero_table,
)
from tagwright.kernels.sparse import Csr, Indices, span

MAX_FEATURES = 2**32 // LANES
_CACHED_ROWS = 1 << 14
"""A table with no more rows (2 MB) stays in a core's cache, and prefetching from it only costs time."""
_MAX_CODE = np.iinfo(np.int16).max


class LocalRows(NamedTuple):
    """Some rows of a matrix, with their features renumbered from 0.

    A feature is *shared* if two or more of the rows have it, and a *singleton* otherwise. Singletons, often
    more than half of all, cannot relate one row to another, so they are kept out of the hot loops.

    Attributes:
        shared: (n_rows, n_shared), the entries of the shared features, by local id.
        squared_norms: (n_rows,) float32.
        singleton_norms: (n_rows,) float32, the part of each squared norm that is due to singletons.
        features: (n_present,) uint32, the original ids of the features that occur, sorted.
        local_ids: (n_present,) uint32, the new id of each of `features`. Shared features come first.
        singleton_rows: (n_present,) int32. At a singleton's local id, the row that has it.
        singleton_values: (n_present,) float32. At a singleton's local id, its value.
    """

    shared: Csr
    squared_norms: Floats
    singleton_norms: Floats
    features: Indices
    local_ids: Indices
    singleton_rows: Ids
    singleton_values: Floats


class Block(NamedTuple):
    """Up to 32 pruned classifiers.

    Attributes:
        keys: (n_weights,) uint32, `feature * 32 + lane`, sorted.
        codes: (n_weights,) int16. A weight is its code times `scale`.
        bias: (32,) float32.
    """

    keys: Indices
    codes: NDArray[np.int16]
    scale: float
    bias: Floats


class RowExtractor:
    """Copies `LocalRows` out of one matrix. It holds scratch space, so each job needs its own."""

    def __init__(self, matrix: Csr) -> None:
        self._matrix = matrix
        self._scratch = np.zeros(matrix.width, np.uint32)
        self._seen = np.zeros(matrix.width // 64 + 1, np.int64)

    def extract(self, rows: Ids) -> LocalRows:
        """Return the given int32 rows, in the given order."""
        n_entries, n_present, n_shared = _count_features(self._matrix, rows, self._scratch, self._seen)
        # NumPy allocates, not the kernel, because it asks for huge pages. One spare entry takes stray writes.
        local = LocalRows(
            shared=Csr.allocate(len(rows), n_entries - (n_present - n_shared) + 1, n_shared),
            squared_norms=np.empty(len(rows), np.float32),
            singleton_norms=np.empty(len(rows), np.float32),
            features=np.empty(n_present, np.uint32),
            local_ids=np.empty(n_present, np.uint32),
            singleton_rows=np.empty(n_present, np.int32),
            singleton_values=np.empty(n_present, np.float32),
        )
        _assign_local_ids(self._scratch, self._seen, local)
        _copy_entries(self._matrix, rows, self._scratch, local)
        return local


def fit_block(
    local: LocalRows, positives: Indices, n_lanes: int, order: Ids, cost: float, prune: float
) -> Block:
    """Fit up to 32 classifiers.

    Args:
        local: The training rows.
        positives: (n_rows,) uint32. Bit j says whether the row is positive for the j-th classifier.
        n_lanes: How many classifiers to fit.
        order: int32 rows in the order in which to visit them, all passes end to end.
        cost: The weight of the loss against the L2 penalty.
        prune: Weights with a smaller absolute value are dropped.
    """
    # One table holds the shared features' weights, then the rows' signed duals, then the bias.
    table = zero_table(local.shared.width + len(positives) + 1)
    _descend(local, positives, n_lanes, order, np.float32(0.5 / cost), table)
    keys, codes, scale = _prune(local, table, np.float32(max(prune, 1e-9)))
    return Block(keys, codes, float(scale), table[-1].copy())


@inline
def prefetching_dot(matrix: Csr, row: Any, next_row: Any, table: Floats) -> Any:
    """Return `sparse_dot`, and meanwhile prefetch the parts of a large table that `next_row` will need."""
    total, ahead, last = splat(0), matrix.indptr[next_row], matrix.indptr[next_row + 1] - 1
    if matrix.width <= _CACHED_ROWS or ahead > last:
        return sparse_dot(matrix, row, table)
    for entry in span(matrix.indptr, row):
        prefetch_row(table, matrix.indices[np.uint64(min(ahead, last))])
        ahead += 1
        total = total + splat(matrix.values[entry]) * load(table, matrix.indices[entry])
    return total


@kernel
def _descend(
    local: LocalRows, positives: Indices, n_lanes: int, order: Ids, ridge: Any, table: Floats
) -> None:
    """Run dual coordinate descent on `table`, in place."""
    rows, bias = local.shared, splat(0)
    zero, one = splat(0), splat(1)
    in_use = maximum(signs(2**n_lanes - 1), zero)
    for turn, row in enumerate(order):
        # Each link of a row's chain of addresses is prefetched a turn before the next link needs it.
        next_row, later_row = order[min(turn + 1, len(order) - 1)], order[min(turn + 2, len(order) - 1)]
        prefetch(rows.indptr, order[min(turn + 4, len(order) - 1)])
        prefetch_row(table, rows.width + later_row)
        for entry in range(rows.indptr[later_row], rows.indptr[later_row + 1] + 15, 16):
            prefetch(rows.indices, entry)
            prefetch(rows.values, entry)
        if rows.width > _CACHED_ROWS:
            prefetch(positives, later_row)
            prefetch(local.squared_norms, later_row)
            prefetch(local.singleton_norms, later_row)

        sign, dual = signs(positives[row]), load(table, rows.width + row)
        # A singleton's weight is its value times this row's dual, so it needs no row in the table.
        products = prefetching_dot(rows, row, next_row, table)
        margin = products + bias + dual * splat(local.singleton_norms[row] + ridge)
        step = (one - sign * margin) * splat(1 / (local.squared_norms[row] + 1 + ridge))
        updated = sign * maximum(sign * dual + step, zero) * in_use
        change = updated - dual
        if at_least(zero, change * change) == ALL_LANES:
            continue
        store(table, rows.width + row, updated)
        bias = bias + change
        for entry in span(rows.indptr, row):
            feature = rows.indices[entry]
            store(table, feature, load(table, feature) + splat(rows.values[entry]) * change)
    store(table, len(table) - 1, bias)


@kernel
def _prune(local: LocalRows, table: Floats, threshold: Any) -> tuple[Indices, Any, Any]:
    """Return the keys, codes and scale of the weights whose absolute value reaches `threshold`."""
    n_shared = local.shared.width
    kept_lanes = np.empty(len(local.features), np.uint32)
    scratch = np.empty((1, LANES), np.float32)
    n_kept, largest = 0, splat(threshold)
    for position, local_id in enumerate(local.local_ids):
        weights = _feature_weights(local, table, n_shared, local_id)
        magnitudes = maximum(weights, splat(0) - weights)
        kept_lanes[position] = at_least(magnitudes, splat(threshold))
        n_kept += bit_count(kept_lanes[position])
        largest = maximum(largest, magnitudes)
    store(scratch, 0, largest)
    scale = np.float32(scratch.max() / _MAX_CODE)

    keys, codes = np.empty(n_kept, np.uint32), np.empty(n_kept, np.int16)
    at = 0
    for position, local_id in enumerate(local.local_ids):
        bits = np.int64(kept_lanes[position])
        if bits:
            store(scratch, 0, _feature_weights(local, table, n_shared, local_id) * splat(1 / scale))
        while bits:
            lane = lowest_bit(bits)
            bits &= bits - 1
            keys[at], codes[at] = local.features[position] * LANES + lane, np.rint(scratch[0, lane])
            at += 1
    return keys, codes, scale


@inline
def _feature_weights(local: LocalRows, table: Floats, n_shared: int, local_id: Any) -> Any:
    is_singleton = local_id >= n_shared
    row = n_shared + local.singleton_rows[local_id] if is_singleton else np.int64(local_id)
    return load(table, row) * splat(local.singleton_values[local_id] if is_singleton else np.float32(1))


@kernel
def _count_features(matrix: Csr, rows: Ids, counts: Indices, seen: Offsets) -> tuple[int, int, int]:
    """Fill `counts` and the bitmap `seen`. Return the numbers of entries, features and shared features."""
    n_entries = n_present = n_shared = 0
    for position, row in enumerate(rows):
        _prefetch_later_row(matrix, matrix.indices, rows, position)
        n_entries += matrix.indptr[row + 1] - matrix.indptr[row]
        for entry in span(matrix.indptr, row):
            feature = matrix.indices[entry]
            before = counts[feature]
            counts[feature] = before + 1
            n_present += before == 0
            n_shared += before == 1
            seen[feature >> 6] |= 1 << (feature & 63)
    return n_entries, n_present, n_shared


@kernel
def _assign_local_ids(counts: Indices, seen: Offsets, local: LocalRows) -> None:
    """Replace each count by a local id, and clear the bitmap, which lists the features without a sort."""
    n_found = n_shared = 0
    for word in range(len(seen)):
        bits = seen[word]
        seen[word] = 0
        while bits:
            feature = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            is_shared = counts[feature] > 1
            local_id = n_shared if is_shared else local.shared.width + n_found - n_shared
            local.features[n_found] = feature
            local.local_ids[n_found] = counts[feature] = local_id
            n_shared += is_shared
            n_found += 1


@kernel
def _copy_entries(matrix: Csr, rows: Ids, local_ids: Indices, local: LocalRows) -> None:
    """Fill the rest of `local`, and clear `local_ids`."""
    # Whether a feature is shared is unpredictable, so every entry is written both ways instead of branching.
    at, n_shared = np.uint64(0), local.shared.width
    for position, row in enumerate(rows):
        _prefetch_later_row(matrix, matrix.indices, rows, position)
        _prefetch_later_row(matrix, matrix.values, rows, position)
        squared_norm = singleton_norm = np.float32(0)
        for entry in span(matrix.indptr, row):
            local_id, value = local_ids[matrix.indices[entry]], matrix.values[entry]
            local.shared.indices[at], local.shared.values[at] = local_id, value
            singleton = np.uint32(max(local_id + 1, n_shared) - 1)  # All shared ones go to one unused place.
            local.singleton_rows[singleton], local.singleton_values[singleton] = position, value
            at += np.uint64(local_id < n_shared)
            squared_norm += value * value
            singleton_norm += value * value * np.float32(local_id >= n_shared)
        local.shared.indptr[position + 1] = at
        local.squared_norms[position], local.singleton_norms[position] = squared_norm, singleton_norm
    for feature in local.features:
        local_ids[feature] = 0


@inline
def _prefetch_later_row(matrix: Csr, array: Any, rows: Ids, position: int) -> None:
    """Prefetch a later row's part of one of the matrix's arrays, as the rows may lie anywhere in memory."""
    prefetch(matrix.indptr, rows[min(position + 8, len(rows) - 1)])
    row = rows[min(position + 3, len(rows) - 1)]
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1] + 15, 16):
        prefetch(array, entry)
