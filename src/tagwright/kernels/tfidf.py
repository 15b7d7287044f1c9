"""Turns hashed terms into TF-IDF vectors."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets, Stored
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Csr, Indices, rescale, span

ABSENT = np.uint32(0xFFFFFFFF)
"""The id of a term that is not in a table."""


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
    keys, n_rows = term_ids.astype(np.uint64), len(indptr) - 1
    if n_rows > 1:
        keys |= np.arange(0, n_rows << 32, 1 << 32, dtype=np.uint64).repeat(indptr[1:] - indptr[:-1])
    keys.sort()
    out_indptr = np.zeros(n_rows + 1, np.int64)
    columns, values = np.empty(len(keys), np.uint32), np.empty(len(keys), np.float32)
    n_entries = _weigh_terms(indptr, keys, idf, title_start, title_share, out_indptr, columns, values)
    return Csr(out_indptr, columns[:n_entries], values[:n_entries], len(idf))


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
    indptr: Offsets,
    keys: Hashes,
    idf: Floats,
    title_start: int,
    title_share: float,
    out_indptr: Offsets,
    columns: Indices,
    values: Floats,
) -> int:
    """Fill the last three arguments, which are the fields of a `Csr`, and return its number of entries.

    The `keys` are sorted, and have a row in their high half and a term in their low half.
    """
    for row in range(len(indptr) - 1):
        start = middle = end = out_indptr[row]
        entry, stop = indptr[row], indptr[row + 1]
        while entry < stop and np.uint32(keys[entry]) != ABSENT:
            term, count = np.uint32(keys[entry]), 1
            while entry + count < stop and keys[entry + count] == keys[entry]:
                count += 1
            columns[end] = term
            values[end] = idf[term] * (1.0 + math.log(count) if count > 1 else 1.0)
            middle += term < title_start
            end += 1
            entry += count
        rescale(values, start, middle, 1.0 - title_share if middle < end else 1.0)
        rescale(values, middle, end, title_share if start < middle else 1.0)
        out_indptr[row + 1] = end
    return int(out_indptr[-1])
