"""Rows cut down to their few heaviest terms, and the nearest of some thousands of them, by reading all.

With no index, adding a row costs nothing. A sketch is a row of `Best`: buckets of hashed terms, and weights.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import span
from tagwright.kernels.terms import Terms
from tagwright.kernels.top_k import Best, offer, sort_best

TERMS = 48
_BUCKETS = 1 << 16


class Sketches(NamedTuple):
    """Two (rows, TERMS) arrays. A row's weights have unit length, or are all zero."""

    buckets: Any
    weights: Floats


def sketch(terms: Terms, idf: Floats) -> Sketches:
    """`idf` has a weight for each occurrence."""
    best = Best.empty(len(terms.indptr) - 1, TERMS)
    _heaviest(terms.indptr, terms.hashes, idf, best)
    weights = np.maximum(best.scores, 0)
    weights /= np.sqrt((weights * weights).sum(1, keepdims=True) + np.float32(1e-20))
    return Sketches(best.ids.astype(np.uint16), weights)


def nearest_sketches(rows: Sketches, queries: Sketches, k: int) -> Best:
    """The `k` rows with the highest positive cosines."""
    best = Best.empty(len(queries.weights), k)
    _scan(rows.buckets, rows.weights, queries.buckets, queries.weights, best)
    sort_best(best)
    return best


@kernel
def _heaviest(indptr: Offsets, hashes: Hashes, idf: Floats, best: Best) -> None:
    counts, mask = np.zeros(_BUCKETS, np.uint16), np.uint64(_BUCKETS - 1)
    for row in range(len(indptr) - 1):
        for entry in span(indptr, row):
            counts[hashes[entry] & mask] += 1
        for entry in span(indptr, row):
            bucket = hashes[entry] & mask
            if counts[bucket]:
                offer(best, row, np.int32(bucket), np.float32(idf[entry] * (1 + np.log(counts[bucket]))))
                counts[bucket] = 0


@kernel
def _scan(buckets: Any, weights: Floats, asked: Any, asked_weights: Floats, best: Best) -> None:
    table = np.zeros(_BUCKETS, np.float32)
    for query in range(len(asked)):
        for place in range(TERMS):
            table[asked[query, place]] += asked_weights[query, place]
        for row in range(len(buckets)):
            # Two sums, so that each addition need not wait for the one before.
            even, odd = np.float32(0), np.float32(0)
            for place in range(0, TERMS, 2):
                even += table[buckets[row, place]] * weights[row, place]
                odd += table[buckets[row, place + 1]] * weights[row, place + 1]
            if even + odd > max(best.scores[query, 0], np.float32(0)):
                offer(best, query, row, even + odd)
        for place in range(TERMS):
            table[asked[query, place]] = 0
