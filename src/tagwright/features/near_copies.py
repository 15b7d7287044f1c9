"""Finds the posts that repeat another, exactly or nearly.

Two texts are near copies if they share most of their runs of three words (shingles), as estimated by MinHash
(Broder, 1997). Shingles that many posts have are a template's, and do not count: a shared opening neither
makes two posts copies, nor hides that they are. Many edited copies of one post look like a template too, so
posts with next to nothing else are compared again on all their shingles.

Split manifests of version 2 rely on these groups, so the constants are a part of that format.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Hashes, Offsets
from tagwright.core.duplicates import content_hashes, media_hashes
from tagwright.core.posts import TEXT_FIELDS, Posts
from tagwright.features.tokeniser import split_texts, text_chunks

GROUP = "repeat group"
"""A column that keeps `Repeats.groups` with the posts, so that they are found only once."""
COPIES = "copies counted"
"""A column that says how many of the given posts each one stands for, where copies were left out."""

_MOST_VARIANTS = 16
"""What more different posts than this have in common is a template, a stock phrase or a stock picture."""
_LONGEST_STOCK_TEXT = 60
"""In characters. Many users do not write a longer text by chance."""
_FEWEST_SHINGLES = 6
"""Shorter texts are copies only if they have the very same words, but for a marker."""
_MOST_USES_OF_OWN = 4
"""A shingle that so few posts have counts as their own."""
_MOST_EDITED_SHINGLES = 12
"""About four changed words. A post with more of its own is no mere edit of what many posts share."""
_FEWEST_MARKED_WORDS = 3
_LEAST_SIMILARITY = 0.5
_MIN_HASHES = 64
_MOST_COUNTER_BITS = 27
_MOST_COUNT = 255
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.array([xxh3_64_intdigest(b"", seed) >> 32 | 1 for seed in range(_MIN_HASHES)], np.uint32)

_Links = tuple[Offsets, Offsets]


class Repeats(NamedTuple):
    """Each array gives, for each post, the first row of its set. A post with no repeat has its own row."""

    copies: Offsets
    """Sets of posts with the same content, or nearly so."""
    groups: Offsets
    """Those sets, joined where posts have the same media under different texts."""


def find_repeats(posts: Posts) -> Repeats:
    """Find the exact and near copies among the posts, in time and memory linear in their number."""
    rows = np.arange(len(posts))
    exact = first_equal(content_hashes(posts))
    if posts.features is not None:
        return Repeats(exact, exact)
    distinct, media = np.flatnonzero(exact == rows), media_hashes(posts)
    links = [(rows, exact)]
    if posts.has_text():
        texts = posts if len(distinct) == len(posts) else posts.take(distinct)
        links += [(distinct[a], distinct[b]) for a, b in _similar_texts(texts, media[distinct])]
    copies = _without_stock_texts(_components(len(posts), links), posts)
    if not media.any():
        return Repeats(copies, copies)
    same_media = first_equal(np.where(media > 0, media + row_hashes(_item_users(posts)), 0))
    same_media = np.where(_variant_counts(same_media, copies) > _MOST_VARIANTS, rows, same_media)
    return Repeats(copies, _components(len(posts), [(rows, copies), (rows, same_media)]))


def repeat_groups(posts: Posts) -> Offsets:
    """Return the first row of each post's group of repeats, from the `GROUP` column if there is one."""
    if posts.has(GROUP):
        return first_equal(np.array(posts.columns[GROUP], np.uint64) + np.uint64(1))
    return find_repeats(posts).groups


def with_groups(posts: Posts, groups: Offsets) -> Posts:
    return replace(posts, columns={**posts.columns, GROUP: groups.tolist()})


def first_equal(keys: Array) -> Offsets:
    """Return the first row that has each row's key. The key 0 equals no other."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.where(keys == 0, np.arange(len(keys)), first[inverse])


def row_hashes(*columns: Any) -> Hashes:
    """Hash each row of some equally long columns of strings or numbers."""
    rows = (ascii(row).encode() for row in zip(*columns, strict=True))
    return np.fromiter(map(xxh3_64_intdigest, rows), np.uint64)


def _item_users(posts: Posts) -> list[str]:
    """Different users who tag one item give votes, not copies."""
    return [item and user for user, item in zip(posts.strings("user"), posts.strings("item"), strict=True)]


def _without_stock_texts(copies: Offsets, posts: Posts) -> Offsets:
    """Dissolve the sets that share a stock text, such as "Annual report" or "untitled", and are no one post.

    Such a text comes with very many sets of tags, or is short and comes with very many users, or is on much
    of the data with differing tags.
    """
    sizes = np.bincount(copies)[copies]
    rows = np.flatnonzero(sizes > _MOST_VARIANTS)
    some = posts.take(rows)
    texts = zip(*map(some.strings, TEXT_FIELDS), strict=True)
    is_short = [len(title) + len(text) <= _LONGEST_STOCK_TEXT for title, text in texts]
    context = (
        [value if short else "" for value, short in zip(some.strings(field), is_short, strict=True)]
        for field in ("user", "lang", "category")
    )
    variants = _variant_counts(copies[rows], row_hashes(map(sorted, some.tag_lists()), *context))
    differing = (variants > 1) | (not posts.has("tags"))
    stock = rows[(variants > _MOST_VARIANTS) | (differing & (sizes[rows] > len(posts) / 10))]
    copies[stock] = stock
    return copies


def _variant_counts(sets: Offsets, variants: Array) -> Offsets:
    """Return, for each row, how many different variants its set holds."""
    distinct = np.unique(np.stack([sets, variants.astype(np.int64)]), axis=1)[0]
    return np.bincount(distinct)[sets]


def _similar_texts(posts: Posts, media: Hashes) -> Iterator[_Links]:
    """Yield pairs of rows that have the same media, and the same words or nearly so."""
    # In a small collection, a template has fewer posts to show itself on.
    signatures, (own, rare, total), words = _signatures(posts, min(_MOST_VARIANTS, max(2, len(posts) // 8)))
    scope = media + row_hashes(_item_users(posts))
    same_words = np.where(words > 0, words + scope + row_hashes(posts.strings("item")), 0)
    yield np.arange(len(posts)), first_equal(same_words)
    yield from _similar(np.flatnonzero(rare >= _FEWEST_SHINGLES), signatures, scope)
    short = np.flatnonzero(rare < 2 * _FEWEST_SHINGLES)  # Also the longer copy of a short text.
    items = row_hashes(posts.strings("item"))
    yield from (
        (short[a], short[b]) for a, b in _marked_copies(posts.take(short), (scope + items)[short], len(posts))
    )
    common = np.flatnonzero((own <= _MOST_EDITED_SHINGLES) & (total - rare >= _FEWEST_SHINGLES))
    if len(common) and posts.has("tags"):
        yield common, common[_edited_copies(posts.take(common), scope[common], posts)]


def _marked_copies(posts: Posts, scope: Hashes, total: int) -> Iterator[_Links]:
    """Yield the pairs of short texts that differ only by a marker at one end, such as "Re:" or "[closed]".

    A marker is a word that begins, or ends, a tenth of all the `total` posts.
    """
    texts = [
        re.findall(r"\w+", " ".join(pair).casefold())
        for pair in zip(*map(posts.strings, TEXT_FIELDS), strict=True)
    ]
    for ordered in (texts, [words[::-1] for words in texts]):
        uses = Counter(words[0] for words in ordered if len(words) > _FEWEST_MARKED_WORDS)
        if markers := {word for word, count in uses.items() if count > max(_MOST_VARIANTS, total / 10)}:
            bare = [[*dropwhile(markers.__contains__, words)] for words in ordered]
            is_telling = np.array([len(words) >= _FEWEST_MARKED_WORDS for words in bare])
            yield np.arange(len(posts)), first_equal(np.where(is_telling, row_hashes(bare) + scope, 0))


def _edited_copies(posts: Posts, scope: Hashes, everything: Posts) -> Offsets:
    """Return the first row of each post's copies, among `posts` that consist of common shingles.

    Similar posts are a form that was filled in if their tags differ, or if such sets mostly have a tag to
    themselves, as each supplier's monthly bills do.
    """
    rows, tags = np.arange(len(posts)), posts.tag_lists()
    sets = _components(len(posts), list(_similar(rows, _signatures(posts, _MOST_COUNT)[0], scope)))
    sets = np.where(_variant_counts(sets, row_hashes(map(sorted, tags))) > 1, rows, sets)
    sizes, uses = np.bincount(sets)[sets], Counter(chain.from_iterable(everything.tag_lists()))
    owning = [any(2 * sizes[row] > uses[tag] for tag in tags[row]) for row in rows[sizes > 1]]
    return rows if 2 * sum(owning) > len(owning) else sets


def _similar(rows: Offsets, signatures: Array, scope: Hashes) -> Iterator[_Links]:
    """Yield the pairs among `rows` that have the same scope and similar signatures."""
    # Only texts that agree on a whole band of three hashes are compared.
    for start in range(0, _MIN_HASHES - 2, 3):
        keys = scope[rows]
        for column in range(start, start + 3):
            keys = keys * _MIX + signatures[rows, column]
        first = rows[first_equal(keys)]
        later, first = rows[first != rows], first[first != rows]
        similar = (signatures[later] == signatures[first]).mean(1) >= _LEAST_SIMILARITY
        yield later[similar], first[similar]


def _signatures(posts: Posts, most: int) -> tuple[Array, Offsets, Hashes]:
    """Return each post's MinHash, its numbers of own, rare and all shingles, and a hash of all its words.

    Args:
        most: A shingle is rare if at most so many posts have it. The MinHash is of the rare ones.
    """
    characters = sum(sum(map(len, posts.strings(field))) for field in ("title", "text"))
    # A table of counters stands in for the shingles themselves, which would not fit in memory.
    counts = np.zeros(1 << min(characters.bit_length() + 1, _MOST_COUNTER_BITS), np.uint8)
    for _, shingles, _ in _shingles(posts):
        cells, times = np.unique(shingles & np.uint32(len(counts) - 1), return_counts=True)
        counts[cells] = np.minimum(counts[cells] + times, _MOST_COUNT)
    signatures = np.zeros((len(posts), _MIN_HASHES), np.uint16)
    numbers = np.zeros((3, len(posts)), np.int64)
    word_hashes, done = [], 0
    for rows, shingles, words in _shingles(posts):
        uses = counts[shingles & np.uint32(len(counts) - 1)]
        rare = uses <= most
        for number, chosen in zip(numbers, (rows[uses <= _MOST_USES_OF_OWN], rows[rare], rows), strict=True):
            number[done : done + len(words)] = np.bincount(chosen, minlength=len(words))
        having, starts = np.unique(rows[rare], return_index=True)
        shingles = shingles[rare]
        for column, multiplier in enumerate(_MULTIPLIERS):
            signatures[done + having, column] = np.minimum.reduceat(shingles * multiplier, starts)
        word_hashes.append(words)
        done += len(words)
    return signatures, numbers, np.concatenate(word_hashes)


def _shingles(posts: Posts) -> Iterator[tuple[Offsets, Array, Hashes]]:
    """For each chunk of posts: the row and hash of each post's distinct shingles, and a hash of its words."""
    for texts in text_chunks(posts):
        words = split_texts(texts)
        bounds, hashes = words.indptr[::2], words.hashes
        rows = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        runs = ((hashes[:-2] * _MIX + hashes[1:-1]) * _MIX + hashes[2:]) * _MIX >> np.uint64(32)
        cells = np.sort((rows[2:] << 32 | runs.astype(np.int64))[rows[2:] == rows[:-2]])
        cells = cells[np.diff(cells, prepend=-1) != 0]
        places = (np.arange(len(rows)) - bounds[rows]).astype(np.uint64)
        sums = np.zeros(len(rows) + 1, np.uint64)
        np.cumsum(hashes * (places * np.uint64(2) + np.uint64(1)), out=sums[1:])
        yield cells >> 32, cells.astype(np.uint32), np.diff(sums[bounds])


def _components(size: int, links: list[_Links]) -> Offsets:
    """Return the first row of each row's connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = tuple(map(np.concatenate, zip(*links, strict=True)))
    labels = connected_components(coo_array((np.ones(len(ends[0])), ends), (size, size)), directed=False)[1]
    return first_equal(labels + 1)
