"""Dense vectors quantised to 8 bits, and exact search among them.

Their dot products are whole numbers, so no bit of a result depends on the order of a sum.
"""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Stored
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import CACHE_LINE, prefetch
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Pairs, TopK, push, sort_top_k

Int8s = NDArray[np.int8]

MIN_QUERIES_FOR_BLAS = 8
_ROWS_AT_ONCE = 2048
_ROWS_AHEAD = 12
_TINY = np.finfo(np.float32).tiny


class QuantisedVectors(NamedTuple):
    """A matrix with a byte for each number. Row `r` stands for `codes[r] * scales[r]`.

    Attributes:
        codes: (n_rows, n_dims) int8.
        scales: (n_rows,) float32, which is 0 for a row of zeros.
    """

    codes: Annotated[Int8s, Stored("steps")]
    scales: Annotated[Floats, Stored("scales")]

    @classmethod
    def from_floats(cls, rows: Floats, normalise: bool = False) -> Self:
        """Quantise an (n_rows, n_dims) matrix, so that each row's largest absolute value becomes 127.

        With `normalise`, the rows are also scaled to unit length.
        """
        codes, scales = np.empty(rows.shape, np.int8), np.empty(len(rows), np.float32)
        _quantise(np.ascontiguousarray(rows, np.float32), normalise, codes, scales)
        return cls(codes, scales)

    def to_floats(self, rows: Any = slice(None)) -> Floats:
        """Return the given rows, by default all, as float32."""
        floats: Floats = self.codes[rows] * self.scales[rows][..., None]
        return floats

    def weighted_sums(self, weights: Csr) -> Floats:
        """Return weighted sums of the rows: (n_sums, n_dims) float32, for (n_sums, n_rows) `weights`."""
        sums = np.zeros((weights.height, self.codes.shape[1]), np.float32)
        _sum_rows(weights, self, sums)
        return sums

    def dot_pairs(self, queries: "QuantisedVectors", pairs: Pairs) -> Floats:
        """Return the (n_pairs,) float32 dot products of the given (query, row) pairs."""
        products = np.empty(len(pairs.rows), np.float32)
        _dot_pairs(queries, self, pairs.rows, pairs.columns, products)
        return products

    def dot_all(self, queries: "QuantisedVectors") -> Floats:
        """Return the (n_queries, n_rows) float32 dot products of every query with every row."""
        return _multiply_codes(queries.codes, self.codes) * queries.scales[:, None] * self.scales

    def nearest(self, queries: "QuantisedVectors", k: int) -> TopK:
        """Return the `k` rows with the highest dot products with each query, best first, by brute force.

        A query of zeros finds nothing, and a row of zeros is never found.
        """
        top = TopK.empty(len(queries.codes), k)
        for first in range(0, len(self.codes), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            products = _multiply_codes(queries.codes, self.codes[rows])
            _push_products(products, queries.scales, self.scales[rows], first, top)
        sort_top_k(top)
        return top


def _multiply_codes(queries: Int8s, rows: Int8s) -> Floats:
    if len(queries) >= MIN_QUERIES_FOR_BLAS:
        return queries.astype(np.float32) @ rows.astype(np.float32).T  # Whole numbers below 2^24 are exact.
    products = np.empty((len(queries), len(rows)), np.float32)
    _dot_all(queries, rows, products)
    return products


@inline
def dot_codes(left: Int8s, left_row: Any, right: Int8s, right_row: Any) -> Any:
    """Return the unscaled dot product of a row of `left` and a row of `right`."""
    total = np.int32(0)
    for dim in range(np.uint64(left.shape[1])):
        # The sum is narrowed again, or Numba would add in 64 bits, at a fraction of the speed.
        total = np.int32(total + np.int32(left[left_row, dim]) * np.int32(right[right_row, dim]))
    return np.float32(total)


@inline
def _prefetch_vector(vectors: QuantisedVectors, row: Any) -> None:
    n_dims = vectors.codes.shape[1]
    for dim in range(0, n_dims + CACHE_LINE - 1, CACHE_LINE):
        prefetch(vectors.codes, np.int64(row) * n_dims + dim)
    prefetch(vectors.scales, row)


@kernel
def _quantise(rows: Floats, normalise: bool, codes: Int8s, scales: Floats) -> None:
    """Fill `codes` and `scales`."""
    for row in range(len(rows)):
        largest = square = np.float32(0)
        for dim in range(rows.shape[1]):
            largest, square = max(largest, abs(rows[row, dim])), square + rows[row, dim] * rows[row, dim]
        scale = largest / np.float32(127)
        for dim in range(rows.shape[1]):
            codes[row, dim] = np.rint(rows[row, dim] / max(scale, _TINY))
        scales[row] = scale / max(np.sqrt(square), _TINY) if normalise else scale


@kernel
def _dot_pairs(
    queries: QuantisedVectors, vectors: QuantisedVectors, query_ids: Ids, row_ids: Ids, out: Floats
) -> None:
    """Write the scaled dot product of each pair to `out`."""
    for pair in range(len(query_ids)):
        _prefetch_vector(vectors, row_ids[min(pair + _ROWS_AHEAD, len(row_ids) - 1)])
        query, row = np.uint64(query_ids[pair]), np.uint64(row_ids[pair])
        product = dot_codes(queries.codes, query, vectors.codes, row)
        out[pair] = product * queries.scales[query] * vectors.scales[row]


@kernel
def _dot_all(queries: Int8s, rows: Int8s, out: Floats) -> None:
    """Write the unscaled dot products to `out`, (n_queries, n_rows)."""
    for row in range(np.uint64(len(rows))):
        for query in range(np.uint64(len(queries))):
            out[query, row] = dot_codes(queries, query, rows, row)


@kernel
def _push_products(products: Floats, query_scales: Floats, row_scales: Floats, first: int, top: TopK) -> None:
    """Scale the products of codes, and push them to `top`. Their column 0 is row `first`."""
    for query in range(len(products)):
        scale, threshold = query_scales[query], top.scores[query, 0]
        for row in range(np.uint64(len(row_scales) if scale else 0)):
            product = products[query, row] * scale * row_scales[row]
            if product >= threshold and row_scales[row]:
                push(top, query, first + np.int64(row), product)
                threshold = top.scores[query, 0]


@kernel
def _sum_rows(weights: Csr, vectors: QuantisedVectors, out: Floats) -> None:
    """Add `weights @ vectors` to `out`."""
    for row in range(len(out)):
        for entry in span(weights.indptr, row):
            later: Any = min(np.int64(entry) + _ROWS_AHEAD, len(weights.indices) - 1)
            _prefetch_vector(vectors, weights.indices[later])
            vector = weights.indices[entry]
            weight = weights.values[entry] * vectors.scales[vector]
            for dim in range(np.uint64(out.shape[1])):
                out[row, dim] += weight * np.float32(vectors.codes[vector, dim])
