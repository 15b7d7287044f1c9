"""The p-core: what is left when every user, item and tag must be in at least p posts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from tagwright.arrays import Ids, Mask
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary


def core(posts: Posts, levels: Mapping[str, int]) -> Posts:
    """`levels` gives p for any of `user`, `item` and `tag`.

    A rare user or item takes its posts with it. A rare tag is taken off its posts, and a post that so loses
    its last tag goes. Each loss may make something else rare, so this repeats until nothing changes.
    """
    vocabulary = Vocabulary.build(posts.tag_lists())
    tags = vocabulary.encode(posts.tag_lists())
    post_of = np.repeat(np.arange(len(posts)), tags.lengths())
    owners = {field: _numbered(posts.strings(field)) for field in levels if field != "tag"}
    kept = np.ones(len(posts), np.bool_)
    while True:
        common = np.bincount(tags.indices[kept[post_of]], minlength=tags.width) >= levels.get("tag", 1)
        tags_left = np.bincount(post_of[common[tags.indices]], minlength=len(posts))
        stays = kept & ((tags_left > 0) | (tags.lengths() == 0))
        for field, numbers in owners.items():
            counts = np.bincount(numbers[kept], minlength=len(posts) + 1)
            stays &= (counts[numbers] >= levels[field]) | (numbers == 0)
        if np.array_equal(stays, kept):
            return _with_only(posts.take(np.flatnonzero(kept)), vocabulary, common)
        kept = stays


def _numbered(names: Sequence[str]) -> Ids:
    """A missing name is 0."""
    numbers = {"": 0}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


def _with_only(posts: Posts, vocabulary: Vocabulary, common: Mask) -> Posts:
    spellings = list(set(chain.from_iterable(posts.tag_lists())))
    stays = set(compress(spellings, common[vocabulary.index.find_all(spellings)])).__contains__
    pruned = [tuple(filter(stays, tags)) for tags in posts.tag_lists()]
    return replace(posts, columns={**posts.columns, "tags": pruned})
