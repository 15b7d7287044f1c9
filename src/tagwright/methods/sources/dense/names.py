"""The tags whose names and descriptions are nearest in meaning."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import matmul
from tagwright.methods.base import ENCODER, Card, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.settings import Settings
from tagwright.methods.sources.dense.index import VectorIndex


class DenseNamesSettings(Settings):
    """Only those of every method."""


@dataclass(frozen=True)
class DenseNames(Proposer):
    name = "dense-names"
    summary = "The cosine between an encoder's vectors for the post and for each tag's name and description."
    card = Card(
        "Choose it for tags that have no posts yet, or with a vocabulary alone. With a multilingual encoder, "
        "the post may be in another language than the tags. Its scores are not chances, and are high even "
        "for unrelated tags, so feedback needs more or closer posts to raise a new tag above them.",
    )
    Settings = DenseNamesSettings
    views = ("dense",)
    needs = (ENCODER,)
    needs_posts = False

    settings: DenseNamesSettings
    names: Annotated[VectorIndex, Stored("names")]
    centres: Annotated[QuantisedVectors, Stored("centres")]
    """By tag: between its name and its posts, the name counting as one of them. Only `auto` reads these."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: DenseNamesSettings, runtime: Runtime) -> Self:
        dense = dataset.views["dense"]
        centres = l2_normalise(dense.of_tags() + matmul(dataset.tags.transpose(), dense.posts, runtime))
        return cls(settings, VectorIndex.of(dense.of_tags(), runtime), QuantisedVectors.of(centres))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        asked = QuantisedVectors.of(queries.views["dense"].posts)
        ranking = Ranking.of(self.names.nearest(asked, k))

        def evidence(pairs: Pairs) -> Features:
            found, cosines = rank_features(ranking, pairs), self.names.vectors.dot_pairs(asked, pairs)
            centres = self.centres.dot_pairs(asked, pairs)
            return {
                "score": cosines.clip(0, 1),
                "place": found["place"],
                "best": found["best"],
                "behind best": found["best"] - cosines,
                "centre": centres,
                "behind best centre": pairs.top_k(centres, 1).scores[:, 0][pairs.rows] - centres,
            }

        return Proposal(ranking.drop(np.equal(ranking.scores, 0)), evidence)
