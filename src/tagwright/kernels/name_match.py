"""Fuzzy matching of tags' names against posts, by character 4-grams."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Ids, Mask, Offsets, Stored, fast_full
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.lanes import prefetch
from tagwright.kernels.scratch import borrow_zeros
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.text import Codes, Terms, Words, hash_codes
from tagwright.kernels.tfidf import ABSENT
from tagwright.kernels.top_k import Pairs

# Stored rankers refer to these features by name.
NAME_FEATURES = (
    "share",  # The share of the name's weight whose n-grams occur anywhere in the post.
    "title share",
    "aligned",  # The share of its weight whose n-grams occur in one place and in order.
    "title aligned",
    "near matches",  # The number of places where three quarters of its weight is aligned.
    "whole matches",
    "starts word",
    "ends word",
    "position",  # Where the best match starts, in n-grams, or -1.
    "length",  # The name's length in n-grams.
    "inside another",  # By how many n-grams the longest match around this one is longer.
    "description share",
    "score",  # The chance that a match anywhere, in the title or of the description is right.
    "trust",  # These five describe the tag, and are copied from `match_names`'s table of facts.
    "title trust",
    "times named",
    "recall",
    "rarity",
)
_SHARE, _TITLE_SHARE, _ALIGNED, _TITLE_ALIGNED, _NEAR, _WHOLE = range(6)
_STARTS, _ENDS, _POSITION, _LENGTH, _INSIDE, _DESCRIPTION = range(6, 12)
_SCORE, _TRUST, _TITLE_TRUST = range(12, 15)

_NGRAM_LENGTH = 4
_SPACE = ord(" ")
_NEAR_MATCH_SHARE = 0.75
_MIN_SHARE_TO_ALIGN = 0.3
_MAX_OCCURRENCES = 16
_TIE_BREAK = 1e-4
_DESCRIPTION_TRUST = 0.06


class Phrases(NamedTuple):
    """The names, aliases and descriptions of all tags.

    Attributes:
        ngrams: (n_phrases, n_ngrams). A row lists its n-grams in written order, with weights that sum to 1.
        indptr: (n_tags + 1,) int64. Tag `t` has the phrases from `indptr[t]` up to `indptr[t + 1]`.
        is_description: (n_phrases,) bool.
    """

    ngrams: Annotated[Csr, Stored("grams")]
    indptr: Annotated[Offsets, Stored("firsts")]
    is_description: Annotated[Mask, Stored("is_description")]


def extract_ngrams(words: Words) -> Terms:
    """Return the hashed 4-grams of each text, in order, after putting one space around each of its words."""
    capacity = len(words.codes) + 2 * len(words.starts) + 1
    indptr, hashes = np.zeros(len(words.indptr), np.int64), np.empty(capacity, np.uint64)
    _extract_ngrams(words, np.empty(capacity, np.uint32), indptr, hashes)
    return Terms(indptr, hashes[: indptr[-1]])


def list_distinct_ngrams(text_indptr: Offsets, ngram_ids: Indices, n_ngrams: int) -> Csr:
    """Return a (n_posts, n_ngrams) matrix with a one for each n-gram that a post has. It is not sorted.

    The arguments are those of `match_names`.
    """
    indptr, indices = np.zeros(len(text_indptr) // 2 + 1, np.int64), np.empty_like(ngram_ids)
    n_found = _list_distinct(text_indptr, ngram_ids, borrow_zeros(n_ngrams, np.uint32), indptr, indices)
    return Csr(indptr, indices[:n_found], fast_full(n_found, 1, np.float32), n_ngrams)


def match_names(
    phrases: Phrases, facts: Floats, text_indptr: Offsets, ngram_ids: Indices, pairs: Pairs
) -> Floats:
    """Measure how well each candidate tag's name occurs in its post. The best of a tag's names counts.

    Args:
        phrases: The names to look for.
        facts: (n_tags, 5) float32, the last of `NAME_FEATURES` for each tag.
        text_indptr: (2 * n_posts + 1,) int64, where each post's title and then its body start in `ngram_ids`.
        ngram_ids: uint32 columns of `phrases.ngrams`, or `ABSENT`, in written order.
        pairs: The (post, tag) candidates.

    Returns:
        (len(NAME_FEATURES), n_pairs) float32.
    """
    features = np.zeros((len(pairs.columns), len(NAME_FEATURES)), np.float32)
    first, following = borrow_zeros(phrases.ngrams.width, np.uint32), np.empty_like(ngram_ids)
    match = np.empty(_INSIDE, np.float32)
    _match_names(
        *phrases,
        facts,
        text_indptr,
        ngram_ids,
        pairs.indptr,
        pairs.columns,
        first,
        following,
        match,
        features,
    )
    return features.T


@kernel
def _extract_ngrams(words: Words, line: Codes, indptr: Offsets, hashes: Hashes) -> None:
    """Fill `indptr` and `hashes`. `line` is scratch space for one text with its spaces."""
    n_ngrams = 0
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
                hashes[n_ngrams] = hash_codes(line, start, start + 3)
                n_ngrams += 1
            if start + _NGRAM_LENGTH <= length:
                hashes[n_ngrams] = hash_codes(line, start, start + _NGRAM_LENGTH)
                n_ngrams += 1
        indptr[text + 1] = n_ngrams


@kernel
def _list_distinct(
    text_indptr: Offsets, ngram_ids: Indices, seen: Indices, indptr: Offsets, out: Indices
) -> int:
    """Fill `indptr` and `out`, and return how much of `out` is used. `seen` is scratch space of zeros."""
    n_found = 0
    for row in range(len(indptr) - 1):
        for at in range(text_indptr[2 * row], text_indptr[2 * row + 2]):
            ngram = ngram_ids[at]
            if ngram != ABSENT:
                out[n_found] = ngram
                n_found += seen[ngram] == 0
                seen[ngram] = 1
        indptr[row + 1] = n_found
        for entry in span(indptr, row):
            seen[out[entry]] = 0
    return n_found


@kernel
def _match_names(
    names: Csr,
    first_phrases: Offsets,
    is_description: Mask,
    facts: Floats,
    text_indptr: Offsets,
    ngram_ids: Indices,
    indptr: Offsets,
    tag_ids: Ids,
    first: Indices,
    following: Indices,
    match: Floats,
    out: Floats,
) -> None:
    """Fill `out`, (n_pairs, n_features). `first` is (n_ngrams,) scratch space of zeros."""
    for row in range(len(indptr) - 1):
        post = ngram_ids[text_indptr[2 * row] : text_indptr[2 * row + 2]]
        title_end = text_indptr[2 * row + 1] - text_indptr[2 * row]
        for pair in span(indptr, row):
            prefetch(names.indices, names.indptr[first_phrases[tag_ids[pair]]])
            prefetch(names.values, names.indptr[first_phrases[tag_ids[pair]]])
            prefetch(facts, tag_ids[pair] * facts.shape[1])
        # An n-gram's positions, from 1, form a linked list: `first[ngram]`, then `following[position - 1]`.
        for at in range(len(post) - 1, -1, -1):
            if post[at] != ABSENT:
                following[at], first[post[at]] = first[post[at]], at + 1
        for pair in span(indptr, row):
            for phrase in range(first_phrases[tag_ids[pair]], first_phrases[tag_ids[pair] + 1]):
                anchor = _measure_overlap(names, phrase, first, title_end, match)
                if is_description[phrase]:
                    out[pair, _DESCRIPTION] = match[_SHARE]
                    continue
                if match[_SHARE] >= _MIN_SHARE_TO_ALIGN:
                    _align(names, phrase, anchor, post, first, following, title_end, match)
                if _match_quality(match) >= _match_quality(out[pair]):
                    for feature in range(_INSIDE):
                        out[pair, feature] = match[feature]
        _mark_nested(out, indptr[row], indptr[row + 1])
        for at in range(len(post)):
            if post[at] != ABSENT:
                first[post[at]] = 0
    _score_matches(facts, tag_ids, out)


@helper
def _score_matches(facts: Floats, tag_ids: Ids, out: Floats) -> None:
    """Fill the rest of `out`. The three kinds of match count as independent chances."""
    for pair in range(len(tag_ids)):
        for fact in range(facts.shape[1]):
            out[pair, _TRUST + fact] = facts[tag_ids[pair], fact]
        anywhere = (out[pair, _SHARE] + out[pair, _ALIGNED]) / 2
        in_title = (out[pair, _TITLE_SHARE] + out[pair, _TITLE_ALIGNED]) / 2
        anywhere, in_title = anywhere * anywhere, in_title * in_title
        all_wrong = 1 - _DESCRIPTION_TRUST * out[pair, _DESCRIPTION]
        all_wrong *= 1 - anywhere * anywhere * out[pair, _TRUST]
        out[pair, _SCORE] = 1 - all_wrong * (1 - in_title * in_title * out[pair, _TITLE_TRUST])


@helper
def _match_quality(match: Floats) -> Any:
    """Score a match. Of two names that match equally well, the one in the title wins."""
    return match[_SHARE] + match[_ALIGNED] + _TIE_BREAK * match[_TITLE_ALIGNED]


@helper
def _measure_overlap(names: Csr, name: int, first: Indices, title_end: int, match: Floats) -> Any:
    """Reset `match` to the features that ignore order. Return the anchor: the heaviest entry that occurs."""
    share = title_share = heaviest = np.float32(0)
    anchor: Any = np.uint64(0)
    for entry in span(names.indptr, name):
        position = first[names.indices[entry]]
        weight = names.values[entry] * np.float32(position > 0)
        share += weight
        title_share += weight * np.float32(position <= title_end)
        anchor = entry if weight > heaviest else anchor
        heaviest = max(heaviest, weight)
    for feature in range(len(match)):
        match[feature] = 0
    match[_SHARE], match[_TITLE_SHARE], match[_POSITION] = share, title_share, -1
    match[_LENGTH] = names.indptr[name + 1] - names.indptr[name]
    return np.int64(anchor)


@helper
def _align(
    names: Csr,
    name: int,
    anchor: int,
    post: Indices,
    first: Indices,
    following: Indices,
    title_end: int,
    match: Floats,
) -> None:
    """Lay the name over the post at each occurrence of its anchor, and record the best fit in `match`."""
    start, stop = names.indptr[name], names.indptr[name + 1]
    position = np.int64(first[names.indices[anchor]])
    for _ in range(_MAX_OCCURRENCES):
        shift = position - 1 - anchor
        aligned, n_hits, starts_word, ends_word = np.float32(0), 0, False, False
        for entry in range(max(start, -shift), min(stop, len(post) - shift)):
            hit = post[np.uint64(entry + shift)] == names.indices[np.uint64(entry)]
            aligned += names.values[np.uint64(entry)] * np.float32(hit)
            n_hits += hit
            starts_word |= hit & (entry == start)
            ends_word |= hit & (entry == stop - 1)
        match[_NEAR] += aligned >= _NEAR_MATCH_SHARE
        match[_WHOLE] += n_hits == stop - start
        if position <= title_end:
            match[_TITLE_ALIGNED] = max(match[_TITLE_ALIGNED], aligned)
        if aligned > match[_ALIGNED]:
            match[_ALIGNED], match[_POSITION] = aligned, max(start + shift, 0)
            match[_STARTS], match[_ENDS] = starts_word, ends_word
        position = np.int64(following[position - 1])
        if not position:
            break


@helper
def _mark_nested(features: Floats, start: int, stop: int) -> None:
    """Mark a post's matches that lie inside longer ones, as `algebra` does inside `linear algebra`."""
    for outer in range(start, stop):
        if features[outer, _ALIGNED] < _NEAR_MATCH_SHARE:
            continue
        for inner in range(start, stop):
            offset = features[inner, _POSITION] - features[outer, _POSITION]
            extra_length = features[outer, _LENGTH] - features[inner, _LENGTH]
            if features[inner, _POSITION] >= 0 and 0 <= offset <= extra_length:
                features[inner, _INSIDE] = max(features[inner, _INSIDE], extra_length)
