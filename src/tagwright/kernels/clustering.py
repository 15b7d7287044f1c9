"""Spherical k-means on sparse rows of unit length, with 32 clusters to a SIMD vector.

A row joins the cluster whose summed vector it lengthens most. Its own cluster is judged without it:
otherwise a sparse row resembles itself so much more than any other that it never moves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import (
    CACHE_LINE,
    LANES,
    count_blocks,
    load,
    prefetch_row,
    sparse_dot,
    splat,
    square_root,
    store,
    zero_table,
)
from tagwright.kernels.local_rows import LocalRows
from tagwright.kernels.shards import RowReader
from tagwright.kernels.sparse import Csr, span

_MAX_ROUNDS = 12
_CONVERGED_SHARE = 0.02
"""The rounds stop once no more than this share of the rows moves."""
_N_MINI_BATCHES, _MINI_BATCH_ROUNDS = 32, 3
_MIN_ROWS_PER_CHUNK = 1024
_CACHED_ROWS = 1 << 14
"""A table with no more rows (2 MB) stays in a core's cache, and prefetching from it only costs time."""
_LANES_PER_LINE = CACHE_LINE // 4

ChunkRunner = Callable[[Callable[[range], None], int, int], object]
"""Given `(function, n, min_size)`, it calls the function on chunks that cover `range(n)`, on any threads."""


def run_serially(function: Callable[[range], None], n: int, min_size: int) -> None:
    """Run all the work as one chunk. This is the simplest `ChunkRunner`."""
    function(range(n))


def spherical_kmeans(
    rows: RowReader,
    k: int,
    balanced: bool,
    random: np.random.Generator,
    run_chunks: ChunkRunner = run_serially,
    mini_batch: bool = False,
) -> Ids:
    """Cluster rows by cosine.

    Args:
        rows: The rows. Only with `mini_batch` are more than a shard of them never held at once.
        k: The number of clusters.
        balanced: Whether the clusters' sizes must differ by one at most.
        random: Draws the first assignment.
        run_chunks: Shares the work among threads, which makes no difference to the result.
        mini_batch: Whether to update the clusters after each mini-batch, which needs far fewer rounds. Each
            mini-batch is balanced by itself, so the rows must be many and in a random order.

    Returns:
        (n_rows,) int32, each row's cluster.
    """
    n_rows, n_blocks = rows.height, count_blocks(k)
    batch_size = -(-n_rows // (max(_N_MINI_BATCHES, rows.n_shards) * k)) * k if mini_batch else n_rows
    sums = zero_table(n_blocks * rows.width).reshape(n_blocks, rows.width, LANES)
    squared_norms = np.zeros((n_blocks, LANES), np.float64)
    gains, regrets = zero_table(batch_size * n_blocks), np.empty(batch_size, np.float32)
    gains_by_row = gains.reshape(batch_size, -1)

    def assign(local: LocalRows, current: Ids, chosen: Ids) -> None:
        def score(chunk: range) -> None:
            _compute_gains(
                local, chunk.start, chunk.stop, current, sums, squared_norms.astype(np.float32), gains
            )
            _choose_clusters(gains_by_row, chunk.start, chunk.stop, k, chosen, regrets)

        run_chunks(score, len(chosen), _MIN_ROWS_PER_CHUNK)
        if balanced:
            _balance(gains_by_row, np.argsort(-regrets[: len(chosen)], kind="stable"), k, chosen)

    def update(local: LocalRows, current: Ids, chosen: Ids) -> int:
        # A cluster's sum is one thread's work, so no bit depends on the threads, and no cache line is shared.
        def move(lines: range) -> None:
            low, high = lines.start * _LANES_PER_LINE, lines.stop * _LANES_PER_LINE
            _move_rows(local, 0, len(chosen), low, high, current, chosen, sums, squared_norms)

        run_chunks(move, -(-k // _LANES_PER_LINE), 1)
        n_moved = np.count_nonzero(current != chosen)
        current[:] = chosen
        return int(n_moved)

    current, chosen = np.full(n_rows, -1, np.int32), (random.permutation(n_rows) % k).astype(np.int32)
    if not mini_batch:
        batch = rows.read(range(n_rows)), current, chosen
        for _ in range(_MAX_ROUNDS):
            if update(*batch) <= _CONVERGED_SHARE * n_rows:
                break
            assign(*batch)
        return chosen
    # The clusters start from the first mini-batch, and the other rows join them where they fit.
    for turn, start in enumerate(list(range(0, n_rows, batch_size)) * _MINI_BATCH_ROUNDS):
        stop = min(start + batch_size, n_rows)
        batch = rows.read(range(start, stop)), current[start:stop], chosen[start:stop]
        if turn:
            assign(*batch)
        update(*batch)
        del batch  # Otherwise it would be held beside the next.
    return chosen


@inline
def _prefetching_dot(matrix: Csr, row: Any, next_row: Any, table: Floats) -> Any:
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
def _compute_gains(
    local: LocalRows, start: int, stop: int, current: Ids, sums: Floats, squared_norms: Floats, gains: Floats
) -> None:
    """Write to `gains`, (n_rows * n_blocks, 32), how much each row lengthens each cluster's sum."""
    n_blocks = len(sums)
    scratch = np.empty((1, LANES), np.float32)
    for block in range(n_blocks):
        table, squares = sums[block], load(squared_norms, block)
        norms = square_root(squares)
        for row in range(start, stop):
            products = _prefetching_dot(local.shared, row, min(row + 1, stop - 1), table)
            with_row = squares + products + products + splat(local.squared_norms[row] + 1e-4)
            store(gains, row * n_blocks + block, square_root(with_row) - norms)
            if current[row] // LANES == block:
                lane = current[row] % LANES
                store(scratch, 0, products)
                own, square = scratch[0, lane] + local.singleton_norms[row], squared_norms[block, lane]
                without_row = max(square - 2 * own + local.squared_norms[row], 0)
                gains[row * n_blocks + block, lane] = np.sqrt(square) - np.sqrt(without_row)


@kernel
def _choose_clusters(gains: Floats, start: int, stop: int, k: int, chosen: Ids, regrets: Floats) -> None:
    """Write each row's best cluster to `chosen`, and what it would lose in its second best to `regrets`."""
    for row in range(start, stop):
        best, first, second = 0, np.float32(-2), np.float32(-2)
        for cluster in range(k):
            gain = gains[row, cluster]
            best = cluster if gain > first else best
            second = max(second, min(first, gain))
            first = max(first, gain)
        chosen[row], regrets[row] = best, first - second


@kernel
def _balance(gains: Floats, order: Offsets, k: int, chosen: Ids) -> None:
    """Change `chosen` so that each row, in `order`, has its best cluster that is not yet full."""
    sizes = np.zeros(k, np.int64)
    base_size, n_larger = divmod(len(order), k)
    for row in order:
        capacity = base_size + (n_larger > 0)
        best = chosen[row]
        if sizes[best] >= capacity:
            best = -1
            for cluster in range(k):
                if sizes[cluster] < capacity and (best < 0 or gains[row, cluster] > gains[row, best]):
                    best = cluster
        chosen[row] = best
        sizes[best] += 1
        n_larger -= sizes[best] > base_size


@kernel
def _move_rows(
    local: LocalRows,
    start: int,
    stop: int,
    low: int,
    high: int,
    current: Ids,
    chosen: Ids,
    sums: Floats,
    squared_norms: Any,
) -> None:
    """Update `sums` and `squared_norms` of the clusters from `low` up to `high`, for the rows that move."""
    rows = local.shared
    for row in range(start, stop):
        if current[row] == chosen[row]:
            continue
        for cluster, sign in ((current[row], np.float32(-1)), (chosen[row], np.float32(1))):
            if not low <= cluster < high:
                continue
            block, lane = np.uint32(cluster // LANES), np.uint32(cluster % LANES)
            growth = sign * local.singleton_norms[row]
            for entry in span(rows.indptr, row):
                before, step = sums[block, rows.indices[entry], lane], sign * rows.values[entry]
                sums[block, rows.indices[entry], lane] = before + step
                growth += step * (before + before + step)
            squared_norms[block, lane] = max(squared_norms[block, lane] + growth, 0)
