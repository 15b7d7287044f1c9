"""Turns texts into hashed terms, in two steps: `find_words` and `extract_terms`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Hashes, Mask, Offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import span

Codes = NDArray[np.uint32]
Kinds = NDArray[np.uint8]
CharacterTable = NDArray[np.uint64]

# The kinds of character. Those from LETTER on can start a word.
UNKNOWN, INVISIBLE, SEPARATOR, MARK, LETTER, UNSPACED, EMOJI, HALF_FLAG = range(8)

TITLE_BIT = np.uint64(1 << 63)
"""This bit is set in the hashes of title terms, and in no others."""

_PLUS, _SHARP = ord("+"), ord("#")
_MAX_TERMS_PER_WORD = 8  # The word, its prefix, its suffix and a bigram, as plain and as title terms.

# Models hold hashes, so these numbers are a part of the model format.
_SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """The words of some texts, in order.

    Attributes:
        indptr: (n_texts + 1,) int64. Text `t` has the words from `indptr[t]` up to `indptr[t + 1]`.
        codes: (n_characters,) uint32, the case-folded texts end to end.
        starts, ends: (n_words,) int64. Word `w` is `codes[starts[w] : ends[w]]`.
        hashes: (n_words,) uint64.
        unspaced: (n_words,) bool, whether the word is one character of a script that has no spaces.
    """

    indptr: Offsets
    codes: Codes
    starts: Offsets
    ends: Offsets
    hashes: Hashes
    unspaced: Mask


class Terms(NamedTuple):
    """The hash of every occurrence of a term. Row `r` has `hashes[indptr[r] : indptr[r + 1]]`."""

    indptr: Offsets
    hashes: Hashes


def pack_character(kind: int, folded: str) -> int:
    """Return a character's entry in the table that `find_words` reads.

    From the lowest bits, it has 8 for the kind, then 24, 16 and 16 for up to three code points (ß folds to
    ss). It is one machine word, so that a thread never reads half of what another is writing.
    """
    return kind | sum(ord(letter) << shift for letter, shift in zip(folded, (8, 32, 48), strict=False))


def find_words(text_indptr: Offsets, codes: Codes, table: CharacterTable) -> Words | None:
    """Fold texts' case, drop their invisible characters, split them into words, and hash those.

    An emoji, or a character of an unspaced script, is a word.

    Args:
        text_indptr: (n_texts + 1,) int64, where each text starts in `codes`.
        codes: (n_characters,) uint32 code points.
        table: A uint64 from `pack_character` for each code point, or 0 for one that is `UNKNOWN`.

    Returns:
        None if a character is unknown.
    """
    folded_indptr, indptr = np.zeros(len(text_indptr), np.int64), np.zeros(len(text_indptr), np.int64)
    folded, kinds = np.empty(3 * len(codes), np.uint32), np.empty(3 * len(codes), np.uint8)
    if (length := _fold_characters(text_indptr, codes, table, folded_indptr, folded, kinds)) < 0:
        return None
    starts, ends = np.empty(length, np.int64), np.empty(length, np.int64)
    hashes, unspaced = np.empty(length, np.uint64), np.empty(length, np.bool_)
    n = _find_words(folded_indptr, folded, kinds, indptr, starts, ends, hashes, unspaced)
    return Words(indptr, folded[:length], starts[:n], ends[:n], hashes[:n], unspaced[:n])


def extract_terms(words: Words, prefix: int, suffix: int, lead: int) -> Terms:
    """Return each post's terms: its words, their prefixes and suffixes, and some bigrams.

    The title's terms are listed a second time with `TITLE_BIT`, and with all of its bigrams. Elsewhere, only
    adjacent characters of an unspaced script make a bigram.

    Args:
        words: The words of two texts for each post, its title and then its body.
        prefix: The length of a prefix, in characters.
        suffix: The length of a suffix.
        lead: How many of the body's first words stand in for an empty title.
    """
    indptr = np.zeros(len(words.indptr) // 2 + 1, np.int64)
    hashes = np.empty(_MAX_TERMS_PER_WORD * len(words.hashes), np.uint64)
    _extract_terms(words, prefix, suffix, lead, indptr, hashes)
    return Terms(indptr, hashes[: indptr[-1]])


@kernel
def hash_prefixes(codes: Codes, starts: Offsets, ends: Offsets, n_letters: int) -> Hashes:
    """Hash the first `n_letters` of each word `codes[start:end]`, or all of a shorter one."""
    hashes = np.empty(len(starts), np.uint64)
    for word in range(len(starts)):
        hashes[word] = hash_codes(codes, starts[word], min(ends[word], starts[word] + n_letters))
    return hashes


@inline
def hash_codes(codes: Codes, start: int, end: int) -> Any:
    """Return the 64-bit hash of `codes[start:end]`."""
    state = _SEED
    for at in range(np.uint64(start), np.uint64(end)):
        state = (state ^ codes[at]) * _MULTIPLIER
    return combine_hashes(state, _SEED)


@inline
def combine_hashes(first: Any, second: Any) -> Any:
    """Return the hash of an ordered pair of uint64, with every bit well mixed."""
    mixed = first * _MULTIPLIER + second
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


@kernel
def _fold_characters(
    indptr: Offsets, codes: Codes, table: CharacterTable, out_indptr: Offsets, out_codes: Codes, kinds: Kinds
) -> int:
    """Fill the last three arguments, and return the number of characters written, or -1 if one is unknown."""
    length = 0
    for text in range(len(indptr) - 1):
        for at in span(indptr, text):
            entry = table[codes[at]]
            kind, further_codes = np.uint8(entry), entry >> np.uint64(32)
            if kind == UNKNOWN:
                return -1
            out_codes[np.uint64(length)] = np.uint32(entry) >> np.uint32(8)
            kinds[np.uint64(length)] = kind
            length += kind != INVISIBLE
            while further_codes:
                out_codes[length], kinds[length] = np.uint16(further_codes), kind
                length += 1
                further_codes >>= np.uint64(16)
        out_indptr[text + 1] = length
    return length


@kernel
def _find_words(
    text_indptr: Offsets,
    codes: Codes,
    kinds: Kinds,
    indptr: Offsets,
    starts: Offsets,
    ends: Offsets,
    hashes: Hashes,
    unspaced: Mask,
) -> int:
    """Fill the last five arguments, which are the fields of `Words`, and return the number of words."""
    n_words = 0
    for text in range(len(text_indptr) - 1):
        start, stop = text_indptr[text], text_indptr[text + 1]
        while start < stop:
            kind, end = kinds[np.uint64(start)], start + 1
            if kind == LETTER:
                end = _skip_kinds(kinds, end, stop, LETTER)
                end += _count_trailing_signs(codes, start, end, stop)
            elif kind == UNSPACED:
                end = _skip_kinds(kinds, end, stop, MARK)
            elif kind == HALF_FLAG and end < stop and kinds[end] == HALF_FLAG:
                end += 1
            if kind >= LETTER:
                starts[n_words], ends[n_words], unspaced[n_words] = start, end, kind == UNSPACED
                hashes[n_words] = hash_codes(codes, start, end)
                n_words += 1
            start = end
        indptr[text + 1] = n_words
    return n_words


@inline
def _skip_kinds(kinds: Kinds, at: int, stop: int, last_kind: int) -> int:
    """Return the position after the characters whose kinds lie from `MARK` to `last_kind`."""
    while at < stop and MARK <= kinds[np.uint64(at)] <= last_kind:
        at += 1
    return at


@inline
def _count_trailing_signs(codes: Codes, start: int, end: int, stop: int) -> int:
    """Count the signs that belong to the word before them: those of c++ and c#, but not of a+b or issue#3."""
    # There are no branches, which would make Numba count references to `codes` for every word.
    first, second = codes[min(end, stop - 1)], codes[min(end + 1, stop - 1)]
    pluses = (end + 1 < stop) & (first == _PLUS) & (second == _PLUS)
    return int(2 * pluses + ((end == start + 1) & (first == _SHARP)))


@kernel
def _extract_terms(words: Words, prefix: int, suffix: int, lead: int, indptr: Offsets, out: Hashes) -> None:
    """Fill `indptr` and `out`, which are the fields of `Terms`."""
    for row in range(len(indptr) - 1):
        title, body, end = words.indptr[2 * row], words.indptr[2 * row + 1], words.indptr[2 * row + 2]
        title_end = body if body > title else min(end, body + lead)
        at = indptr[row]
        for first, stop, is_title in ((title, body, False), (body, end, False), (title, title_end, True)):
            at += _write_terms(words, first, stop, prefix, suffix, is_title, out[at:])
        indptr[row + 1] = at


@helper
def _write_terms(
    words: Words, first: int, stop: int, prefix: int, suffix: int, is_title: bool, out: Hashes
) -> int:
    """Write the terms of the words from `first` up to `stop`, and return their number."""
    n_terms = 0
    for word in range(first, stop):
        start, end = words.starts[word], words.ends[word]
        out[n_terms] = words.hashes[word]
        n_terms += 1
        # An affix is the same term as the word that it spells: breads matches bread, Hochschule Schule.
        if end - start > prefix:
            out[n_terms] = hash_codes(words.codes, start, start + prefix)
            n_terms += 1
        if end - start > suffix:
            out[n_terms] = hash_codes(words.codes, end - suffix, end)
            n_terms += 1
        if word > first and (
            is_title or (words.unspaced[word] and words.unspaced[word - 1] and words.ends[word - 1] == start)
        ):
            out[n_terms] = combine_hashes(words.hashes[word - 1], words.hashes[word])
            n_terms += 1
    for term in range(n_terms):
        # A title term is hashed again, or it would compete with the plain term for one slot of a hash table.
        out[term] = combine_hashes(out[term], TITLE_BIT) | TITLE_BIT if is_title else out[term] & ~TITLE_BIT
    return n_terms
