"""Regression from the main directions of the features to the main directions of the tags."""

from dataclasses import dataclass

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.methods.algebra import CentredMatrix, top_eigenvectors
from tagwright.methods.base import Card
from tagwright.methods.published.embeddings.linear import (
    COMMON_DEPARTURES,
    LinearEmbedding,
    Rank,
    Ridge,
    main_directions,
)
from tagwright.methods.settings import Settings

_PASSES = 4
_ROUNDING = 1e-6
"""A direction with less than this share of the first one's variance is only rounding."""


class LowRankSettings(Settings):
    rank: Rank = 512
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class LowRank(LinearEmbedding):
    name = "low-rank"
    summary = "Ridge regression from the features' principal components to those of the tags."
    card = Card(
        "The plainest embedding, as a baseline for the others. It compresses the features without looking at "
        "the tags, so it loses rare words, and needs a higher `rank` than `cplst` to do as well.",
        departures=(
            "It follows no one paper. Truncated singular value decompositions and ridge regression are our "
            "choice for mapping features and tags into small spaces.",
            "The decompositions are randomised, so their last directions are approximate.",
            *COMMON_DEPARTURES,
        ),
    )
    Settings = LowRankSettings

    settings: LowRankSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LowRankSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def likeness(basis: Floats) -> Floats:
            return features.times(features.transposed_times(basis, runtime), runtime)

        decoder = main_directions(tags, settings.rank, runtime.spawn(0))
        # With X = U S P', ridge regression on X P has the weights X' U (S^2 + ridge)^-1 U' on X itself.
        squares, left = top_eigenvectors(
            likeness, features.rows.height, settings.rank, _PASSES, runtime, "Embedding features"
        )
        gains = (squares > _ROUNDING * squares.max(initial=0)) / (squares + settings.ridge)
        shares = gains[:, None] * (left.T @ tags.times(decoder, runtime))
        return features.transposed_times(left @ shares, runtime), decoder
