"""What a method sees: posts, their views, and tags as integers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tagwright.data.posts import EXCLUDED, TAG_FIELDS, Posts
from tagwright.data.vocabulary import Vocabulary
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

    def __len__(self) -> int:
        return len(self.posts)

    @classmethod
    def encode(cls, posts: Posts, vocabulary: Vocabulary, views: Mapping[str, Any]) -> "Dataset":
        """Number the posts' tags. Those that the vocabulary lacks are left out."""
        tags, known = (vocabulary.encode(posts.tag_lists(name)) for name in TAG_FIELDS)
        return cls(posts.without(*TAG_FIELDS, EXCLUDED), vocabulary, tags, known, views)

    def take(self, rows: Any) -> "Dataset":
        views = {name: view.take(rows) for name, view in self.views.items()}
        return Dataset(
            self.posts.take(rows), self.vocabulary, self.tags.take(rows), self.known.take(rows), views
        )

    def slice(self, rows: range) -> "Dataset":
        """Consecutive rows, sharing this one's matrices."""
        if len(rows) == len(self):
            return self
        views = {name: view.slice(rows) for name, view in self.views.items()}
        return Dataset(
            self.posts.take(rows), self.vocabulary, self.tags.slice(rows), self.known.slice(rows), views
        )

    def as_queries(self) -> "Dataset":
        return replace(self, tags=Csr.empty(len(self), len(self.vocabulary)))
