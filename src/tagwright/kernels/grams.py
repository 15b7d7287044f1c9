"""Texts as runs of character 4-grams, and how well short texts occur within a long one."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Ids, Mask, Offsets, Stored
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.pairs import Pairs
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.term_table import ABSENT
from tagwright.kernels.terms import Terms
from tagwright.kernels.words import Words, hash_codes

MEASURES = (
    "share",  # of the name's weight whose grams the post has anywhere
    "title share",
    "aligned",  # of its weight whose grams the post has in one place and in order
    "title aligned",
    "near matches",
    "whole matches",
    "starts word",
    "ends word",
    "position",
    "length",
    "inside another",  # by how many grams the longest match around this one is longer
    "description share",
)
_SHARE, _TITLE_SHARE, _ALIGNED, _TITLE_ALIGNED, _NEAR, _WHOLE = range(6)
_STARTS, _ENDS, _POSITION, _LENGTH, _INSIDE, _DESCRIPTION = range(6, 12)

_GRAM = 4
_SPACE = ord(" ")
_NEARLY = 0.75
_WORTH_ALIGNING = 0.3
_MOST_OCCURRENCES = 16
_TIE_BREAK = 1e-4


class Phrases(NamedTuple):
    """The names and descriptions of numbered things."""

    grams: Annotated[Csr, Stored("grams")]
    """(phrases, grams), in the order in which they are written, each with its share of the weight."""
    firsts: Annotated[Offsets, Stored("firsts")]
    """By thing: its first phrase; then their number."""
    is_description: Annotated[Mask, Stored("is_description")]


def list_grams(words: Words) -> Terms:
    """A row for each text: the grams of its words, with one space around each."""
    room = int((words.ends - words.starts).sum()) + 2 * len(words.starts) + 1
    indptr, hashes = np.zeros(len(words.indptr), np.int64), np.empty(room, np.uint64)
    _list_grams(words, np.empty(room, np.uint32), indptr, hashes)
    return Terms(indptr, hashes[: indptr[-1]])


def measure(phrases: Phrases, bounds: Offsets, grams: Indices, pairs: Pairs) -> Floats:
    """(`MEASURES`, pairs), for each thing's best name. `bounds` cuts `grams` into titles and texts."""
    measures = np.zeros((len(pairs.columns), len(MEASURES)), np.float32)
    first = np.zeros(phrases.grams.width, np.uint32)
    _measure(phrases, bounds, grams, pairs.indptr, pairs.columns, first, measures)
    return measures.T


@kernel
def _list_grams(words: Words, line: Indices, indptr: Offsets, hashes: Hashes) -> None:
    count = 0
    for text in range(len(words.indptr) - 1):
        line[0], length = _SPACE, 1
        for word in span(words.indptr, text):
            for at in range(words.starts[word], words.ends[word]):
                line[length] = words.codes[at]
                length += 1
            line[length] = _SPACE
            length += 1
        for start in range(length - 2):
            if line[start] == _SPACE and line[start + 2] == _SPACE:  # A word of one letter, such as R or 茶.
                hashes[count] = hash_codes(line, start, start + 3)
                count += 1
            if start + _GRAM <= length:
                hashes[count] = hash_codes(line, start, start + _GRAM)
                count += 1
        indptr[text + 1] = count


@kernel
def _measure(
    phrases: Phrases,
    bounds: Offsets,
    all_grams: Indices,
    indptr: Offsets,
    things: Ids,
    first: Indices,
    measures: Floats,
) -> None:
    trial = np.zeros(len(MEASURES), np.float32)
    for row in range(len(indptr) - 1):
        grams = all_grams[bounds[2 * row] : bounds[2 * row + 2]]
        title_end = bounds[2 * row + 1] - bounds[2 * row]
        # A gram's places, counted from 1, form a chain: `first[gram]`, then `following[place - 1]`.
        following = np.zeros(len(grams), np.uint32)
        for place in range(len(grams) - 1, -1, -1):
            if grams[place] != ABSENT:
                following[place], first[grams[place]] = first[grams[place]], place + 1
        for pair in span(indptr, row):
            for phrase in range(phrases.firsts[things[pair]], phrases.firsts[things[pair] + 1]):
                anchor = _contain(phrases.grams, phrase, first, title_end, trial)
                if phrases.is_description[phrase]:
                    measures[pair, _DESCRIPTION] = trial[_SHARE]
                    continue
                if trial[_SHARE] >= _WORTH_ALIGNING:
                    _align(phrases.grams, phrase, anchor, grams, first, following, title_end, trial)
                if _merit(trial) >= _merit(measures[pair]):
                    for column in range(_INSIDE):
                        measures[pair, column] = trial[column]
        _mark_nested(measures, indptr[row], indptr[row + 1])
        for gram in grams:
            if gram != ABSENT:
                first[gram] = 0


@helper
def _merit(found: Floats) -> Any:
    """Of two names that the post has equally, the one in its title is the better."""
    return found[_SHARE] + found[_ALIGNED] + _TIE_BREAK * found[_TITLE_ALIGNED]


@helper
def _contain(names: Csr, name: int, first: Indices, title_end: int, found: Floats) -> Any:
    """Returns the entry of the name's weightiest gram that the post has."""
    share = title_share = weightiest = np.float32(0)
    anchor: Any = np.uint64(0)
    for entry in span(names.indptr, name):
        place = first[names.indices[entry]]
        weight = names.values[entry] * np.float32(place > 0)
        share += weight
        title_share += weight * np.float32(place <= title_end)
        anchor = entry if weight > weightiest else anchor
        weightiest = max(weightiest, weight)
    for column in range(len(found)):
        found[column] = 0
    found[_SHARE], found[_TITLE_SHARE], found[_POSITION] = share, title_share, -1
    found[_LENGTH] = names.indptr[name + 1] - names.indptr[name]
    return np.int64(anchor)


@helper
def _align(
    names: Csr,
    name: int,
    anchor: int,
    grams: Indices,
    first: Indices,
    following: Indices,
    title_end: int,
    found: Floats,
) -> None:
    """Lay the name over the post at each place of its anchor."""
    start, stop = names.indptr[name], names.indptr[name + 1]
    place = np.int64(first[names.indices[anchor]])
    for _ in range(_MOST_OCCURRENCES):
        shift = place - 1 - anchor
        aligned, hits, starts, ends = np.float32(0), 0, False, False
        for entry in range(max(start, -shift), min(stop, len(grams) - shift)):
            hit = grams[np.uint64(entry + shift)] == names.indices[np.uint64(entry)]
            aligned += names.values[np.uint64(entry)] * np.float32(hit)
            hits += hit
            starts |= hit & (entry == start)
            ends |= hit & (entry == stop - 1)
        found[_NEAR] += aligned >= _NEARLY
        found[_WHOLE] += hits == stop - start
        if place <= title_end:
            found[_TITLE_ALIGNED] = max(found[_TITLE_ALIGNED], aligned)
        if aligned > found[_ALIGNED]:
            found[_ALIGNED], found[_POSITION] = aligned, max(start + shift, 0)
            found[_STARTS], found[_ENDS] = starts, ends
        place = np.int64(following[place - 1])
        if not place:
            break


@helper
def _mark_nested(measures: Floats, start: int, stop: int) -> None:
    """Where a post says `linear algebra`, the tag `algebra` is the less likely for it."""
    for outer in range(start, stop):
        if measures[outer, _ALIGNED] < _NEARLY:
            continue
        for inner in range(start, stop):
            before = measures[inner, _POSITION] - measures[outer, _POSITION]
            longer = measures[outer, _LENGTH] - measures[inner, _LENGTH]
            if measures[inner, _POSITION] >= 0 and 0 <= before <= longer:
                measures[inner, _INSIDE] = max(measures[inner, _INSIDE], longer)
