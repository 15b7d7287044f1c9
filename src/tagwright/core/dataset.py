"""The input of a method: posts, their features, and their tags as integers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tagwright.arrays import Array
from tagwright.core.posts import EXCLUDED, TAG_FIELDS, Posts, add_row_numbers
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.kernels.sparse import Csr

_NO_POSTS = Posts(0)


@dataclass(frozen=True)
class Dataset:
    """Posts that a method is fitted to, or the queries that it ranks tags for.

    Attributes:
        posts: Every field but the tags.
        vocabulary: The names of the tag ids.
        tags: (posts, tags). The true tags, which are empty in queries.
        known: (posts, tags). The tags that a post has already when suggestions are asked for.
        views: The posts' features by name, such as `tfidf`. Each has a row for each post, and the methods
            `take` and `slice` that `Csr` has.
        untagged_weight: How many untagged posts each one here stands for, if a sample of them was added so
            that the method learns when no tag fits.
        raw_tags: (posts, tags). The tags as they were given, if `denoise` has taken some out of `tags`.
        background: A sample of the collection's posts that are not tagged yet. They show how common a word
            is, and how high a tag usually scores.
        vectorize: In training, turns further texts into rows of `tfidf`. It is `None` unless all of that
            view's columns are terms.
    """

    posts: Posts
    vocabulary: Vocabulary
    tags: Csr
    known: Csr
    views: Mapping[str, Any] = field(default_factory=dict)
    untagged_weight: float | None = None
    raw_tags: Csr | None = None
    background: Posts = _NO_POSTS
    vectorize: Callable[[Posts, Runtime], Csr] | None = None

    def __len__(self) -> int:
        return self.posts.size

    @classmethod
    def encode(cls, posts: Posts, vocabulary: Vocabulary, views: Mapping[str, Any]) -> "Dataset":
        """Make a dataset by turning the posts' tags into ids. Tags that the vocabulary lacks are dropped."""
        no_tags = Csr.empty(posts.size, len(vocabulary))
        tags = vocabulary.encode(posts.tag_lists()) if posts.has("tags") else no_tags
        known = vocabulary.encode(posts.tag_lists("known")) if posts.has("known") else no_tags
        return cls(posts.without(*TAG_FIELDS, EXCLUDED), vocabulary, tags, known, views)

    def take(self, rows: Any) -> "Dataset":
        """Return a copy of the given rows, in the given order."""
        return self._select(rows, lambda matrix: matrix.take(rows))

    def slice(self, rows: range) -> "Dataset":
        """Return consecutive rows, which share this dataset's matrices."""
        return self if len(rows) == len(self) else self._select(rows, lambda matrix: matrix.slice(rows))

    def as_queries(self) -> "Dataset":
        """Return the same posts with their true tags hidden."""
        return replace(self, tags=Csr.empty(len(self), len(self.vocabulary)), raw_tags=None)

    def drop_emptied_posts(self) -> "Dataset":
        """Leave out the posts that lost every tag to `denoise`. They would teach that no tag fits."""
        if self.raw_tags is None:
            return self
        rows = np.flatnonzero((self.tags.lengths() > 0) | (self.raw_tags.lengths() == 0))
        dataset = replace(self, raw_tags=None)
        if len(rows) == len(self):
            return dataset
        return replace(dataset, posts=add_row_numbers(self.posts)).take(rows)

    def _select(self, rows: Any, select: Callable[[Any], Any]) -> "Dataset":
        return replace(
            self,
            posts=self.posts.take(rows),
            tags=select(self.tags),
            known=select(self.known),
            views={name: select(view) for name, view in self.views.items()},
            raw_tags=None if self.raw_tags is None else select(self.raw_tags),
        )


def split_known_tags(tags: Csr, n_known: Array, random: np.random.Generator) -> tuple[Csr, Csr]:
    """Split each post's tags at random into known tags and tags that are left to find.

    Args:
        tags: (posts, tags).
        n_known: (posts,). How many of each post's tags become known.
        random: Chooses which ones.

    Returns:
        The known tags and the others, each (posts, tags).
    """
    rows = tags.entry_rows()
    is_known = np.lexsort((random.random(len(rows)), rows)) - tags.indptr[rows] < n_known[rows]
    return tags.where(is_known), tags.where(~is_known)
