"""Held-out posts for `compare` and `tune`, where the user gives no test set."""

import logging
from collections.abc import Iterable

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.posts import ROW, Posts
from tagwright.core.runtime import Runtime
from tagwright.engine.training_data import check_tagged
from tagwright.errors import DataError
from tagwright.features.near_duplicates import add_duplicate_groups, duplicate_groups
from tagwright.methods.base import Method
from tagwright.methods.folds import Fold, first_of_groups, plan_folds

logger = logging.getLogger(__name__)

NO_KNOWN_TAGS = "needs a post's known tags, and no held-out post has any; give --reveal, as in --reveal 0.5"

_MIN_HELD_OUT, _MAX_HELD_OUT = 2000, 10_000


def make_holdout_folds(posts: Posts, runtime: Runtime) -> list[Fold]:
    """Return folds whose held-out posts resemble future queries, as those that `auto` learns from do.

    Duplicates stay on one side of a fold, and only one of them is scored.
    """
    groups = duplicate_groups(posts)
    n_held_out = min(max(_MIN_HELD_OUT, len(posts) // 20), _MAX_HELD_OUT)
    if folds := plan_folds(add_duplicate_groups(posts, groups), n_held_out, runtime):
        return [fold._replace(held_out=first_of_groups(groups, fold.held_out)) for fold in folds]
    raise DataError(f"the posts ({len(posts):,}) are too few or too alike to hold some out; give more")


def separate_untagged(posts: Posts, purpose: str) -> tuple[Posts, Posts]:
    """Return the posts that may be held out, and the untagged ones that every fold's training gets.

    Untagged duplicates of tagged posts are dropped, since they would leak a held-out post into training.
    """
    check_tagged(posts, purpose)
    has_tags = np.fromiter(map(bool, posts.tag_lists()), np.bool_, len(posts))
    if has_tags.all() or posts.features is not None:
        return posts, Posts(0)
    logger.warning(
        f"Not scored: {np.count_nonzero(~has_tags):,} of {len(posts):,} posts without tags. "
        "Training treats them as the setting untagged says."
    )
    groups = duplicate_groups(posts)
    is_untagged = ~np.isin(groups, groups[has_tags])
    return posts.take(np.flatnonzero(has_tags)), posts.take(np.flatnonzero(is_untagged))


def append_untagged(tagged: Posts, untagged: Posts) -> Posts:
    return Posts.concatenate([tagged, untagged]) if len(untagged) else tagged


def take_numbered(posts: Posts, rows: Offsets) -> Posts:
    """Take the rows, and keep their numbers in a column, since revealing tags may drop some of them."""
    return posts.take(rows).with_column(ROW, rows.tolist())


def get_row_numbers(posts: Posts) -> Offsets:
    """Return the numbers that `take_numbered` stored."""
    return np.array(posts.columns[ROW], np.int64)


def lacks_known_tags(method: type[Method], queries: Iterable[Posts]) -> bool:
    """Return whether the method uses only known tags and gets none, so that it suggests the commonest."""
    return method.needs_known_tags and not any(any(posts.tag_lists("known")) for posts in queries)
