"""Turns words into terms: the hashes of words, of their beginnings and ends, and of pairs."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Hashes, Offsets
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.words import Words, combine, hash_codes

TITLE_BIT = np.uint64(1 << 63)
"""Set in the terms of the title block, and in no others."""

# Itself, its prefix, its suffix and a pair, in each of the two blocks.
_MOST_TERMS_OF_A_WORD = 8


class Terms(NamedTuple):
    """Every occurrence of a term. Row `r` has `hashes[indptr[r] : indptr[r + 1]]`."""

    indptr: Offsets
    hashes: Hashes


def list_terms(words: Words, prefix: int, suffix: int, lead: int) -> Terms:
    """A row for every two texts, a title and a body. The first `lead` words stand in for an empty title."""
    indptr = np.zeros(len(words.indptr) // 2 + 1, np.int64)
    hashes = np.empty(_MOST_TERMS_OF_A_WORD * len(words.hashes), np.uint64)
    _list_terms(words, prefix, suffix, lead, indptr, hashes)
    return Terms(indptr, hashes[: indptr[-1]])


@kernel
def _list_terms(words: Words, prefix: int, suffix: int, lead: int, indptr: Offsets, hashes: Hashes) -> None:
    for row in range(len(indptr) - 1):
        title, body, end = words.indptr[2 * row], words.indptr[2 * row + 1], words.indptr[2 * row + 2]
        title_end = body if body > title else min(end, body + lead)
        at = indptr[row]
        for first, last, in_title in ((title, body, False), (body, end, False), (title, title_end, True)):
            at += _add_terms(words, first, last, prefix, suffix, in_title, hashes[at:])
        indptr[row + 1] = at


@helper
def _add_terms(
    words: Words, first: int, last: int, prefix: int, suffix: int, in_title: bool, hashes: Hashes
) -> int:
    count = 0
    for word in range(first, last):
        start, end = words.starts[word], words.ends[word]
        hashes[count] = words.hashes[word]
        count += 1
        # An affix is the same term as the word that it spells: breads meets bread, Hochschule meets Schule.
        if end - start > prefix:
            hashes[count] = hash_codes(words.codes, start, start + prefix)
            count += 1
        if end - start > suffix:
            hashes[count] = hash_codes(words.codes, end - suffix, end)
            count += 1
        if word > first and (
            in_title or (words.unspaced[word] and words.unspaced[word - 1] and words.ends[word - 1] == start)
        ):
            hashes[count] = combine(words.hashes[word - 1], words.hashes[word])
            count += 1
    for term in range(count):
        # Mixed again, or a word and its twin in the title would compete for one slot of a table.
        hashes[term] = combine(hashes[term], TITLE_BIT) | TITLE_BIT if in_title else hashes[term] & ~TITLE_BIT
    return count
