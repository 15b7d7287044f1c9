"""Held-out posts for a study that was given none, and the training set that a method would see."""

from dataclasses import replace

import numpy as np

from tagwright.arrays import Offsets
from tagwright.data.posts import Posts
from tagwright.errors import DataError
from tagwright.jobs.runtime import Runtime
from tagwright.methods.out_of_fold import Fold, plan_folds

_FEWEST, _MOST = 2000, 10_000
_NUMBER = "number"
"""A column that stays with the test posts when revealing tags leaves some of them out."""


def future_like_folds(posts: Posts, runtime: Runtime) -> list[Fold]:
    if folds := plan_folds(posts, min(max(_FEWEST, len(posts) // 20), _MOST), runtime):
        return folds
    raise DataError(f"the posts ({len(posts):,}) are too few or too alike to hold some out; give more")


def numbered(posts: Posts, rows: Offsets) -> Posts:
    """The given rows, which remember their numbers."""
    taken = posts.take(rows)
    return replace(taken, columns={**taken.columns, _NUMBER: rows.tolist()})


def numbers_of(posts: Posts) -> Offsets:
    return np.array(posts.columns[_NUMBER], np.int64)
