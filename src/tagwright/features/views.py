"""The views of posts that a method reads: fitted once, stored with the model, computed once a batch."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from tagwright.data.posts import Posts
from tagwright.errors import DataError
from tagwright.features.counts import Counts
from tagwright.features.tfidf import Recipe, Tfidf
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.kernels.weighting import unit_rows

TFIDF = "tfidf"
COUNTS = "counts"


@dataclass(frozen=True)
class Views:
    tfidf: Tfidf | None = None
    """Set where the `tfidf` view was fitted on titles and texts."""
    ready_width: int | None = None
    """Set where the views were fitted on ready features: how many there were."""
    counts: Counts | None = None
    """Set where the `counts` view was asked for."""

    @classmethod
    def fit(cls, posts: Posts, names: Collection[str], runtime: Runtime) -> tuple[Self, dict[str, Csr]]:
        """The named views, and the posts' own (posts, features) matrices by name."""
        if unknown := set(names) - {TFIDF, COUNTS}:
            raise ValueError(f"unknown views: {', '.join(sorted(unknown))}")
        views = cls(counts=Counts() if COUNTS in names else None)
        if names and posts.features is not None:
            views = replace(views, ready_width=posts.features.width)
        matrices = views.compute(posts, runtime)
        if TFIDF in names and posts.features is None:
            tfidf, matrices[TFIDF] = Tfidf.fit(posts, Recipe(), runtime)
            views = replace(views, tfidf=tfidf)
        return views, matrices

    def compute(self, posts: Posts, runtime: Runtime) -> dict[str, Csr]:
        """The posts' (posts, features) matrices by name. A row depends on its post alone."""
        if self.ready_width is not None:
            rows = _ready_rows(posts, self.ready_width)
            return {TFIDF: unit_rows(rows, self.ready_width)} | ({COUNTS: rows} if self.counts else {})
        of_text = {name: view for name, view in ((TFIDF, self.tfidf), (COUNTS, self.counts)) if view}
        if of_text and posts.features is not None:
            raise DataError(
                "this model was trained on text, but these posts hold ready features; "
                "give posts with a title or a text"
            )
        return {name: view.compute(posts, runtime) for name, view in of_text.items()}


def _ready_rows(posts: Posts, width: int) -> Csr:
    if posts.features is not None:
        return posts.features
    if posts.has_text():
        raise DataError(
            "this model was trained on ready features, so it cannot read text; "
            "give a file in the format of its training data"
        )
    return Csr.empty(len(posts), width)
