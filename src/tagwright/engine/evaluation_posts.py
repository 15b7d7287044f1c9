"""Which of the given posts an evaluation can fairly judge a model on."""

import logging
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Mask
from tagwright.core.duplicates import content_hashes
from tagwright.core.posts import Posts
from tagwright.engine.tagged import tagged_only
from tagwright.errors import DataError
from tagwright.storage.feedback_rows import TEXT_FIELDS, PostKeys
from tagwright.storage.model_log import ModelLog

logger = logging.getLogger(__name__)


class EvaluationPosts(NamedTuple):
    tagged: Posts
    """The metrics are taken over these."""
    untagged: Posts = Posts(0)
    fed_back: int = 0
    """How many posts were left out because the feedback has told the model their tags."""
    trained_on: int = 0
    """How many of the `tagged` posts are among the training posts."""


def choose_posts(posts: Posts, log: ModelLog) -> EvaluationPosts:
    """Sort the posts for an evaluation of the log's model, and warn of those that the model has seen."""
    is_fed_back = _are_fed_back(posts, log)
    if fed_back := int(is_fed_back.sum()):
        total, posts = len(posts), posts.take(np.flatnonzero(~is_fed_back))
        if not any(posts.tag_lists()):
            raise DataError(
                "every tagged post was given to this model as feedback, so it knows their tags; "
                "evaluate it on other posts"
            )
        logger.warning(
            f"Left out of evaluation: {fed_back:,} of {total:,} posts that were given as feedback."
        )
    tagged = tagged_only(posts, "evaluation")
    untagged = [row for row, tags in enumerate(posts.tag_lists()) if not tags and len(tagged) < len(posts)]
    hashes = log.model.provenance.post_hashes
    if trained_on := 0 if hashes is None else int(np.isin(content_hashes(tagged), hashes).sum()):
        logger.warning(
            f"The model was trained on {trained_on:,} of these {len(tagged):,} posts, so the figures are "
            "higher than new posts would give. `tagwright split` sets posts apart for evaluation."
        )
    return EvaluationPosts(tagged, posts.take(untagged), fed_back, trained_on)


def _are_fed_back(posts: Posts, log: ModelLog) -> Mask:
    """Whether the log has a row with each post's id, or with its content or nearly so."""
    from tagwright.features.near_duplicates import (
        find_duplicates,  # Here, because a suggestion does not need it.
    )

    with log.copy_in_memory().reading() as reader:
        rows = [row for _, _, row in reader.everything()] if reader else []
    if not rows or posts.features is not None:
        return np.zeros(len(posts), np.bool_)
    keys = {key for row in rows for key in row.keys.present()}
    is_equal = np.array([not keys.isdisjoint(each) for each in PostKeys.of_each(posts)], np.bool_)
    fed_back = Posts(len(rows), {name: [row.post[name] for row in rows] for name in TEXT_FIELDS})
    # A set of copies is known by its first row, and the feedback comes first.
    return is_equal | (find_duplicates(Posts.concatenate([fed_back, posts])).copies[len(rows) :] < len(rows))
