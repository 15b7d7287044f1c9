"""A classifier on an encoder's vectors, in which a tag starts out where its name is."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import dense_matmul, l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.base import ENCODER, Card, Footprint, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.published.neural.settings import TrainerSettings
from tagwright.methods.settings import Between
from tagwright.methods.sources.dense.index import VectorIndex

_RIVALS = 100
"""The best so many tags share a post's chance of 1."""


class DenseClassifierSettings(TrainerSettings):
    width: Annotated[int, Between(128, 2048, log=True)] = Field(
        768, ge=1, le=8192, description="How many hidden units there are."
    )


@dataclass(frozen=True)
class DenseClassifier(Proposer):
    name = "dense-classifier"
    summary = "A small network that maps a post's vector near those of its tags, which start at their names."
    card = Card(
        "Choose it for the most that an encoder's vectors give alone. A rare tag stays near its name, and a "
        "common one moves to its posts. Suggesting does not use PyTorch, except in the encoder.",
    )
    Settings = DenseClassifierSettings
    views = ("dense",)
    needs = (ENCODER,)
    extra = "neural"

    settings: DenseClassifierSettings
    centre: Annotated[Floats, Stored("centre")]
    inward: Annotated[Floats, Stored("inward")]
    outward: Annotated[Floats, Stored("outward")]
    """A post's centred vector x becomes x + relu(x inward) outward."""
    sharpness: Annotated[float, Stored("sharpness")]
    """A logit is a cosine times this."""
    tags: Annotated[VectorIndex, Stored("tags")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: DenseClassifierSettings, runtime: Runtime) -> Footprint:
        cells = dataset.views["dense"].posts.shape[1] * (2 * len(dataset) + 8 * dataset.tags.width)
        return Footprint(4 * cells, "use an encoder with shorter vectors")

    @classmethod
    def fit(cls, dataset: Dataset, settings: DenseClassifierSettings, runtime: Runtime) -> Self:
        # Imported here, because it brings in PyTorch.
        from tagwright.methods.sources.dense.towers import trained_towers

        towers = trained_towers(dataset, settings, runtime)
        return cls(settings, *towers.of_posts(), VectorIndex.of(towers.of_tags(), runtime))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        centred = l2_normalise(queries.views["dense"].posts - self.centre)
        moved = centred + dense_matmul(np.maximum(dense_matmul(centred, self.inward), 0), self.outward)
        asked = QuantisedVectors.of(l2_normalise(moved))
        nearest = self.tags.nearest(asked, max(k, _RIVALS))
        best = np.maximum(nearest.scores[:, :1], -1)
        odds = np.exp(self.sharpness * (nearest.scores - best))
        totals = np.maximum(odds[:, :_RIVALS].sum(1), 1)
        ranking = Ranking.of(TopK(nearest.ids, odds / totals[:, None])).cut(k)

        def evidence(pairs: Pairs) -> Features:
            cosines = self.tags.vectors.dot_pairs(asked, pairs)
            share = np.exp(self.sharpness * np.minimum(cosines - best[pairs.rows, 0], 0))
            own = {"score": share / totals[pairs.rows], "share of best": share, "cosine": cosines}
            return rank_features(ranking, pairs) | own

        return Proposal(ranking, evidence)
