"""The tags of the training posts that are nearest in meaning."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.methods.base import ENCODER, Card
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.dense.index import VectorIndex
from tagwright.methods.voting import Voting


class DenseNeighboursSettings(Settings):
    neighbours: Annotated[int, Between(5, 200, log=True)] = Field(
        40, ge=1, le=1000, description="How many similar posts vote."
    )


@dataclass(frozen=True)
class DenseNeighbours(Voting):
    name = "dense-neighbours"
    summary = "The training posts that are nearest by an encoder's vectors vote for their tags."
    card = Card(
        "Choose it where posts say the same in other words or in another language. The search is exact up "
        "to 200,000 posts, and goes through a graph beyond.",
    )
    Settings = DenseNeighboursSettings
    views = ("dense",)
    needs = (ENCODER,)

    settings: DenseNeighboursSettings
    index: Annotated[VectorIndex, Stored("index")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: DenseNeighboursSettings, runtime: Runtime) -> Self:
        return cls(
            settings, index=VectorIndex.of(dataset.views["dense"].posts, runtime), **cls.voters_in(dataset)
        )

    def similar_posts(self, queries: Dataset) -> Ranking:
        return Ranking.of(
            self.index.nearest(QuantisedVectors.of(queries.views["dense"].posts), self.settings.neighbours)
        )

    def says(self, cosines: Floats) -> Floats:
        """These cosines lie closer together than those of words, so the power is higher."""
        squares: Floats = cosines * cosines
        return squares * squares * squares
