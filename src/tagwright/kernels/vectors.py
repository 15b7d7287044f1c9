"""Vectors of 8-bit steps. Their products are whole numbers, so no bit depends on the order of a sum."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Stored
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.pairs import Pairs
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best

Steps = NDArray[np.int8]

QUERIES_FOR_BLAS = 8
_ROWS_AT_ONCE = 2048


class Vectors(NamedTuple):
    """Row `r` stands for `steps[r] * scales[r]`."""

    steps: Annotated[Steps, Stored("steps")]
    scales: Annotated[Floats, Stored("scales")]

    @classmethod
    def of(cls, rows: Floats) -> Self:
        scales = (np.maximum(rows.max(1), -rows.min(1)) / 127).astype(np.float32)
        return cls(
            np.rint(rows / np.where(scales > 0, scales, 1)[:, None]).astype(np.int8, order="C"), scales
        )

    def floats(self, rows: Any = slice(None)) -> Floats:
        floats: Floats = self.steps[rows] * self.scales[rows][..., None]
        return floats

    def sums(self, weights: Csr) -> Floats:
        """`weights` times these rows."""
        sums = np.zeros((weights.height, self.steps.shape[1]), np.float32)
        _add_rows(weights, self, sums)
        return sums

    def products(self, queries: "Vectors", pairs: Pairs) -> Floats:
        """For each pair of a query and one of these rows."""
        products = np.empty(len(pairs.rows), np.float32)
        _multiply_pairs(queries, self, pairs.rows, pairs.columns, products)
        return products

    def table(self, queries: "Vectors") -> Floats:
        """(queries, these rows): every product."""
        return _totals(queries.steps, self.steps) * queries.scales[:, None] * self.scales

    def nearest(self, queries: "Vectors", k: int) -> Best:
        """The rows with the highest products, by trying them all. Zero vectors neither find nor are found."""
        best = Best.empty(len(queries.steps), k)
        for first in range(0, len(self.steps), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            _offer_all(
                _totals(queries.steps, self.steps[some]), queries.scales, self.scales[some], first, best
            )
        sort_best(best)
        return best


def unit(rows: Any) -> Floats:
    """At length 1, but for rows of zeros."""
    lengths = np.sqrt(np.square(rows).sum(-1, keepdims=True))
    scaled: Floats = (rows / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)
    return scaled


def _totals(queries: Steps, rows: Steps) -> Floats:
    if len(queries) >= QUERIES_FOR_BLAS:
        return queries.astype(np.float32) @ rows.astype(np.float32).T  # Whole numbers below 2^24 are exact.
    totals = np.empty((len(queries), len(rows)), np.float32)
    _multiply_all(queries, rows, totals)
    return totals


@inline
def _total(left: Steps, at: Any, right: Steps, other: Any) -> Any:
    total = np.int32(0)
    for place in range(np.uint64(left.shape[1])):
        # Narrowed again, or Numba would add in 64 bits, at a fraction of the speed.
        total = np.int32(total + np.int32(left[at, place]) * np.int32(right[other, place]))
    return np.float32(total)


@kernel
def _multiply_pairs(queries: Vectors, table: Vectors, rows: Ids, columns: Ids, products: Floats) -> None:
    for pair in range(len(rows)):
        query, row = np.uint64(rows[pair]), np.uint64(columns[pair])
        products[pair] = (
            _total(queries.steps, query, table.steps, row) * queries.scales[query] * table.scales[row]
        )


@kernel
def _multiply_all(queries: Steps, rows: Steps, totals: Floats) -> None:
    for row in range(np.uint64(len(rows))):
        for query in range(np.uint64(len(queries))):
            totals[query, row] = _total(queries, query, rows, row)


@kernel
def _offer_all(totals: Floats, query_scales: Floats, row_scales: Floats, first: int, best: Best) -> None:
    for query in range(len(totals)):
        scale, least = query_scales[query], best.scores[query, 0]
        for row in range(np.uint64(len(row_scales) if scale else 0)):
            product = totals[query, row] * scale * row_scales[row]
            if product >= least and row_scales[row]:
                offer(best, query, first + np.int64(row), product)
                least = best.scores[query, 0]


@kernel
def _add_rows(weights: Csr, table: Vectors, sums: Floats) -> None:
    for row in range(len(sums)):
        for entry in span(weights.indptr, row):
            column = weights.indices[entry]
            weight = weights.values[entry] * table.scales[column]
            for place in range(np.uint64(sums.shape[1])):
                sums[row, place] += weight * np.float32(table.steps[column, place])
