"""Which posts count in training and evaluation."""

import logging

from tagwright.core.posts import Posts, missing_tags_hint
from tagwright.errors import DataError

logger = logging.getLogger(__name__)


def check_tagged(posts: Posts, purpose: str) -> None:
    """Refuse posts of which none has a tag."""
    if not len(posts):
        raise DataError(f"there are no posts for {purpose}")
    if not any(posts.tag_lists()):
        raise DataError(f"no post has tags, which {purpose} needs; {missing_tags_hint(posts.has_media())}")


def tagged_only(posts: Posts, purpose: str) -> Posts:
    """Without the untagged posts, unless they come from a benchmark, whose published figures count them."""
    check_tagged(posts, purpose)
    rows = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    if len(rows) == len(posts) or posts.features is not None:
        return posts
    logger.warning(f"Left out of {purpose}: {len(posts) - len(rows):,} of {len(posts):,} posts without tags.")
    return posts.take(rows)
