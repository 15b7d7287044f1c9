"""Finds and hashes the words in folded texts."""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Array, Hashes, Mask, Offsets
from tagwright.kernels.folding import HALF_FLAG, LETTER, MARK, UNSPACED, Characters, Codes, Kinds
from tagwright.kernels.jit import inline, kernel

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


def find_words(characters: Characters) -> Words:
    room = len(characters.codes)
    indptr = np.zeros(len(characters.indptr), np.int64)
    columns: list[Array] = [np.empty(room, dtype) for dtype in (np.int64, np.int64, np.uint64, np.bool_)]
    count = _find_words(*characters, indptr, *columns)
    starts, ends, hashes, unspaced = columns
    return Words(indptr, characters.codes, starts[:count], ends[:count], hashes[:count], unspaced[:count])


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
def _find_words(
    bounds: Offsets,
    codes: Codes,
    kinds: Kinds,
    indptr: Offsets,
    starts: Offsets,
    ends: Offsets,
    hashes: Hashes,
    unspaced: Mask,
) -> int:
    count = 0
    for text in range(len(bounds) - 1):
        start, stop = bounds[text], bounds[text + 1]
        while start < stop:
            kind, end = kinds[np.uint64(start)], start + 1
            if kind == LETTER:
                end = _end_of_run(kinds, end, stop, LETTER)
                end += _signs_after(codes, start, end, stop)
            elif kind == UNSPACED:
                end = _end_of_run(kinds, end, stop, MARK)
            elif kind == HALF_FLAG and end < stop and kinds[end] == HALF_FLAG:
                end += 1
            if kind >= LETTER:
                starts[count], ends[count], unspaced[count] = start, end, kind == UNSPACED
                hashes[count] = hash_codes(codes, start, end)
                count += 1
            start = end
        indptr[text + 1] = count
    return count


@inline
def _end_of_run(kinds: Kinds, at: int, stop: int, last_kind: int) -> int:
    """Past the characters whose kinds lie from `MARK` to `last_kind`."""
    while at < stop and MARK <= kinds[np.uint64(at)] <= last_kind:
        at += 1
    return at


@inline
def _signs_after(codes: Codes, start: int, end: int, stop: int) -> int:
    """How many signs belong to the word before them: those of c++ and c#, but not of a+b or issue#3."""
    # Without branches, which would make Numba count references to `codes` for every word.
    first, second = codes[min(end, stop - 1)], codes[min(end + 1, stop - 1)]
    pluses = (end + 1 < stop) & (first == _PLUS) & (second == _PLUS)
    return int(2 * pluses + ((end == start + 1) & (first == _SHARP)))
