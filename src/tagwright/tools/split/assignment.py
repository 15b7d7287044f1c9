"""The four ways to assign posts to train, dev and test: at random, by time, by group and per user.

Randomness comes from a hash of the seed and a row's number or a group's name, so a split is the same on any
machine and with any version of Python or NumPy. Published manifests rely on that, so no result may change.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Doubles, Mask

TRAIN, DEV, TEST = range(3)
PART_NAMES = {TRAIN: "train", DEV: "dev", TEST: "test"}

Assignment = NDArray[np.int8]
"""`TRAIN`, `DEV` or `TEST` for each post."""
Sizes = dict[int, float]
"""The size of each held-out part, in the order of filling: a share of the posts if below 1, else a number."""


def assign_at_random(n_posts: int, sizes: Sizes, seed: int) -> Assignment:
    parts = np.full(n_posts, TRAIN, np.int8)
    _hold_out_first(parts, _shuffle(range(n_posts), seed), sizes, n_posts)
    return parts


def assign_by_time(times: Doubles, sizes: Sizes) -> Assignment:
    """Hold out the newest posts. Equal times stay together, and posts with no time go to train."""
    parts = np.full(len(times), TRAIN, np.int8)
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    for n_filled, (part, size) in enumerate(sizes.items()):
        n_reserved = len(sizes) - n_filled  # One time for train, and one for each part still to fill.
        n_newer = np.cumsum(counts[n_reserved:][::-1])
        if not len(n_newer):
            break
        cut = len(distinct) - 1 - int(np.abs(n_newer - _to_count(size, len(times))).argmin())
        parts[(times >= distinct[cut]) & (parts == TRAIN)] = part
        distinct, counts = distinct[:cut], counts[:cut]
    return parts


def assign_by_group(groups: Sequence[str], sizes: Sizes, seed: int) -> Assignment:
    """Keep each group in one part. A post with no group is a group of its own."""
    keys = [f"={group}" if group else str(row) for row, group in enumerate(groups)]
    group_sizes = Counter(keys)
    distinct = list(group_sizes)
    part_of = {distinct[index]: TRAIN for index in _shuffle(distinct, seed)}
    for part, size in sizes.items():
        available = {key: group_sizes[key] for key in part_of if part_of[key] == TRAIN}
        part_of.update(dict.fromkeys(_pick_groups(available, _to_count(size, len(keys))), part))
    return np.array([part_of[key] for key in keys], np.int8)


def assign_per_user(
    users: Sequence[str], sizes: Sizes, seed: int, times: Doubles | None = None
) -> Assignment:
    """Hold out some of each user's posts: the newest if there are times, with ties broken at random.

    Every user keeps a post in train. A post that lacks a user, or a time where times count, goes there too.
    """
    order = np.array(_shuffle(range(len(users)), seed), np.int64)
    eligible: Mask = np.array([bool(user) for user in users], np.bool_)
    if times is not None:
        order = order[np.argsort(-times[order], kind="stable")]
        eligible &= ~np.isnan(times)
    rows_by_user = defaultdict(list)
    for row in order[eligible[order]].tolist():
        rows_by_user[users[row]].append(row)
    parts, n_posts = np.full(len(users), TRAIN, np.int8), Counter(users)
    for user, rows in rows_by_user.items():
        _hold_out_first(parts, rows, sizes, n_posts[user])
    return parts


def _hold_out_first(parts: Assignment, rows: list[int], sizes: Sizes, total: int) -> None:
    """Give each part its count of the first rows, as long as one of the total is left for train."""
    start = 0
    for part, size in sizes.items():
        end = min(start + _to_count(size, total), total - 1)
        parts[rows[start:end]] = part
        start = end


def _pick_groups(group_sizes: dict[str, int], n_wanted: int) -> list[str]:
    """Take in turn each group that brings the count nearer to `n_wanted`, or else the smallest. Leave one."""
    picked = []
    for key, size in group_sizes.items():
        if size < 2 * n_wanted:
            picked.append(key)
            n_wanted -= size
    return (picked or sorted(group_sizes, key=group_sizes.__getitem__)[:1])[: len(group_sizes) - 1]


def _to_count(size: float, total: int) -> int:
    return int(size) if size >= 1 else max(1, math.floor(size * total + 0.5))


def _shuffle(keys: Iterable[object], seed: int) -> list[int]:
    """Return the keys' positions, in the order of their hashes."""
    texts = (f"{seed}:{key}".encode("utf-8", "surrogatepass") for key in keys)
    hashes = [blake2b(text, digest_size=8).digest() for text in texts]
    return sorted(range(len(hashes)), key=hashes.__getitem__)
