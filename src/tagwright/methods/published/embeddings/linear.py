"""What the linear embeddings share: an encoder from features to a few dimensions, and a decoder to tags."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.embeddings import LowRankModel
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.algebra import CentredMatrix, subspace_width, top_eigenvectors
from tagwright.methods.base import CONTENT, Footprint, Method
from tagwright.methods.proposals import all_pairs, lookup_scores, pairs_to_table
from tagwright.methods.settings import Between

_QUERIES_PER_JOB = 1024
_PCA_PASSES = 6

Rank = Annotated[
    int, Between(32, 768, log=True), Field(ge=1, le=4096, description="How many dimensions an embedding has.")
]
Ridge = Annotated[
    float,
    Between(0.1, 30.0, log=True),
    Field(ge=1e-4, le=1e6, description="The L2 penalty on the weights. A higher value suits noisier tags."),
]

CENTRING_DEPARTURE = (
    "Features and tags are centred, which gives each tag an intercept that the ridge does not shrink."
)
STORAGE_DEPARTURE = "The encoder is quantised to 8 bits, and scores are softly clipped to [0, 1]."


@dataclass(frozen=True)
class LinearEmbedding(Method):
    """A linear model of low rank. A subclass implements `factorise`."""

    views = ("tfidf",)
    needs = (CONTENT,)

    model: Annotated[LowRankModel, Stored("factors")]
    tag_ids: Annotated[Ids, Stored("tags")]
    """The tag of each of the model's outputs. A tag that no post has gets no output."""

    @classmethod
    @abstractmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: Any, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        """Fit two matrices such that `features @ encoder @ decoder.T` approximates `tags`.

        Returns:
            The (n_features, rank) encoder, and the (n_tags, rank) decoder.
        """

    @classmethod
    def fit(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Self:
        tag_ids = np.flatnonzero(dataset.tags.column_counts()).astype(np.int32)
        features = CentredMatrix.of(dataset.views["tfidf"])
        tags = CentredMatrix.of(dataset.tags.transpose().take(tag_ids).transpose())
        with limit_blas_threads():
            encoder, decoder = cls.factorise(features, tags, settings, runtime)
            intercepts = tags.means - decoder @ (features.means @ encoder)
        model = LowRankModel(QuantisedVectors.of(encoder), decoder.T.copy(), intercepts)
        return cls(settings, model, tag_ids)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return _rank_outputs(self.model, self.tag_ids, queries, k, runtime)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        outputs = np.flatnonzero(np.isin(self.tag_ids, tags))
        encoder, decoder, intercepts = self.model
        narrowed = LowRankModel(encoder, decoder.take(outputs, 1), intercepts[outputs])
        ranking = _rank_outputs(narrowed, self.tag_ids[outputs], queries, max(len(outputs), 1), runtime)
        return pairs_to_table(lookup_scores(ranking, all_pairs(len(queries), tags)), len(queries), tags)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Footprint:
        features, n_posts = dataset.views["tfidf"], len(dataset)
        n_tags = int(np.count_nonzero(dataset.tags.column_counts()))
        width = subspace_width(min(settings.rank, max(n_posts, n_tags)))
        in_solvers = min(runtime.threads, count_blocks(width)) * LANES * (3 * features.width + 2 * n_posts)
        peak_rows = max(2.5 * features.width + 2 * n_posts, 6.5 * max(n_posts, n_tags))
        n_floats = width * (peak_rows + 2 * n_tags + 8 * width) + in_solvers
        size = 4 * n_floats + 16 * len(features.indices)
        return Footprint(size, "lower the setting rank, or use label-tree")


def principal_components(tags: CentredMatrix, rank: int, runtime: Runtime) -> Floats:
    """Return the top right singular vectors of the tags, as the columns of an (n_tags, rank) matrix."""

    def multiply_covariance(basis: Floats) -> Floats:
        return tags.transpose_dot(tags.dot(basis, runtime), runtime)

    n_tags = tags.rows.width
    return top_eigenvectors(multiply_covariance, n_tags, rank, _PCA_PASSES, runtime, "Embedding tags")[1]


def _rank_outputs(model: LowRankModel, tag_ids: Ids, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
    def rank_batch(rows: range) -> Ranking:
        return Ranking.from_top_k(model.top_k(features.slice(rows), tag_ids, k))

    features = queries.views["tfidf"]
    return Ranking.stack(runtime.map(rank_batch, runtime.chunks(len(queries), _QUERIES_PER_JOB)))
