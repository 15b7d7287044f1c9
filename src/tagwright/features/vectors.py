"""The view of the vectors that users give their posts."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import VECTOR, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vectors import measure_vector, unpack_vector
from tagwright.errors import DataError
from tagwright.features.base import View, ViewFeatures, ViewSpec, register_view
from tagwright.features.encoders.view import append_vectors
from tagwright.features.media.base import ArrayStore, MediaFeatures
from tagwright.features.text import TFIDF

logger = logging.getLogger(__name__)


@register_view
@dataclass(frozen=True)
class VectorView(View):
    """The posts' vectors at length 1, as `MediaFeatures` or as more columns of TF-IDF.

    Attributes:
        length: How many numbers each has. One of another length, as in old feedback, counts as missing.
        extends_tfidf: True if they are appended to the TF-IDF columns.
    """

    provides = (VECTOR,)
    prefix = "vectors"
    order = 3
    refit_per_fold = False

    length: Annotated[int, Stored("length")]
    extends_tfidf: Annotated[bool | None, Stored("joined")] = None

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if not (VECTOR in spec.names or spec.appends_vectors) or not dataset.posts.has(VECTOR):
            return None
        if not (lengths := Counter(map(measure_vector, filter(None, dataset.posts.strings(VECTOR))))):
            return None
        [(length, n_posts)] = lengths.most_common(1)
        if n_others := lengths.total() - n_posts:
            logger.warning(
                f"Vectors left out, since most have {length:,} numbers and they do not: {n_others:,}."
            )
        view = cls(length, spec.appends_vectors or None)
        return view, view.transform(dataset.posts, dict(dataset.views), runtime)

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        store, slots = ArrayStore((self.length,), np.float32), np.full(len(posts), -1)
        for row, packed in enumerate(posts.strings(VECTOR)):
            if measure_vector(packed) == self.length and (vector := unpack_vector(packed)).any():
                slots[row] = store.add(vector / np.linalg.norm(vector.astype(np.float64)))
        features = MediaFeatures(store, slots)
        if self.extends_tfidf:
            return {TFIDF: append_vectors(earlier[TFIDF], features.read(np.arange(len(posts))))}
        return {VECTOR: features} if features.present.any() else {}

    def check(self, posts: Posts) -> None:
        for row, packed in enumerate(posts.columns.get(VECTOR, ())):
            if packed and (length := measure_vector(packed)) != self.length:
                name = (
                    f"the vector of post {post_id}" if (post_id := posts.strings("id")[row]) else "a vector"
                )
                raise DataError(
                    f"{name} has {length:,} numbers, but this model has learnt from {self.length:,}; "
                    "make it as those were made, or leave it out"
                )
