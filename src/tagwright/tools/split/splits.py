"""Which posts are for training, development and testing.

Chance is a hash of the seed and a row's number or a group's name, so a split is the same on any machine and
with any version of Python or NumPy. Manifests that people have published rely on that.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Doubles, Mask

TRAIN, DEV, TEST = range(3)
Sides = NDArray[np.int8]
"""`TRAIN`, `DEV` or `TEST` for each post."""
Sizes = dict[int, float]
"""How much each held-out side takes, in turn: a share of the posts if below 1, or else a number of them."""


def at_random(posts: int, sizes: Sizes, seed: int) -> Sides:
    sides = np.full(posts, TRAIN, np.int8)
    _deal(sides, _shuffled(range(posts), seed), sizes, posts)
    return sides


def by_time(times: Doubles, sizes: Sizes) -> Sides:
    """Hold out the newest posts. Equal times stay together, and posts with no time are for training."""
    sides = np.full(len(times), TRAIN, np.int8)
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    for taken, (side, size) in enumerate(sizes.items()):
        spared = len(sizes) - taken  # A moment for training, and one for each side still to come.
        newer = np.cumsum(counts[spared:][::-1])
        if not len(newer):
            break
        cut = len(moments) - 1 - int(np.abs(newer - _count(size, len(times))).argmin())
        sides[(times >= moments[cut]) & (sides == TRAIN)] = side
        moments, counts = moments[:cut], counts[:cut]
    return sides


def by_group(groups: Sequence[str], sizes: Sizes, seed: int) -> Sides:
    """Keep each group on one side. A post with no group is a group of its own."""
    names = [f"={group}" if group else str(row) for row, group in enumerate(groups)]
    members = Counter(names)
    side_of = dict.fromkeys(members, TRAIN)
    distinct = list(members)
    shuffled = [distinct[at] for at in _shuffled(distinct, seed)]
    for side, size in sizes.items():
        free = {name: members[name] for name in shuffled if side_of[name] == TRAIN}
        side_of.update(dict.fromkeys(_filling(free, _count(size, len(names))), side))
    return np.array([side_of[name] for name in names], np.int8)


def per_user(users: Sequence[str], sizes: Sizes, seed: int, times: Doubles | None = None) -> Sides:
    """Hold out some of each user's posts: the newest if there are times, with ties broken by chance.

    Every user keeps a post for training. So does a post with no user, or with no time where times count.
    """
    order = np.array(_shuffled(range(len(users)), seed), np.int64)
    eligible: Mask = np.array([bool(user) for user in users], np.bool_)
    if times is not None:
        order = order[np.argsort(-times[order], kind="stable")]
        eligible &= ~np.isnan(times)
    rows_of = defaultdict(list)
    for row in order[eligible[order]].tolist():
        rows_of[users[row]].append(row)
    sides, totals = np.full(len(users), TRAIN, np.int8), Counter(users)
    for user, rows in rows_of.items():
        _deal(sides, rows, sizes, totals[user])
    return sides


def _deal(sides: Sides, rows: list[int], sizes: Sizes, total: int) -> None:
    """Give each side its count of the first rows, as long as one of the total is left for training."""
    start = 0
    for side, size in sizes.items():
        end = min(start + _count(size, total), total - 1)
        sides[rows[start:end]] = side
        start = end


def _filling(members: dict[str, int], wanted: int) -> list[str]:
    """The groups that, taken in turn, each bring the count nearer to what is wanted; else the smallest."""
    chosen = []
    for name, count in members.items():
        if count < 2 * wanted:
            chosen.append(name)
            wanted -= count
    return (chosen or sorted(members, key=members.__getitem__)[:1])[: len(members) - 1]


def _count(size: float, total: int) -> int:
    return int(size) if size >= 1 else max(1, math.floor(size * total + 0.5))


def _shuffled(keys: Iterable[object], seed: int) -> list[int]:
    """The keys' positions, in the order of their hashes."""
    texts = (f"{seed}:{key}".encode("utf-8", "surrogatepass") for key in keys)
    hashes = [blake2b(text, digest_size=8).digest() for text in texts]
    return sorted(range(len(hashes)), key=hashes.__getitem__)
