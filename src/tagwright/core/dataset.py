"""What a method sees: posts, their views, and tags as integers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tagwright.core.posts import EXCLUDED, TAG_FIELDS, Posts, numbered_rows
from tagwright.core.vocabulary import Vocabulary
from tagwright.kernels.sparse import Csr


@dataclass(frozen=True)
class Dataset:
    posts: Posts
    """Every field but the tags."""
    vocabulary: Vocabulary
    tags: Csr
    """(posts, tags): the given tags. Empty in queries."""
    known: Csr
    """(posts, tags): the tags already chosen when the suggestion is asked for."""
    views: Mapping[str, Any] = field(default_factory=dict)
    """By name, such as `tfidf`. Each has a row for each post, with `take` and `slice` as in `Csr`."""
    untagged_weight: float | None = None
    """Set where posts without tags were added to teach when no tag fits: how many posts each stands for."""
    raw_tags: Csr | None = None
    """Set where `denoise` has taken doubtful tags out of `tags`: the tags as they were given."""

    def __len__(self) -> int:
        return len(self.posts)

    @classmethod
    def encode(cls, posts: Posts, vocabulary: Vocabulary, views: Mapping[str, Any]) -> "Dataset":
        """Number the posts' tags. Those that the vocabulary lacks are left out."""
        tags, known = (vocabulary.encode(posts.tag_lists(name)) for name in TAG_FIELDS)
        return cls(posts.without(*TAG_FIELDS, EXCLUDED), vocabulary, tags, known, views)

    def take(self, rows: Any) -> "Dataset":
        return self._with_rows(rows, lambda matrix: matrix.take(rows))

    def slice(self, rows: range) -> "Dataset":
        """Consecutive rows, sharing this one's matrices."""
        return self if len(rows) == len(self) else self._with_rows(rows, lambda matrix: matrix.slice(rows))

    def as_queries(self) -> "Dataset":
        return replace(self, tags=Csr.empty(len(self), len(self.vocabulary)), raw_tags=None)

    def learnable(self) -> "Dataset":
        """Leave out the posts that lost every tag to `denoise`. They would teach that no tag fits."""
        if self.raw_tags is None:
            return self
        rows = np.flatnonzero((self.tags.lengths() > 0) | (self.raw_tags.lengths() == 0))
        dataset = replace(self, raw_tags=None)
        return (
            dataset
            if len(rows) == len(self)
            else replace(dataset, posts=numbered_rows(self.posts)).take(rows)
        )

    def _with_rows(self, rows: Any, cut: Callable[[Any], Any]) -> "Dataset":
        views = {name: cut(view) for name, view in self.views.items()}
        raw_tags = None if self.raw_tags is None else cut(self.raw_tags)
        tags, known = cut(self.tags), cut(self.known)
        return Dataset(
            self.posts.take(rows), self.vocabulary, tags, known, views, self.untagged_weight, raw_tags
        )
