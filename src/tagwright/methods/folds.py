"""Splitting training posts into folds whose held-out posts resemble future queries.

Where many users tag the same items, each user's last posts are held out. Otherwise the newest posts are, if
there are enough dated ones. Failing that, they are drawn at random. Duplicates never straddle a fold.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Ids, Mask, Offsets
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.features.near_duplicates import duplicate_groups, first_occurrence, hash_rows
from tagwright.methods.fields import has_shared_items, index_field

_N_RANDOM_FOLDS = 5
_MAX_USER_FOLDS = 10
_MIN_HELD_OUT_BY_USER = 200
"""A ranker learns nothing from a handful of users' last posts."""
_MAX_TIME_FOLDS = 3
_MIN_POSTS_FOR_TIME_FOLDS = 8000
"""With fewer, the newest posts are too few to learn from, and all are needed."""
_MIN_DISTINCT_TIMES = 366
_PREFIX_CHARACTERS = 100
_MAX_SHARED_PREFIX = 10
"""A beginning that more posts than this share (and over 1% of them) is a form's boilerplate."""


class Fold(NamedTuple):
    """The rows to train on and the rows to hold out, both sorted. No row is held out in two folds."""

    train: Offsets
    held_out: Offsets


def plan_folds(posts: Posts, n_held_out: int, runtime: Runtime) -> list[Fold]:
    """Return folds that hold out about `n_held_out` posts between them, or as many as they can.

    No held-out post is a duplicate of a post that its fold trains on.
    """
    users, times, random = index_field(posts, "user")[1], posts.times(), runtime.random()
    groups = duplicate_groups(posts)
    if has_shared_items(posts) and _has_enough_user_history(users, n_held_out):
        folds = _split_by_user(users, times, random)
    elif has_enough_dates(times):
        folds = _split_by_time(times, n_held_out)
    else:
        folds = _split_at_random(posts, groups, n_held_out, runtime.seed)

    planned, total = [], 0
    for train, rows in folds:
        held_out = rows[~np.isin(groups[rows], groups[train])]
        if len(train) and len(held_out) and total < 0.8 * n_held_out:
            planned.append(Fold(train, np.sort(random.permutation(held_out)[:n_held_out])))
            total += len(held_out)
    return planned


def partition_folds(posts: Posts, n_folds: int, runtime: Runtime) -> list[Fold]:
    """Return folds that hold out every post exactly once.

    Duplicates stay together only if they have the same user, since another user's tags for the same text are
    independent evidence.
    """
    users = posts.strings("user")
    prefixes = [prefix and prefix + user for prefix, user in zip(_prefixes(posts), users, strict=True)]
    firsts = first_occurrence(hash_rows(duplicate_groups(posts).tolist(), users))
    parts = _hash_into_parts(prefixes, n_folds, runtime.seed)[firsts]
    if len(np.unique(parts)) < 2:
        parts = np.arange(len(posts)) % n_folds
    return [_make_fold(parts != part, parts == part) for part in np.unique(parts)]


def first_of_groups(groups: Offsets, rows: Offsets) -> Offsets:
    """Keep only the first of `rows` in each group of duplicates, so that a margin of error stays true."""
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def _has_enough_user_history(users: Ids, n_held_out: int) -> bool:
    # A user's first post is never held out.
    available = (np.bincount(users[users >= 0]) - 1).clip(0, _MAX_USER_FOLDS).sum()
    wanted = max(min(n_held_out, len(users) / _N_RANDOM_FOLDS), min(2 * _MIN_HELD_OUT_BY_USER, len(users)))
    return bool(available >= wanted / 2)


def has_enough_dates(times: Array) -> bool:
    """Return whether the posts' times, NaN if unknown, can tell which are the newest."""
    return (
        len(times) >= _MIN_POSTS_FOR_TIME_FOLDS
        and len(np.unique(times[~np.isnan(times)])) >= _MIN_DISTINCT_TIMES
    )


def _split_by_user(users: Ids, times: Array, random: np.random.Generator) -> list[Fold]:
    """Hold out each user's last post, then the last but one, and so on."""
    order = np.lexsort((random.random(len(users)), -times, users))
    start, stop = (users[order].searchsorted(users[order], side) for side in ("left", "right"))
    n_later, n_earlier = np.empty((2, len(users)), np.int64)
    n_later[order], n_earlier[order] = np.arange(len(users)) - start, stop - np.arange(len(users)) - 1
    folds = []
    for turn in range(_MAX_USER_FOLDS):
        takes_part = (users >= 0) & (n_later + n_earlier > turn)
        held_out = takes_part & (n_later == turn) & (n_earlier > 0)
        folds.append(_make_fold(~takes_part | (n_later > turn), held_out))
    return folds


def _split_by_time(times: Array, n_held_out: int) -> list[Fold]:
    """Hold out the newest block of posts, then the block before it, training each on older posts only."""
    age = np.empty(len(times), np.int64)
    age[np.argsort(-times, kind="stable")] = np.arange(len(times))
    blocks = age // min(n_held_out, len(times) // 6)
    return [_make_fold(blocks > block, blocks == block) for block in range(_MAX_TIME_FOLDS)]


def _split_at_random(posts: Posts, groups: Offsets, n_held_out: int, seed: int) -> list[Fold]:
    n_parts = max(_N_RANDOM_FOLDS, len(posts) // n_held_out)
    parts = _hash_into_parts(_prefixes(posts), n_parts, seed)[groups]
    return [_make_fold(parts != part, parts == part) for part in range(_N_RANDOM_FOLDS)]


def _prefixes(posts: Posts) -> list[str]:
    texts = zip(posts.strings("title"), posts.strings("text"), strict=True)
    return [(text or title)[:_PREFIX_CHARACTERS] for title, text in texts]


def _hash_into_parts(prefixes: list[str], n_parts: int, seed: int) -> Array:
    """Assign posts to random parts. Posts that begin alike stay together, as a copy flatters any method."""
    counts, max_shared = Counter(prefixes), max(_MAX_SHARED_PREFIX, len(prefixes) // 100)
    keys = (text if text and counts[text] <= max_shared else str(row) for row, text in enumerate(prefixes))
    return np.array([xxh3_64_intdigest(key.encode(errors="replace"), seed) % n_parts for key in keys])


def _make_fold(train: Mask, held_out: Mask) -> Fold:
    return Fold(np.flatnonzero(train), np.flatnonzero(held_out))


def find_eligible_tags(counts: Array, fold_counts: Array, n_listed: int, random: np.random.Generator) -> Mask:
    """Rule out the tags that are in the vocabulary only because a held-out post has them.

    A given list may have been drawn from these very posts, and so hold their new tags but not those of later
    posts. It shows by having fewer unused tags than the collection must have (Chao, 1984). Only that share of
    the held-out posts' new tags then stays eligible.

    Args:
        counts: (tags,): how many of all the posts have each tag.
        fold_counts: (tags,): how many of those that are not held out do.
        n_listed: How many of the first tags come from a given list.
        random: It chooses the share.
    """
    once, twice, unused = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2), counts[:n_listed] == 0
    coverage = unused.sum() / max(once * (once - 1) / (2 * twice + 2), 1)
    eligible: Mask = fold_counts > 0
    eligible[:n_listed] |= unused | (random.random(n_listed) < coverage)
    return eligible
