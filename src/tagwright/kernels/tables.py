"""Dense scores for a few rows. Sums run in one order, so a row has the same bits in any batch."""

import numpy as np

from tagwright.arrays import Floats, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best

_COLUMNS_AT_ONCE = 512
"""So that the part of the right-hand matrix in use stays in the cache."""


def dense_product(left: Floats, right: Floats) -> Floats:
    table = np.zeros((len(left), right.shape[1]), np.float32)
    _add_dense(np.ascontiguousarray(left), right, table)
    return table


def sparse_product(left: Csr, right: Csr) -> Floats:
    table = np.zeros((left.height, right.width), np.float32)
    _add_sparse(left, right, table)
    return table


def log_counts(counts: Offsets) -> Floats:
    """Logits that give a count of 0 no chance, unless all are 0."""
    logs: Floats = np.log(counts, where=counts > 0, out=np.full(len(counts), -1e30)).astype(np.float32)
    return logs


def softmax(logits: Floats) -> Floats:
    chances: Floats = np.exp(logits - logits.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    return chances


def best_columns(table: Floats, k: int) -> Best:
    """Each row's `k` highest positive cells, best first."""
    best = Best.empty(len(table), k)
    _offer_cells(table, best)
    sort_best(best)
    return best


@kernel
def _add_dense(left: Floats, right: Floats, table: Floats) -> None:
    for start in range(0, right.shape[1], _COLUMNS_AT_ONCE):
        stop = min(start + _COLUMNS_AT_ONCE, right.shape[1])
        for row in range(len(left)):
            for inner in range(len(right)):
                factor = left[row, inner]
                for column in range(np.uint64(start), np.uint64(stop)):
                    table[row, column] += factor * right[inner, column]


@kernel
def _add_sparse(left: Csr, right: Csr, table: Floats) -> None:
    for row in range(len(table)):
        for inner in span(left.indptr, row):
            factor = left.values[inner]
            for entry in span(right.indptr, left.indices[inner]):
                table[row, right.indices[entry]] += factor * right.values[entry]


@kernel
def _offer_cells(table: Floats, best: Best) -> None:
    for row in range(len(table)):
        least = np.float32(0)
        for column in range(table.shape[1]):
            if table[row, column] > least:
                offer(best, row, column, table[row, column])
                least = max(best.scores[row, 0], np.float32(0))
