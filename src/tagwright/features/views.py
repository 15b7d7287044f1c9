"""The views of posts that a method reads: fitted once, stored with the model, computed once a batch."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from tagwright.data.posts import Posts
from tagwright.errors import DataError
from tagwright.features.tfidf import Recipe, Tfidf
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.kernels.weighting import unit_rows

TFIDF = "tfidf"


@dataclass(frozen=True)
class Views:
    tfidf: Tfidf | None = None
    """Set where the `tfidf` view was fitted on titles and texts."""
    ready_width: int | None = None
    """Set where the `tfidf` view was fitted on ready features: how many there were."""

    @classmethod
    def fit(cls, posts: Posts, names: Collection[str], runtime: Runtime) -> tuple[Self, dict[str, Csr]]:
        """The named views, and the posts' own (posts, features) matrices by name."""
        if unknown := set(names) - {TFIDF}:
            raise ValueError(f"unknown views: {', '.join(sorted(unknown))}")
        if TFIDF not in names:
            return cls(), {}
        if posts.features is not None:
            views = cls(ready_width=posts.features.width)
            return views, views.compute(posts, runtime)
        tfidf, matrix = Tfidf.fit(posts, Recipe(), runtime)
        return cls(tfidf=tfidf), {TFIDF: matrix}

    def compute(self, posts: Posts, runtime: Runtime) -> dict[str, Csr]:
        """The posts' (posts, features) matrices by name. A row depends on its post alone."""
        if self.ready_width is not None:
            return {TFIDF: _ready_rows(posts, self.ready_width)}
        if self.tfidf is None:
            return {}
        if posts.features is not None:
            raise DataError(
                "this model was trained on text, but these posts hold ready features; "
                "give posts with a title or a text"
            )
        return {TFIDF: self.tfidf.compute(posts, runtime)}


def _ready_rows(posts: Posts, width: int) -> Csr:
    if posts.features is not None:
        return unit_rows(posts.features, width)
    if posts.has_text():
        raise DataError(
            "this model was trained on ready features, so it cannot read text; "
            "give a file in the format of its training data"
        )
    return Csr.empty(len(posts), width)
