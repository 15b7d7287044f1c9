"""Finds and hashes the words in code points whose kinds are known."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Array, Hashes, Mask, Offsets
from tagwright.kernels.jit import inline, kernel

Codes = NDArray[np.uint32]
Kinds = NDArray[np.uint8]

# The kinds of character. Those from LETTER on can start a word.
UNKNOWN, INVISIBLE, SEPARATOR, MARK, LETTER, UNSPACED, EMOJI, HALF_FLAG = range(8)

_PLUS, _SHARP = ord("+"), ord("#")

# Models hold hashes, so these numbers are a part of the model format.
_SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """The words of some texts, in order. Text `t` has the words from `indptr[t]` up to `indptr[t + 1]`."""

    indptr: Offsets
    codes: Codes
    """The folded texts, end to end. Word `w` is `codes[starts[w] : ends[w]]`."""
    starts: Offsets
    ends: Offsets
    hashes: Hashes
    unspaced: Mask
    """Whether the word is one character of a script that is written without spaces."""


def find_words(codes: Codes, kinds: Kinds, bounds: Offsets) -> Words:
    """The words of the texts `codes[bounds[t] : bounds[t + 1]]`, which hold no invisible characters."""
    indptr = np.zeros(len(bounds), np.int64)
    columns: list[Array] = [
        np.empty(len(codes), dtype) for dtype in (np.int64, np.int64, np.uint64, np.bool_)
    ]
    count = _find_words(kinds, bounds, Words(indptr, codes, *columns))
    return Words(indptr, codes, *(column[:count] for column in columns))


@inline
def combine(first: Any, second: Any) -> Any:
    """The hash of two hashes in order, with every bit well mixed."""
    mixed = first * _MULTIPLIER + second
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


@inline
def hash_codes(codes: Codes, start: int, end: int) -> Any:
    state = _SEED
    for at in range(np.uint64(start), np.uint64(end)):
        state = (state ^ codes[at]) * _MULTIPLIER
    return combine(state, _SEED)


@kernel
def _find_words(kinds: Kinds, bounds: Offsets, words: Words) -> int:
    count = 0
    for text in range(len(bounds) - 1):
        start, stop = bounds[text], bounds[text + 1]
        while start < stop:
            if kinds[start] < LETTER:
                start += 1
                continue
            end = _word_end(words.codes, kinds, start, stop)
            words.starts[count], words.ends[count] = start, end
            words.hashes[count] = hash_codes(words.codes, start, end)
            words.unspaced[count] = kinds[start] == UNSPACED
            count += 1
            start = end
        words.indptr[text + 1] = count
    return count


@inline
def _word_end(codes: Codes, kinds: Kinds, start: int, stop: int) -> int:
    end = start + 1
    if kinds[start] == LETTER:
        while end < stop and MARK <= kinds[np.uint64(end)] <= LETTER:
            end += 1
        if end + 1 < stop and codes[end] == _PLUS and codes[end + 1] == _PLUS:
            end += 2
        elif end < stop and codes[end] == _SHARP and end == start + 1:  # c# and f#, but not issue#3
            end += 1
    elif kinds[start] == UNSPACED:
        while end < stop and kinds[end] == MARK:
            end += 1
    elif kinds[start] == HALF_FLAG and end < stop and kinds[end] == HALF_FLAG:
        end += 1
    return end
