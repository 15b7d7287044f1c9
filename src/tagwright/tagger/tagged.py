"""Which posts count in training and evaluation, and what their true tags are."""

import logging
from itertools import chain

from tagwright.data.posts import Posts
from tagwright.data.vocabulary import Vocabulary, tag_key
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr

logger = logging.getLogger(__name__)


def tagged_only(posts: Posts, purpose: str) -> Posts:
    """Without the untagged posts, unless they come from a benchmark, whose published figures count them."""
    rows = [row for row, tags in enumerate(posts.tag_lists()) if tags]
    if not len(posts):
        raise DataError(f"there are no posts for {purpose}")
    if not rows:
        raise DataError(
            f"no post has tags, which {purpose} needs; if they are in another column, "
            "name it with --column tags=NAME"
        )
    if len(rows) == len(posts) or posts.features is not None:
        return posts
    logger.warning(f"Left out of {purpose}: {len(posts) - len(rows):,} of {len(posts):,} posts without tags.")
    return posts.take(rows)


def truth_of(posts: Posts, vocabulary: Vocabulary) -> Csr:
    """(posts, tags): what is left to find beside the known tags.

    Tags that the vocabulary lacks get columns after its own, so that they count as misses.
    """
    true, known = posts.tag_lists(), posts.tag_lists("known")
    distinct = sorted(set(chain.from_iterable(chain(true, known))))
    numbers = dict(zip(distinct, vocabulary.index.find_all(distinct).tolist(), strict=True))
    unseen: dict[str, int] = {}
    for tag in distinct:
        if numbers[tag] < 0:
            numbers[tag] = unseen.setdefault(tag_key(tag), len(vocabulary) + len(unseen))
    rows = (
        {numbers[tag] for tag in tags} - {numbers[tag] for tag in chosen}
        for tags, chosen in zip(true, known, strict=True)
    )
    return Csr.from_sets(rows, len(vocabulary) + len(unseen))
