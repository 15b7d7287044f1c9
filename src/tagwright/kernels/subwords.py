"""Turns words into hashed subwords: runs of a few letters, by which compounds and inflections meet."""

import numpy as np

from tagwright.arrays import Hashes, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.text import TITLE_BIT, Terms, Words, combine_hashes, hash_codes


def extract_subwords(words: Words, n_letters: int) -> Terms:
    """Return each text's words, and every run of `n_letters` in a longer word.

    A run that starts or ends its word is another term than the same letters within a word.
    """
    indptr, hashes = np.zeros(len(words.indptr), np.int64), np.empty(len(words.codes), np.uint64)
    _extract_subwords(words, n_letters, indptr, hashes)
    return Terms(indptr, hashes[: indptr[-1]])


@kernel
def _extract_subwords(words: Words, n_letters: int, indptr: Offsets, out: Hashes) -> None:
    """Fill `indptr` and `out`, which are the fields of `Terms`. No word has more terms than letters."""
    at = 0
    for text in range(len(indptr) - 1):
        for word in range(words.indptr[text], words.indptr[text + 1]):
            start, end = words.starts[word], words.ends[word]
            out[at] = words.hashes[word] & ~TITLE_BIT
            at += 1
            for first in range(start, end - n_letters + 1 if end - start > n_letters else start):
                place = np.uint64((first == start) + 2 * (first + n_letters == end))
                out[at] = (
                    combine_hashes(hash_codes(words.codes, first, first + n_letters), place) & ~TITLE_BIT
                )
                at += 1
        indptr[text + 1] = at
