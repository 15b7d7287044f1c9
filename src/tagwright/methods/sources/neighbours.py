"""The tags of the most similar training posts."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import group_centroids
from tagwright.methods.base import CONTENT, Card
from tagwright.methods.settings import Between, Settings
from tagwright.methods.voting import Voting

_FEATURES_PER_POST = 128


class NeighboursSettings(Settings):
    neighbours: Annotated[int, Between(5, 200, log=True)] = Field(
        40, ge=1, le=1000, description="How many similar posts vote."
    )
    budget: Annotated[int, Between(10_000, 1_000_000, log=True)] = Field(
        400_000, ge=100, le=10**9, description="The most entries of the index that a search reads."
    )


@dataclass(frozen=True)
class Neighbours(Voting):
    name = "neighbours"
    summary = "The most similar training posts vote for their tags."
    card = Card(
        "Choose it where posts repeat or closely resemble earlier ones, or as the kNN baseline. Its "
        "search reads a fixed `budget` of an inverted index, so it is approximate, and costs the same "
        "however many posts there are.",
    )
    Settings = NeighboursSettings
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: NeighboursSettings
    index: Annotated[Csr, Stored("index")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: NeighboursSettings, runtime: Runtime) -> Self:
        rows = np.arange(len(dataset))
        each_alone = Csr.from_pairs(rows, rows, len(rows), len(rows))
        strongest = group_centroids(
            dataset.views["tfidf"], each_alone, _FEATURES_PER_POST, runtime, "Indexing posts"
        )
        return cls(settings, index=build_inverted_index(strongest), **cls.voters_in(dataset))

    def similar_posts(self, queries: Dataset) -> Ranking:
        settings = self.settings
        return Ranking.of(
            search_index(self.index, queries.views["tfidf"], settings.budget, settings.neighbours)
        )
