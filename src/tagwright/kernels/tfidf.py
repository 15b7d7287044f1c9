"""Turns hashed terms into TF-IDF vectors: full sparse rows, or fixed-size sketches of the heaviest terms."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Hashes, Offsets, Stored
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Csr, Indices, rescale, span
from tagwright.kernels.text import Terms
from tagwright.kernels.top_k import TopK, push, sort_top_k

ABSENT = np.uint32(0xFFFFFFFF)
"""The id of a term that is not in a table."""

_SKETCH_SIZE = 48
_N_BUCKETS = 1 << 16

Buckets = NDArray[np.uint16]


class TermTable(NamedTuple):
    """A hash table from a term's hash to its id. It is two plain arrays, so it works from a mapped file.

    Attributes:
        hashes: (n_terms,) uint64, distinct. A term's id is its position here.
        slots: uint32 ids or `ABSENT`, placed by linear probing. It is a power of two long, and never full.
    """

    hashes: Annotated[Hashes, Stored("hashes")]
    slots: Annotated[Indices, Stored("slots")]

    def find(self, hashes: Hashes) -> Indices:
        """Return the id of each hash, or `ABSENT`."""
        term_ids = np.empty(len(hashes), np.uint32)
        _find_all(self.hashes, self.slots, hashes, term_ids)
        return term_ids


class Sketches(NamedTuple):
    """TF-IDF rows cut down to their 48 heaviest terms. They need no index, so adding a row costs nothing.

    Attributes:
        buckets: (n_rows, 48) uint16, the low bits of the terms' hashes.
        weights: (n_rows, 48) float32. A row has unit length, or is all zeros.
    """

    buckets: Buckets
    weights: Floats


def index_terms(hashes: Hashes) -> tuple[TermTable, Indices]:
    """Give each distinct hash an id, in order of first occurrence. Return the table, and each hash's id."""
    distinct, term_ids = np.empty_like(hashes), np.empty(len(hashes), np.uint32)
    slots = np.full(1 << (3 * len(hashes) // 2).bit_length(), ABSENT)
    n_terms = _insert_all(distinct, slots, hashes, term_ids)
    return TermTable(distinct[:n_terms].copy(), slots), term_ids


def document_frequencies(indptr: Offsets, term_ids: Indices, n_terms: int) -> Indices:
    """Count the rows in which each term occurs.

    Args:
        indptr: (n_rows + 1,) int64, where each row starts in `term_ids`.
        term_ids: (n_occurrences,) uint32, each below `n_terms`.
        n_terms: The number of distinct terms.

    Returns:
        (n_terms,) uint32.
    """
    counts = np.zeros(n_terms, np.uint32)
    _count_rows(indptr, term_ids, np.full(n_terms, ABSENT), counts)
    return counts


def tfidf_rows(indptr: Offsets, term_ids: Indices, idf: Floats, title_start: int, title_share: float) -> Csr:
    """Weigh each term of each row by `idf * (1 + log(count))`, and scale the row to unit length.

    Args:
        indptr: (n_rows + 1,) int64, where each row starts in `term_ids`.
        term_ids: (n_occurrences,) uint32, in any order within a row. `ABSENT` is skipped.
        idf: (n_terms,) float32.
        title_start: The first id of a title term. Plain terms have lower ids.
        title_share: The title terms' share of a row's squared length, if it has terms of both kinds.

    Returns:
        (n_rows, n_terms).
    """
    rows = np.arange(len(indptr) - 1, dtype=np.uint64) << np.uint64(32)
    keys = rows.repeat(indptr[1:] - indptr[:-1])
    keys |= term_ids
    keys.sort()
    out = Csr.allocate(len(rows), len(keys), len(idf))
    _weigh_terms(indptr, keys, idf, title_start, title_share, out)
    return out.trim()


def sketch_terms(terms: Terms, idf: Floats) -> Sketches:
    """Return each row's sketch. `idf` is (n_occurrences,) float32: a weight for each of `terms.hashes`."""
    top = TopK.empty(len(terms.indptr) - 1, _SKETCH_SIZE)
    _push_buckets(terms.indptr, terms.hashes, idf, top)
    weights = np.maximum(top.scores, 0)
    weights /= np.sqrt((weights * weights).sum(1, keepdims=True) + np.float32(1e-20))
    return Sketches(top.ids.astype(np.uint16), weights)


def nearest_sketches(rows: Sketches, queries: Sketches, k: int) -> TopK:
    """Return the `k` rows with the highest positive cosines to each query, by scanning them all."""
    top = TopK.empty(len(queries.weights), k)
    _scan_sketches(rows.buckets, rows.weights, queries.buckets, queries.weights, top)
    sort_top_k(top)
    return top


@inline
def _probe(distinct: Hashes, slots: Indices, key: Any) -> Any:
    """Return the slot that holds a hash, or else the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot] != ABSENT and distinct[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _find_all(distinct: Hashes, slots: Indices, hashes: Hashes, out: Indices) -> None:
    """Write each hash's id to `out`, from the table `distinct` and `slots`."""
    for at in range(len(hashes)):
        out[at] = slots[_probe(distinct, slots, hashes[at])]


@kernel
def _insert_all(distinct: Hashes, slots: Indices, hashes: Hashes, out: Indices) -> int:
    """Fill the empty table `distinct` and `slots`, write each hash's id to `out`, and count the terms."""
    n_terms = 0
    for at in range(len(hashes)):
        slot = _probe(distinct, slots, hashes[at])
        if slots[slot] == ABSENT:
            slots[slot], distinct[n_terms] = n_terms, hashes[at]
            n_terms += 1
        out[at] = slots[slot]
    return n_terms


@kernel
def _count_rows(indptr: Offsets, term_ids: Indices, last_row: Indices, out: Indices) -> None:
    """Add the counts to `out`. `last_row` is scratch space, for the last row that had each term."""
    for row in range(len(indptr) - 1):
        for entry in span(indptr, row):
            term = term_ids[entry]
            out[term] += last_row[term] != row
            last_row[term] = row


@kernel
def _weigh_terms(
    indptr: Offsets, keys: Hashes, idf: Floats, title_start: int, title_share: float, out: Csr
) -> None:
    """Fill `out` from the sorted `keys`, which have a row in their high half and a term in their low half."""
    for row in range(len(indptr) - 1):
        start = middle = end = out.indptr[row]
        entry, stop = indptr[row], indptr[row + 1]
        while entry < stop and np.uint32(keys[entry]) != ABSENT:
            term, count = np.uint32(keys[entry]), 1
            while entry + count < stop and keys[entry + count] == keys[entry]:
                count += 1
            out.indices[end] = term
            out.values[end] = idf[term] * (1.0 + math.log(count) if count > 1 else 1.0)
            middle += term < title_start
            end += 1
            entry += count
        rescale(out.values, start, middle, 1.0 - title_share if middle < end else 1.0)
        rescale(out.values, middle, end, title_share if start < middle else 1.0)
        out.indptr[row + 1] = end


@kernel
def _push_buckets(indptr: Offsets, hashes: Hashes, idf: Floats, top: TopK) -> None:
    """Push each row's buckets to `top`, with their TF-IDF weights."""
    counts, mask = np.zeros(_N_BUCKETS, np.uint16), np.uint64(_N_BUCKETS - 1)
    for row in range(len(indptr) - 1):
        for entry in span(indptr, row):
            counts[hashes[entry] & mask] += 1
        for entry in span(indptr, row):
            bucket = hashes[entry] & mask
            if counts[bucket]:
                push(top, row, np.int32(bucket), np.float32(idf[entry] * (1 + np.log(counts[bucket]))))
                counts[bucket] = 0


@kernel
def _scan_sketches(
    buckets: Buckets, weights: Floats, query_buckets: Buckets, query_weights: Floats, top: TopK
) -> None:
    """Push every row that has a positive cosine with a query to `top`."""
    dense = np.zeros(_N_BUCKETS, np.float32)
    for query in range(len(query_buckets)):
        for at in range(_SKETCH_SIZE):
            dense[query_buckets[query, at]] += query_weights[query, at]
        for row in range(len(buckets)):
            # There are two sums, so that an addition need not wait for the one before.
            even, odd = np.float32(0), np.float32(0)
            for at in range(0, _SKETCH_SIZE, 2):
                even += dense[buckets[row, at]] * weights[row, at]
                odd += dense[buckets[row, at + 1]] * weights[row, at + 1]
            if even + odd > max(top.scores[query, 0], np.float32(0)):
                push(top, query, row, even + odd)
        for at in range(_SKETCH_SIZE):
            dense[query_buckets[query, at]] = 0
