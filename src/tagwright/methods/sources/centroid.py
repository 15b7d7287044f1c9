"""The nearest tags, each standing where its posts do on average (Rocchio's classifier)."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import tag_centroids
from tagwright.methods.base import CONTENT, Card, Method
from tagwright.methods.settings import Settings


class CentroidSettings(Settings):
    budget: int = Field(
        40_000, ge=100, le=10**9, description="The most entries of the index that a search reads."
    )


@dataclass(frozen=True)
class Centroid(Method):
    name = "centroid"
    summary = "The cosine between a post and the sum of each tag's posts. Rare tags are not at a loss."
    card = Card(
        "Choose it to reach tags with only a post or two. It is weak alone, since it ignores how common a "
        "tag is. Its search is approximate, as that of `neighbours` is.",
    )
    Settings = CentroidSettings
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: CentroidSettings
    index: Annotated[Csr, Stored("index")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: CentroidSettings, runtime: Runtime) -> Self:
        return cls(
            settings,
            build_inverted_index(tag_centroids(dataset.views["tfidf"], dataset.tags.transpose(), runtime)),
        )

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        def run(rows: range) -> Ranking:
            return Ranking.of(
                search_index(self.index, queries.views["tfidf"].slice(rows), self.settings.budget, k)
            )

        return Ranking.stack(runtime.map(run, runtime.chunks(len(queries), 2048)))
