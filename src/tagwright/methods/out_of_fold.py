"""Training posts held out so that they stand to the rest as future queries will stand to them all."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from tagwright.arrays import Array, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.posts import Posts
from tagwright.features.near_copies import first_equal, repeat_groups, row_hashes
from tagwright.features.views import DENSE, Views
from tagwright.methods.groups import number_values, shares_items

_FOLDS = 5
_MOST_USER_FOLDS = 10
_LEAST_HELD_BY_USER = 200
"""A ranker learns nothing from a handful of users' last posts."""
_MOST_TIME_FOLDS = 3
_POSTS_FOR_TIME_FOLDS = 8000
"""With fewer, the newest posts are too few to learn from, and all are needed."""
_LEAD_CHARACTERS = 100
_MOST_COPIES = 10


class Fold(NamedTuple):
    """Row numbers, rising. No row is held out in two folds."""

    learnt: Offsets
    held: Offsets


def plan_folds(posts: Posts, wanted: int, runtime: Runtime) -> list[Fold]:
    """Folds that hold out about `wanted` posts between them, or as many as they can.

    No held-out post repeats a post that its fold learns from.
    """
    users, times, random = number_values(posts, "user")[1], posts.times(), runtime.random()
    enough = max(min(wanted, len(posts) / _FOLDS), min(2 * _LEAST_HELD_BY_USER, len(posts))) / 2
    groups = repeat_groups(posts)
    if shares_items(posts) and _held_by_user(users) >= enough:
        folds = _by_user(users, times, random)
    elif len(posts) >= _POSTS_FOR_TIME_FOLDS and len(np.unique(times[~np.isnan(times)])) > 365:
        folds = _by_time(times, wanted)
    else:
        folds = _by_content(posts, groups, wanted, runtime.seed)
    folds = [
        fold._replace(held=fold.held[~np.isin(groups[fold.held], groups[fold.learnt])]) for fold in folds
    ]
    folds = [fold for fold in folds if len(fold.learnt) and len(fold.held)]
    before = np.cumsum([0, *(len(fold.held) for fold in folds)])
    return [
        fold._replace(held=np.sort(random.permutation(fold.held)[:wanted]))
        for fold, done in zip(folds, before, strict=False)
        if done < 0.8 * wanted
    ]


def partition(posts: Posts, count: int, runtime: Runtime) -> list[Fold]:
    """Folds that hold out every post once. Another user's tags for the same text may speak for a post."""
    leads = [lead and lead + user for lead, user in zip(_leads(posts), posts.strings("user"), strict=True)]
    firsts = first_equal(row_hashes(repeat_groups(posts).tolist(), posts.strings("user")))
    parts = _parts_by(leads, count, runtime.seed)[firsts]
    if len(np.unique(parts)) < 2:
        parts = np.arange(len(posts)) % count
    return [_fold(parts != part, parts == part) for part in np.unique(parts)]


def one_of_each(groups: Offsets, rows: Offsets) -> Offsets:
    """Keep the first of the `rows` in each group of repeats, so that a margin of error stays true."""
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


@dataclass(frozen=True)
class Rehearsal:
    """A fold's own training set, which knows nothing of the held-out posts, not even their words."""

    learnt: Dataset
    views: Views | None
    """None where the views were given ready, and so cannot be fitted again."""

    @classmethod
    def of(cls, dataset: Dataset, fold: Fold, views: Collection[str], runtime: Runtime) -> Self:
        if dataset.posts.features is not None or not dataset.posts.has_text():
            return cls(dataset.take(fold.learnt), None)
        learnt = replace(dataset, views={}).take(fold.learnt)
        fitted, matrices = Views.fit(learnt.posts, views, runtime)
        unfitted = {
            name: view.take(fold.learnt) for name, view in dataset.views.items() if name not in matrices
        }
        return cls(replace(learnt, views=matrices | unfitted), fitted)

    def as_seen(self, held: Dataset, runtime: Runtime) -> Dataset:
        """With views by this fold's features."""
        if not self.views:
            return held
        views = {**held.views, **self.views.compute(held.posts, runtime)}
        if DENSE in held.views:
            views[DENSE] = held.views[DENSE].refreshed(held.posts, runtime)
        return replace(held, views=views)


def _held_by_user(users: Ids) -> int:
    """How many posts `_by_user` can hold out. A user's first post is never among them."""
    return int((np.bincount(users[users >= 0]) - 1).clip(0, _MOST_USER_FOLDS).sum())


def _by_user(users: Ids, times: Array, random: np.random.Generator) -> list[Fold]:
    """Where many people tag the same items: each user's last post, then the last but one, and so on."""
    order = np.lexsort((random.random(len(users)), -times, users))
    first, after = (users[order].searchsorted(users[order], side) for side in ("left", "right"))
    from_last, earlier = np.empty((2, len(users)), np.int64)
    from_last[order], earlier[order] = np.arange(len(users)) - first, after - np.arange(len(users)) - 1
    folds = []
    for turn in range(_MOST_USER_FOLDS):
        has_past = (users >= 0) & (from_last + earlier > turn)
        folds.append(_fold(~has_past | (from_last > turn), has_past & (from_last == turn) & (earlier > 0)))
    return folds


def _by_time(times: Array, wanted: int) -> list[Fold]:
    """The newest posts, then those before them, each block with what came earlier."""
    age = np.empty(len(times), np.int64)
    age[np.argsort(-times, kind="stable")] = np.arange(len(times))
    blocks = age // min(wanted, len(times) // 6)
    return [_fold(blocks > block, blocks == block) for block in range(_MOST_TIME_FOLDS)]


def _by_content(posts: Posts, groups: Offsets, wanted: int, seed: int) -> list[Fold]:
    parts = _parts_by(_leads(posts), max(_FOLDS, len(posts) // wanted), seed)[groups]
    return [_fold(parts != part, parts == part) for part in range(_FOLDS)]


def _leads(posts: Posts) -> list[str]:
    texts = zip(posts.strings("title"), posts.strings("text"), strict=True)
    return [(text or title)[:_LEAD_CHARACTERS] for title, text in texts]


def _parts_by(leads: list[str], count: int, seed: int) -> Array:
    """At random. Posts that begin alike stay together: a copy of a query would flatter every source."""
    uses, most_copies = Counter(leads), max(_MOST_COPIES, len(leads) // 100)
    # A beginning that very many posts share is a form's boilerplate.
    leads = [lead if lead and uses[lead] <= most_copies else str(row) for row, lead in enumerate(leads)]
    return np.array([xxh3_64_intdigest(lead.encode(errors="replace"), seed) % count for lead in leads])


def _fold(learnt: Array, held: Array) -> Fold:
    return Fold(np.flatnonzero(learnt), np.flatnonzero(held))
