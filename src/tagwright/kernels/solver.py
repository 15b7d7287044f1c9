"""The lane solver: 32 linear classifiers that share their rows, fitted at once.

Each minimises |w|^2 / 2 + cost * sum_i max(0, 1 - y_i w.x_i)^2 by coordinate descent on the dual (Hsieh and
others, 2008), with a bias that is the weight of a constant feature 1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import (
    LANES,
    at_least,
    bit_count,
    load,
    lowest_bit,
    maximum,
    prefetch,
    signs,
    splat,
    store,
    zeroed_lanes,
)
from tagwright.kernels.local_rows import LocalRows
from tagwright.kernels.sparse import Csr, Indices, span

MAX_FEATURES = 2**32 // LANES
CACHED_ROWS = 1 << 14
"""A table with no more rows (2 MB) stays in a core's cache, and fetching from it ahead only costs time."""
_ALL_LANES = 2**LANES - 1
_LARGEST_STEP = np.iinfo(np.int16).max


class Block(NamedTuple):
    """Up to 32 pruned classifiers. A weight is `steps[i] * scale`."""

    keys: Indices
    """feature * 32 + lane, rising."""
    steps: NDArray[np.int16]
    scale: float
    bias: Floats


def fit_block(
    local: LocalRows, positives: Indices, lanes: int, order: Ids, cost: float, prune: float
) -> Block:
    """Fit `lanes` classifiers; bit j of `positives[row]` says whether the row is positive for the j-th.

    Rows are visited in `order`, all passes end to end. Weights smaller in size than `prune` are dropped.
    """
    # One table holds the shared features' weights, then the rows' signed duals, then the bias.
    table = zeroed_lanes(local.shared.width + len(positives) + 1)
    _descend(local, positives, lanes, order, np.float32(0.5 / cost), table)
    keys, steps, scale = _prune(local, table, np.float32(max(prune, 1e-9)))
    return Block(keys, steps, float(scale), table[-1].copy())


@inline
def dot(rows: Csr, row: Any, table: Floats) -> Any:
    """The products of a sparse row with each of the table's 32 columns."""
    total = splat(0)
    for entry in span(rows.indptr, row):
        total = total + splat(rows.values[entry]) * load(table, rows.indices[entry])
    return total


@inline
def dot_before(rows: Csr, row: Any, following: Any, table: Floats) -> Any:
    """As `dot`. Meanwhile it fetches the parts of a large table that row `following` will need."""
    total, ahead, last = splat(0), rows.indptr[following], rows.indptr[following + 1] - 1
    if rows.width <= CACHED_ROWS or ahead > last:
        return dot(rows, row, table)
    for entry in span(rows.indptr, row):
        _fetch_row(table, rows.indices[np.uint64(min(ahead, last))])
        ahead += 1
        total = total + splat(rows.values[entry]) * load(table, rows.indices[entry])
    return total


@inline
def _fetch_row(table: Floats, row: Any) -> None:
    prefetch(table, np.int64(row) * LANES)
    prefetch(table, np.int64(row) * LANES + LANES // 2)


@kernel
def _descend(local: LocalRows, positives: Indices, lanes: int, order: Ids, ridge: Any, table: Floats) -> None:
    rows, bias = local.shared, splat(0)
    zero, one = splat(0), splat(1)
    in_use = maximum(signs(2**lanes - 1), zero)
    for turn, row in enumerate(order):
        # Each step of a row's chain of addresses is fetched a turn before the next one needs it.
        following, then = order[min(turn + 1, len(order) - 1)], order[min(turn + 2, len(order) - 1)]
        prefetch(rows.indptr, order[min(turn + 4, len(order) - 1)])
        _fetch_row(table, rows.width + then)
        for entry in range(rows.indptr[then], rows.indptr[then + 1] + 15, 16):
            prefetch(rows.indices, entry)
            prefetch(rows.values, entry)
        if rows.width > CACHED_ROWS:
            prefetch(positives, then)
            prefetch(local.squares, then)
            prefetch(local.lone_squares, then)

        sign, dual = signs(positives[row]), load(table, rows.width + row)
        # A lone feature's weight is its value times this row's dual, so it needs no row in the table.
        margin = (
            dot_before(rows, row, following, table) + bias + dual * splat(local.lone_squares[row] + ridge)
        )
        step = (one - sign * margin) * splat(1 / (local.squares[row] + 1 + ridge))
        updated = sign * maximum(sign * dual + step, zero) * in_use
        change = updated - dual
        if at_least(zero, change * change) == _ALL_LANES:
            continue
        store(table, rows.width + row, updated)
        bias = bias + change
        for entry in span(rows.indptr, row):
            feature = rows.indices[entry]
            store(table, feature, load(table, feature) + splat(rows.values[entry]) * change)
    store(table, len(table) - 1, bias)


@kernel
def _prune(local: LocalRows, table: Floats, smallest: Any) -> tuple[Indices, Any, Any]:
    shared = local.shared.width
    kept = np.empty(len(local.features), np.uint32)
    row = np.empty((1, LANES), np.float32)
    count, largest = 0, splat(smallest)
    for place, slot in enumerate(local.slots):
        weights = _weights(local, table, shared, slot)
        size = maximum(weights, splat(0) - weights)
        kept[place] = at_least(size, splat(smallest))
        count += bit_count(kept[place])
        largest = maximum(largest, size)
    store(row, 0, largest)
    scale = np.float32(row.max() / _LARGEST_STEP)

    keys, steps = np.empty(count, np.uint32), np.empty(count, np.int16)
    at = 0
    for place, slot in enumerate(local.slots):
        bits = np.int64(kept[place])
        if bits:
            store(row, 0, _weights(local, table, shared, slot) * splat(1 / scale))
        while bits:
            lane = lowest_bit(bits)
            bits &= bits - 1
            keys[at], steps[at] = local.features[place] * LANES + lane, np.rint(row[0, lane])
            at += 1
    return keys, steps, scale


@inline
def _weights(local: LocalRows, table: Floats, shared: int, slot: Any) -> Any:
    lone = slot >= shared
    source = shared + local.lone_rows[slot] if lone else np.int64(slot)
    return load(table, source) * splat(local.lone_values[slot] if lone else np.float32(1))
