"""Ridge regression from the principal components of the features to those of the tags.

This is the plainest embedding, and follows no single paper.
"""

from dataclasses import dataclass

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.methods.algebra import CentredMatrix, top_eigenvectors
from tagwright.methods.base import Card
from tagwright.methods.published.embeddings.linear import (
    CENTRING_DEPARTURE,
    STORAGE_DEPARTURE,
    LinearEmbedding,
    Rank,
    Ridge,
    principal_components,
)
from tagwright.methods.settings import Settings

_SVD_PASSES = 4
_RANK_TOLERANCE = 1e-6
"""A component with less than this share of the first one's variance is only rounding error."""


class LowRankSettings(Settings):
    rank: Rank = 512
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class LowRank(LinearEmbedding):
    name = "low-rank"
    summary = "Fits a ridge regression from the features' principal components to those of the tags."
    card = Card(
        when_to_use="Choose it as a baseline for the other embeddings. It compresses the features without "
        "looking at the tags, so it loses rare words, and needs a higher `rank` than `cplst` to do as well.",
        departures=(
            "It follows no single paper. Truncated singular value decompositions and ridge regression are "
            "our choice for mapping features and tags into small spaces.",
            "The decompositions are randomised, so their last components are approximate.",
            CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = LowRankSettings

    settings: LowRankSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LowRankSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def multiply_gram(basis: Floats) -> Floats:
            return features.dot(features.transpose_dot(basis, runtime), runtime)

        decoder = principal_components(tags, settings.rank, runtime.spawn(0))
        # With X = U S P', ridge regression on X P has the weights X' U (S^2 + ridge)^-1 U' on X itself.
        eigenvalues, u = top_eigenvectors(
            multiply_gram, features.rows.height, settings.rank, _SVD_PASSES, runtime, "Embedding features"
        )
        keep = eigenvalues > _RANK_TOLERANCE * eigenvalues.max(initial=0)
        inverse = keep / (eigenvalues + settings.ridge)
        coefficients = inverse[:, None] * (u.T @ tags.dot(decoder, runtime))
        return features.transpose_dot(u @ coefficients, runtime), decoder
