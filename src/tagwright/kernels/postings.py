"""An inverted index whose search costs the same however many rows it holds.

Each feature lists its rows by falling weight, and a search reads only the start of each list.
"""

from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import prefetch
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.top_k import Best, offer, sort_best


def invert(rows: Csr) -> Csr:
    """(features, rows), for values of size 1 at most. Unlike other matrices, it is ordered by value."""
    index = rows.transpose()
    for run in index.runs():
        # Sixteen bits order the weights well enough, and NumPy sorts them in linear time.
        order = np.argsort(~(np.abs(run.values) * 65_000).astype(np.uint16), kind="stable")
        _reorder_rows(run, run.row_of_entries(), order)
    return index


def nearest(index: Csr, queries: Csr, budget: int, k: int) -> Best:
    """The `k` rows with the highest positive dot products, over the postings that are read.

    A feature of value `v` has `budget * v * v` of them read, so a unit query costs `budget` at most.
    """
    best = Best.empty(queries.height, k)
    _search(index, queries, budget, np.zeros(index.width, np.float32), best)
    sort_best(best)
    return best


@kernel
def _reorder_rows(matrix: Csr, row_of: Ids, order: Offsets) -> None:
    indices, values, next_free = matrix.indices.copy(), matrix.values.copy(), matrix.indptr.copy()
    for entry in order:
        place = next_free[row_of[entry]]
        matrix.indices[place], matrix.values[place] = indices[entry], values[entry]
        next_free[row_of[entry]] += 1


@kernel
def _search(index: Csr, queries: Any, budget: int, sums: Floats, best: Best) -> None:
    touched: Indices = np.empty(index.width + 1, np.uint32)
    for query in range(len(queries.indptr) - 1):
        count: Any = np.uint64(0)
        for entry in span(queries.indptr, query):
            ahead = index.indptr[queries.indices[min(np.int64(entry) + 4, len(queries.indices) - 1)]]
            prefetch(index.indices, ahead)
            prefetch(index.values, ahead)
            feature, value = queries.indices[entry], queries.values[entry]
            start = index.indptr[feature]
            stop = start + np.int64(min(budget * value * value, index.indptr[feature + 1] - start))
            for posting in range(np.uint64(start), np.uint64(stop)):
                row = index.indices[posting]
                before = sums[row]
                after = before + value * index.values[posting]
                touched[count] = row
                count += np.uint64(before == 0)
                # Zero means untouched, so a sum that cancels out must not look like it.
                sums[row] = after if after != 0 else np.float32(-1e-30)
        for place in range(count):
            row = touched[place]
            if sums[row] >= max(best.scores[query, 0], np.float32(1e-9)):
                offer(best, query, row, sums[row])
            sums[row] = 0
