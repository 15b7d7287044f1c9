"""Spherical k-means on sparse unit rows, 32 clusters to a vector.

A row is drawn to the cluster whose summed vector it lengthens most. Its own cluster is judged without it:
otherwise a sparse row resembles itself so much more than any other that it never moves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import (
    CACHE_LINE,
    LANES,
    blocks_for,
    load,
    splat,
    square_root,
    store,
    zeroed_lanes,
)
from tagwright.kernels.local_rows import LocalRows
from tagwright.kernels.solver import dot_before
from tagwright.kernels.sparse import span

ROUNDS = 12
_SETTLED_SHARE = 0.02
_SLICES, _SLICED_ROUNDS = 32, 3

_ROWS_PER_CHUNK = 1024
_LANES_PER_LINE = CACHE_LINE // 4

ForChunks = Callable[[Callable[[range], None], int, int], object]
"""Calls a function on runs that together make `range(count)`, on any threads. The last number is the fewest
that are worth a run."""


def in_one_chunk(run: Callable[[range], None], count: int, fewest: int) -> None:
    run(range(count))


def cluster(
    local: LocalRows,
    k: int,
    balanced: bool,
    random: np.random.Generator,
    for_chunks: ForChunks,
    sliced: bool = False,
) -> Ids:
    """A cluster below `k` for each row. Balanced clusters differ in size by one at most.

    If `sliced`, the clusters are updated after each slice of the rows, and so need far fewer rounds. Each
    slice is balanced by itself, so the rows must be many and in a random order.
    """
    rows, blocks = local.shared.height, blocks_for(k)
    sums = zeroed_lanes(blocks * local.shared.width).reshape(blocks, local.shared.width, LANES)
    squares = np.zeros((blocks, LANES), np.float64)
    gains = zeroed_lanes(rows * blocks)
    regret = np.empty(rows, np.float32)
    current, wanted = np.full(rows, -1, np.int32), (random.permutation(rows) % k).astype(np.int32)

    def choose(start: int, stop: int) -> None:
        def score(chunk: range) -> None:
            first, last = start + chunk.start, start + chunk.stop
            _score(local, first, last, current, sums, squares.astype(np.float32), gains)
            _find_wishes(gains.reshape(rows, -1), first, last, k, wanted, regret)

        for_chunks(score, stop - start, _ROWS_PER_CHUNK)
        if balanced:
            order = start + np.argsort(-regret[start:stop], kind="stable")
            _share_out(gains.reshape(rows, -1), order, k, wanted)

    def move(start: int, stop: int) -> int:
        # A cluster's sum is one thread's work, so no bit depends on the threads, and no cache line is shared.
        def update(lines: range) -> None:
            low, high = lines.start * _LANES_PER_LINE, lines.stop * _LANES_PER_LINE
            _move(local, start, stop, low, high, current, wanted, sums, squares)

        for_chunks(update, -(-k // _LANES_PER_LINE), 1)
        moved = np.count_nonzero(current[start:stop] != wanted[start:stop])
        current[start:stop] = wanted[start:stop]
        return int(moved)

    if not sliced:
        for _ in range(ROUNDS):
            if move(0, rows) <= _SETTLED_SHARE * rows:
                break
            choose(0, rows)
        return wanted
    # The clusters start from one slice, and the others join them where they fit.
    size = -(-rows // (_SLICES * k)) * k
    for turn, start in enumerate(list(range(0, rows, size)) * _SLICED_ROUNDS):
        stop = min(start + size, rows)
        if turn:
            choose(start, stop)
        move(start, stop)
    return wanted


@kernel
def _move(
    local: LocalRows,
    start: int,
    stop: int,
    low: int,
    high: int,
    current: Ids,
    wanted: Ids,
    sums: Floats,
    squares: Any,
) -> None:
    """Bring the sums and squared lengths of the clusters from `low` to below `high` in line with `wanted`."""
    rows = local.shared
    for row in range(start, stop):
        if current[row] == wanted[row]:
            continue
        for target, sign in ((current[row], np.float32(-1)), (wanted[row], np.float32(1))):
            if not low <= target < high:
                continue
            block, lane = np.uint32(target // LANES), np.uint32(target % LANES)
            growth = sign * local.lone_squares[row]
            for entry in span(rows.indptr, row):
                before, step = sums[block, rows.indices[entry], lane], sign * rows.values[entry]
                sums[block, rows.indices[entry], lane] = before + step
                growth += step * (before + before + step)
            squares[block, lane] = max(squares[block, lane] + growth, 0)


@kernel
def _score(
    local: LocalRows, start: int, stop: int, current: Ids, sums: Floats, squares: Floats, gains: Floats
) -> None:
    blocks = len(sums)
    products = np.empty((1, LANES), np.float32)
    for block in range(blocks):
        table, square = sums[block], load(squares, block)
        length = square_root(square)
        for row in range(start, stop):
            product = dot_before(local.shared, row, min(row + 1, stop - 1), table)
            grown = square + product + product + splat(local.squares[row] + 1e-4)
            store(gains, row * blocks + block, square_root(grown) - length)
            if current[row] // LANES == block:
                lane = current[row] % LANES
                store(products, 0, product)
                own = products[0, lane] + local.lone_squares[row]
                without = max(squares[block, lane] - 2 * own + local.squares[row], 0)
                gains[row * blocks + block, lane] = np.sqrt(squares[block, lane]) - np.sqrt(without)


@kernel
def _find_wishes(gains: Floats, start: int, stop: int, k: int, wish: Ids, regret: Floats) -> None:
    """Each row's best cluster, and what it would lose in its second best."""
    for row in range(start, stop):
        best, first, second = 0, np.float32(-2), np.float32(-2)
        for target in range(k):
            gain = gains[row, target]
            best = target if gain > first else best
            second = max(second, min(first, gain))
            first = max(first, gain)
        wish[row], regret[row] = best, first - second


@kernel
def _share_out(gains: Floats, order: Offsets, k: int, wanted: Ids) -> None:
    """In `order`, give each row its best cluster that still has room."""
    sizes = np.zeros(k, np.int64)
    even, odd_ones = divmod(len(order), k)
    for row in order:
        room = even + (odd_ones > 0)
        best = wanted[row]
        if sizes[best] >= room:
            best = -1
            for target in range(k):
                if sizes[target] < room and (best < 0 or gains[row, target] > gains[row, best]):
                    best = target
        wanted[row] = best
        sizes[best] += 1
        odd_ones -= sizes[best] > even
