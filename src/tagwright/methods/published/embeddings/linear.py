"""What the linear embeddings share: a map from features to a few dimensions, and one from there to tags."""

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
from tagwright.methods.algebra import CentredMatrix, search_width, top_eigenvectors
from tagwright.methods.base import CONTENT, Footprint, Method
from tagwright.methods.proposals import all_pairs, lookup_scores, pairs_to_table
from tagwright.methods.settings import Between

Rank = Annotated[
    int, Between(32, 768, log=True), Field(ge=1, le=4096, description="How many dimensions the space has.")
]
Ridge = Annotated[
    float,
    Between(0.1, 30.0, log=True),
    Field(ge=1e-4, le=1e6, description="The penalty on large weights. More suits noisier tags."),
]

COMMON_DEPARTURES = (
    "Features and tags are centred, which gives each tag an intercept that the ridge does not shrink.",
    "The map from features is stored with a byte for each number. Scores are bent into [0, 1].",
)


@dataclass(frozen=True)
class LinearEmbedding(Method):
    views = ("tfidf",)
    needs = (CONTENT,)

    factors: Annotated[LowRankModel, Stored("factors")]
    tags: Annotated[Ids, Stored("tags")]
    """The tag of each output: those that some post has."""

    @classmethod
    @abstractmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: Any, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        """(features, rank) and (tags, rank), so that `features @ encoder @ decoder.T` is near `tags`."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Footprint:
        view, tags = dataset.views["tfidf"], np.count_nonzero(dataset.tags.column_counts())
        width = search_width(min(settings.rank, max(len(dataset), int(tags))))
        solvers = min(runtime.threads, count_blocks(width)) * LANES * (3 * view.width + 2 * len(dataset))
        tallest = max(2.5 * view.width + 2 * len(dataset), 6.5 * max(len(dataset), int(tags)))
        numbers = width * (tallest + 2 * int(tags) + 8 * width) + solvers
        return Footprint(4 * numbers + 16 * len(view.indices), "lower the setting rank, or use label-tree")

    @classmethod
    def fit(cls, dataset: Dataset, settings: Any, runtime: Runtime) -> Self:
        used = np.flatnonzero(dataset.tags.column_counts()).astype(np.int32)
        features = CentredMatrix.of(dataset.views["tfidf"])
        tags = CentredMatrix.of(dataset.tags.transpose().take(used).transpose())
        with limit_blas_threads():
            encoder, decoder = cls.factorise(features, tags, settings, runtime)
            intercepts = tags.means - decoder @ (features.means @ encoder)
        return cls(settings, LowRankModel(QuantisedVectors.of(encoder), decoder.T.copy(), intercepts), used)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return _ranking(self.factors, self.tags, queries, k, runtime)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        asked = np.flatnonzero(np.isin(self.tags, tags))
        encoder, decoder, intercepts = self.factors
        some = LowRankModel(encoder, decoder.take(asked, 1), intercepts[asked])
        ranking = _ranking(some, self.tags[asked], queries, max(len(asked), 1), runtime)
        return pairs_to_table(lookup_scores(ranking, all_pairs(len(queries), tags)), len(queries), tags)


def main_directions(tags: CentredMatrix, rank: int, runtime: Runtime) -> Floats:
    """(tags, rank): the top right singular vectors."""

    def scatter(basis: Floats) -> Floats:
        return tags.transposed_times(tags.times(basis, runtime), runtime)

    return top_eigenvectors(scatter, tags.rows.width, rank, 6, runtime, "Embedding tags")[1]


def _ranking(factors: LowRankModel, tags: Ids, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
    features = queries.views["tfidf"]

    def run(rows: range) -> Ranking:
        return Ranking.of(factors.top_k(features.slice(rows), tags, k))

    return Ranking.stack(runtime.map(run, runtime.chunks(len(queries), 1024)))
