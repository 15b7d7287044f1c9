"""Finds the posts that duplicate another, exactly or nearly.

Two texts are near duplicates if about half of their runs of three words (shingles) are the same, as estimated
by MinHash (Broder, 1997). They must also have the same media, and must not be different users' posts on one
item, which are votes. Several rules keep boilerplate from passing for a duplicate, or from hiding one:

- Shingles that many posts have belong to a template, and do not count.
- Many edited copies of one post look like a template too. So posts with next to nothing but common shingles
  are compared again on all their shingles, and are duplicates if their tags agree.
- A short text needs the very same words, but for a common first or last word such as "[closed]".
- A stock text such as "Annual report", or a stock picture, comes with too many variants to be one post.

Split manifests of version 2 rely on these groups, with `Folding.CASE`, so the constants are a part of that
format.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, dropwhile, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Hashes, Ids, Offsets, to_offsets
from tagwright.core.duplicates import add_content_hashes, content_hashes, media_hashes
from tagwright.core.folding import Folding, fold_variants
from tagwright.core.parts import Parts, split_posts
from tagwright.core.posts import TEXT_FIELDS, Posts
from tagwright.core.runtime import Runtime
from tagwright.features.text import split_texts, text_chunks
from tagwright.kernels.minhash import MAX_COUNT, compute_minhashes, count_shingles
from tagwright.kernels.sparse import Indices

GROUP = "duplicate group"
"""The column that keeps `Duplicates.groups` with the posts, so that they are found only once."""
N_COPIES = "number of copies"
"""The column that says how many of the given posts each one stands for, after its copies were left out."""

_MAX_VARIANTS = 16
"""Whatever more than this many different posts share is a template, a stock phrase or a stock picture."""
_MAX_STOCK_TEXT_CHARACTERS = 60
"""Many users do not write a longer text by chance."""
_MIN_SHINGLES = 6
"""Shorter texts are duplicates only if they have the very same words, but for a marker."""
_MAX_POSTS_PER_OWN_SHINGLE = 4
"""A shingle that so few posts have counts as their own."""
_MAX_EDITED_SHINGLES = 12
"""This is about four changed words. A post with more of its own is no mere edit of what many posts share."""
_MIN_MARKED_WORDS = 3
_MIN_SIMILARITY = 0.5
_N_MINHASHES = 64
_USUAL_COUNTER_BITS, _MAX_COUNTER_BITS = 27, 32
_COUNTERS_AT_ONCE = 1 << 22
_ONE_THREAD = Runtime(1)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.array([xxh3_64_intdigest(b"", seed) >> 32 | 1 for seed in range(_N_MINHASHES)], np.uint32)

_Links = tuple[Offsets, Offsets]
"""Pairs of rows that belong together, as two equally long arrays."""


class Duplicates(NamedTuple):
    """Sets of duplicates. Each array holds the first row of each post's set, which is its own if it is alone.

    Attributes:
        copies: (posts,). The sets of posts with the same content, or nearly so.
        groups: (posts,). Those sets, joined where posts have the same media under different texts.
    """

    copies: Offsets
    groups: Offsets


def find_duplicates(
    posts: Posts, folding: Folding = Folding.VARIANTS, runtime: Runtime = _ONE_THREAD
) -> Duplicates:
    """Find the exact and near duplicates among the posts, in time and memory linear in their number."""
    rows = np.arange(len(posts))
    exact = first_occurrence(content_hashes(add_content_hashes(posts, runtime)))
    if posts.features is not None:
        return Duplicates(exact, exact)
    distinct, media = np.flatnonzero(exact == rows), media_hashes(posts)
    links = [_list_links(exact)]
    if posts.has_text():
        texts = posts if len(distinct) == len(posts) else posts.take(distinct)
        similar = _link_similar_texts(texts, media[distinct], folding, runtime)
        links += [(distinct[a], distinct[b]) for a, b in similar]
    copies = _dissolve_stock_texts(_connected_components(len(posts), links), posts)
    if not media.any():
        return Duplicates(copies, copies)
    same_media = first_occurrence(np.where(media > 0, media + _hash_items(posts)[1], 0))
    same_media = np.where(_count_variants(same_media, copies) > _MAX_VARIANTS, rows, same_media)
    return Duplicates(copies, _connected_components(len(posts), [(rows, copies), (rows, same_media)]))


def duplicate_groups(posts: Posts, folding: Folding = Folding.VARIANTS) -> Offsets:
    """Return the first row of each post's group of duplicates, from the `GROUP` column if there is one."""
    if posts.has(GROUP):
        return first_occurrence(np.array(posts.columns[GROUP], np.uint64) + np.uint64(1))
    return find_duplicates(posts, folding).groups


def add_duplicate_groups(posts: Posts, groups: Offsets) -> Posts:
    """Return the posts with their groups in the `GROUP` column."""
    return posts.with_column(GROUP, groups)


def first_occurrence(keys: Array) -> Offsets:
    """Return the first row that has each row's key. The key 0 equals no other."""
    firsts, ordered = np.arange(len(keys)), np.sort(keys)
    # Sorting the keys alone is many times faster than finding their order, and most keys occur only once.
    repeated = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    if len(repeated):
        may_repeat = np.zeros(1 << (16 * min(len(repeated), 1 << 20)).bit_length(), np.bool_)
        may_repeat[repeated & (len(may_repeat) - 1)] = True
        rows = np.flatnonzero(may_repeat[keys & (len(may_repeat) - 1)] & (keys != 0))
        _, first, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
        firsts[rows] = rows[first[inverse]]
    return firsts


def hash_rows(*columns: Any) -> Hashes:
    """Hash each row of some equally long columns of strings or numbers."""
    rows = (ascii(row).encode() for row in zip(*columns, strict=True))
    return np.fromiter(map(xxh3_64_intdigest, rows), np.uint64)


def _hash_items(posts: Posts) -> tuple[Hashes, Hashes]:
    """Hash each post's item, and its user if it has an item: different users' posts on it are votes."""
    if not posts.has("item"):
        return (np.broadcast_to(hash_rows([""]), len(posts)),) * 2
    items = posts.strings("item")
    return hash_rows(items), hash_rows(
        item and user for user, item in zip(posts.strings("user"), items, strict=True)
    )


def _dissolve_stock_texts(copies: Offsets, posts: Posts) -> Offsets:
    """Dissolve the sets that only share a stock text, such as "Annual report" or "untitled".

    Such a text comes with very many sets of tags, or is short and comes with very many users, or is on much
    of the data with differing tags.
    """
    sizes = np.bincount(copies)[copies]
    rows = np.flatnonzero(sizes > _MAX_VARIANTS)
    suspects = posts.take(rows)
    texts = zip(*map(suspects.strings, TEXT_FIELDS), strict=True)
    is_short = [len(title) + len(text) <= _MAX_STOCK_TEXT_CHARACTERS for title, text in texts]
    context = (
        [value if short else "" for value, short in zip(suspects.strings(field), is_short, strict=True)]
        for field in ("user", "lang", "category")
    )
    variants = _count_variants(copies[rows], hash_rows(map(sorted, suspects.tag_lists()), *context))
    differing = (variants > 1) | (not posts.has("tags"))
    stock = rows[(variants > _MAX_VARIANTS) | (differing & (sizes[rows] > len(posts) / 10))]
    copies[stock] = stock
    return copies


def _count_variants(sets: Offsets, variants: Array) -> Offsets:
    """Return, for each row, how many different variants its set holds."""
    distinct = np.unique(np.stack([sets, variants.astype(np.int64)]), axis=1)[0]
    return np.bincount(distinct)[sets]


def _link_similar_texts(posts: Posts, media: Hashes, folding: Folding, runtime: Runtime) -> Iterator[_Links]:
    """Yield pairs of rows that have the same media, and the same words or nearly so."""
    # In a small collection, a template has fewer posts to show itself on.
    max_posts = min(_MAX_VARIANTS, max(2, len(posts) // 8))
    signatures, (n_own, n_rare, n_all), words = _compute_signatures(posts, max_posts, folding, runtime)
    items, users = _hash_items(posts)
    scope = media + users  # Only posts with the same scope can be duplicates.
    yield _list_links(first_occurrence(np.where(words > 0, words + scope + items, 0)))
    yield from _link_similar_signatures(np.flatnonzero(n_rare >= _MIN_SHINGLES), signatures, scope)
    del signatures
    short = np.flatnonzero(n_rare < 2 * _MIN_SHINGLES)  # Also the longer copy of a short text.
    parts = split_posts(posts.take(short), runtime)
    for rows, firsts in _link_marked_copies(parts, (scope + items)[short], len(posts), folding):
        yield short[rows], short[firsts]
    common = np.flatnonzero((n_own <= _MAX_EDITED_SHINGLES) & (n_all - n_rare >= _MIN_SHINGLES))
    if len(common) and posts.has("tags"):
        yield common, common[_group_edited_copies(posts.take(common), scope[common], posts, folding, runtime)]


def _list_links(firsts: Offsets) -> _Links:
    """Link each row that is not the first of its set to the one that is."""
    later = np.flatnonzero(firsts != np.arange(len(firsts)))
    return later, firsts[later]


def _link_marked_copies(
    parts: Parts[Posts], scope: Hashes, n_posts: int, folding: Folding
) -> Iterator[_Links]:
    """Yield the pairs of short texts that differ only by a marker at one end, such as "Re:" or "[closed]".

    A marker is a word that begins, or ends, a tenth of all the `n_posts` posts.
    """
    uses: Counter[tuple[int, str]] = Counter()
    for counted in parts.map(partial(_count_end_words, folding)):
        uses.update(counted)
    common = [pair for pair, count in uses.items() if count > max(_MAX_VARIANTS, n_posts / 10)]
    for step in (1, -1):
        if markers := {word for direction, word in common if direction == step}:
            hashes = np.concatenate(list(parts.map(partial(_hash_unmarked, folding, step, markers))))
            yield _list_links(first_occurrence(np.where(hashes > 0, hashes + scope, 0)))


def _list_words(posts: Posts, folding: Folding) -> Iterator[list[str]]:
    for pair in zip(*map(posts.strings, TEXT_FIELDS), strict=True):
        yield re.findall(r"\w+", fold_variants(" ".join(pair).casefold(), folding))


def _count_end_words(folding: Folding, posts: Posts) -> Counter[tuple[int, str]]:
    """Count the texts' first words under 1, and their last words under -1."""
    texts = (words for words in _list_words(posts, folding) if len(words) > _MIN_MARKED_WORDS)
    return Counter(pair for words in texts for pair in ((1, words[0]), (-1, words[-1])))


def _hash_unmarked(folding: Folding, step: int, markers: set[str], posts: Posts) -> Hashes:
    """Hash each text without the markers at its start, or its end if `step` is -1. Few words give 0."""
    unmarked = [[*dropwhile(markers.__contains__, words[::step])] for words in _list_words(posts, folding)]
    return hash_rows(unmarked) * np.array([len(words) >= _MIN_MARKED_WORDS for words in unmarked], np.bool_)


def _group_edited_copies(
    posts: Posts, scope: Hashes, all_posts: Posts, folding: Folding, runtime: Runtime
) -> Offsets:
    """Return the first row of each post's copies, among `posts` that consist of common shingles.

    Similar posts are a form that was filled in if their tags differ, or if such sets mostly have a tag to
    themselves, as each supplier's monthly bills do.
    """
    rows, tags = np.arange(len(posts)), posts.tag_lists()
    signatures = _compute_signatures(posts, MAX_COUNT, folding, runtime)[0]
    sets = _connected_components(len(posts), list(_link_similar_signatures(rows, signatures, scope)))
    sets = np.where(_count_variants(sets, hash_rows(map(sorted, tags))) > 1, rows, sets)
    sizes, uses = np.bincount(sets)[sets], Counter(chain.from_iterable(all_posts.tag_lists()))
    owns_a_tag = [any(2 * sizes[row] > uses[tag] for tag in tags[row]) for row in rows[sizes > 1]]
    return rows if 2 * sum(owns_a_tag) > len(owns_a_tag) else sets


def _link_similar_signatures(rows: Offsets, signatures: Array, scope: Hashes) -> Iterator[_Links]:
    """Yield the pairs among `rows` that have the same scope and similar signatures."""
    # Only texts that agree on a whole band of three hashes are compared.
    for start in range(0, _N_MINHASHES - 2, 3):
        keys = scope.copy()
        for hashes in signatures[start : start + 3]:
            keys *= _MIX
            keys += hashes
        later, first = (rows[ends] for ends in _list_links(first_occurrence(keys[rows])))
        similar = (signatures[:, later] == signatures[:, first]).mean(0) >= _MIN_SIMILARITY
        yield later[similar], first[similar]


class _Shingles(NamedTuple):
    """The distinct shingles of some posts. Post `p` has `hashes[indptr[p] : indptr[p + 1]]`."""

    indptr: Offsets
    hashes: Indices


def _compute_signatures(
    posts: Posts, max_posts: int, folding: Folding, runtime: Runtime
) -> tuple[Array, Ids, Hashes]:
    """Compute each post's MinHash over its rare shingles, which are those in at most `max_posts` posts.

    Returns:
        The (`_N_MINHASHES`, posts) signatures; the (3, posts) numbers of own, rare and all shingles; and a
        hash of all the words of each post.
    """
    summaries: list[tuple[int, Hashes]] = []
    shingles = split_posts(posts, runtime).derive(partial(_extract_shingles, folding), summaries.append)
    n_characters, word_hashes = zip(*summaries, strict=True)
    sign = partial(_sign_part, *_flag_shingles(shingles, sum(n_characters), max_posts))
    signatures, sizes = np.empty((_N_MINHASHES, len(posts)), np.uint16), np.empty((3, len(posts)), np.int32)
    bounds = to_offsets(list(map(len, word_hashes)))
    for (start, stop), signed in zip(pairwise(bounds), shingles.map(sign), strict=True):
        signatures[:, start:stop], sizes[:, start:stop] = signed
    return signatures, sizes, np.concatenate(word_hashes)


def _extract_shingles(folding: Folding, posts: Posts) -> tuple[_Shingles, tuple[int, Hashes]]:
    """Return the posts' shingles; and their number of characters, with a hash of each one's words."""
    n_characters, chunks = 0, []
    for texts in text_chunks(posts):
        n_characters += sum(map(len, texts))
        words = split_texts(texts, folding)
        bounds, hashes = words.indptr[::2], words.hashes
        rows = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        shingles = ((hashes[:-2] * _MIX + hashes[1:-1]) * _MIX + hashes[2:]) * _MIX >> np.uint64(32)
        cells = np.sort((rows[2:] << 32 | shingles.view(np.int64))[rows[2:] == rows[:-2]])
        cells = cells[np.diff(cells, prepend=-1) != 0]
        lengths = np.diff(cells.searchsorted(np.arange(len(bounds)) << 32))
        positions = (np.arange(len(rows)) - bounds[rows]).view(np.uint64)
        sums = np.zeros(len(rows) + 1, np.uint64)
        np.cumsum(hashes * (positions * np.uint64(2) + np.uint64(1)), out=sums[1:])
        chunks.append((lengths, cells.astype(np.uint32), np.diff(sums[bounds])))
    lengths, shingles, word_hashes = map(np.concatenate, zip(*chunks, strict=True))
    return _Shingles(to_offsets(lengths), shingles), (n_characters, word_hashes)


def _flag_shingles(shingles: Parts[_Shingles], n_characters: int, max_posts: int) -> tuple[int, Array]:
    """Count the posts that have each shingle, and return `mask` and `flags` for `compute_minhashes`."""
    # A table of counters stands in for the shingles themselves, which would not fit in memory. From its usual
    # limit it grows again where chance alone would make rare shingles look common.
    n_bits = n_characters.bit_length() + 1
    counts = np.zeros(1 << min(n_bits, max(_USUAL_COUNTER_BITS, n_bits - 6), _MAX_COUNTER_BITS), np.uint8)
    for hashes in shingles.map(attrgetter("hashes")):
        count_shingles(hashes, len(counts) - 1, counts)
    flags = np.empty((-(-len(counts) // 8), 2), np.uint8)
    for column, limit in enumerate((_MAX_POSTS_PER_OWN_SHINGLE, max_posts)):
        for start in range(0, len(counts), _COUNTERS_AT_ONCE):
            bits = np.packbits(counts[start : start + _COUNTERS_AT_ONCE] <= limit, bitorder="little")
            flags[start // 8 :][: len(bits), column] = bits
    return len(counts) - 1, flags


def _sign_part(mask: int, flags: Array, shingles: _Shingles) -> tuple[Array, Ids]:
    """Return a part's columns of the signatures and of the numbers of shingles."""
    n_posts = len(shingles.indptr) - 1
    least, sizes = np.full((n_posts, _N_MINHASHES), 0xFFFFFFFF, np.uint32), np.zeros((3, n_posts), np.int32)
    compute_minhashes(*shingles, mask, flags, _MULTIPLIERS, least, sizes)
    least[sizes[1] == 0], sizes[2] = 0, np.diff(shingles.indptr)
    return least.T.astype(np.uint16, order="C"), sizes


def _connected_components(n_rows: int, links: list[_Links]) -> Offsets:
    """Return the first row of each row's connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = tuple(map(np.concatenate, zip(*links, strict=True)))
    graph = coo_array((np.ones(len(ends[0])), ends), (n_rows, n_rows))
    _, labels = connected_components(graph, directed=False)
    return first_occurrence(labels + 1)
