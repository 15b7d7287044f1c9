"""Held-out posts for a study that was given none, and the training set that a method would see."""

import logging
from dataclasses import replace

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.posts import Posts
from tagwright.engine.tagged import check_tagged
from tagwright.errors import DataError
from tagwright.features.near_copies import repeat_groups, with_groups
from tagwright.methods.out_of_fold import Fold, one_of_each, plan_folds

logger = logging.getLogger(__name__)

_FEWEST, _MOST = 2000, 10_000
_NUMBER = "number"
"""A column that stays with the test posts when revealing tags leaves some of them out."""


def future_like_folds(posts: Posts, runtime: Runtime) -> list[Fold]:
    groups = repeat_groups(posts)
    if folds := plan_folds(with_groups(posts, groups), min(max(_FEWEST, len(posts) // 20), _MOST), runtime):
        return [fold._replace(held=one_of_each(groups, fold.held)) for fold in folds]
    raise DataError(f"the posts ({len(posts):,}) are too few or too alike to hold some out; give more")


def tagged_and_untagged(posts: Posts, purpose: str) -> tuple[Posts, Posts]:
    """Separate the posts to hold out from, and the untagged ones that every fold's training is offered.

    Untagged copies of tagged posts are left out: a fold could not see that it holds out their originals.
    """
    check_tagged(posts, purpose)
    has_tags = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
    if has_tags.all() or posts.features is not None:
        return posts, Posts(0)
    logger.warning(
        f"Not scored: {np.count_nonzero(~has_tags):,} of {len(posts):,} posts without tags. "
        "Training treats them as the setting untagged says."
    )
    groups = repeat_groups(posts)
    others = ~np.isin(groups, groups[has_tags])
    return posts.take(np.flatnonzero(has_tags)), posts.take(np.flatnonzero(others))


def with_untagged_posts(tagged: Posts, untagged: Posts) -> Posts:
    return Posts.concatenate([tagged, untagged]) if len(untagged) else tagged


def numbered(posts: Posts, rows: Offsets) -> Posts:
    """The given rows, which remember their numbers."""
    taken = posts.take(rows)
    return replace(taken, columns={**taken.columns, _NUMBER: rows.tolist()})


def numbers_of(posts: Posts) -> Offsets:
    return np.array(posts.columns[_NUMBER], np.int64)
