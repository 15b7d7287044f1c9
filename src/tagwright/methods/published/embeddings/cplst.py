"""Conditional principal label space transformation (CPLST; Chen and Lin, 2012).

It compresses the tags to the directions that a ridge regression on the features predicts best, which are the
top eigenvectors of Y'X (X'X + ridge)^-1 X'Y, and then regresses on those. Here both steps are iterative, so
that no features x features matrix is made.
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
)
from tagwright.methods.settings import Settings

_SUBSPACE_PASSES = 3
_MAX_CG_STEPS = 50


class CplstSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class Cplst(LinearEmbedding):
    name = "cplst"
    summary = "Fits a ridge regression to the combinations of tags that the features predict best."
    card = Card(
        when_to_use="Choose it for up to a few hundred tags, or for tags that often come together. It is "
        "usually the best of the linear embeddings. With many more tags than `rank` it loses the rare ones, "
        "and `label-tree` is both more accurate and faster.",
        paper="Chen and Lin, 2012: Feature-aware label space dimension reduction for multi-label "
        "classification",
        departures=(
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The eigenvectors come from randomised subspace iteration, and each regression from at most "
            f"{_MAX_CG_STEPS} steps of conjugate gradients, so that no features x features matrix is made.",
            CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = CplstSettings

    settings: CplstSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: CplstSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def fit_encoder(decoder: Floats) -> Floats:
            return features.regress(tags.dot(decoder, runtime), settings.ridge, _MAX_CG_STEPS, runtime)

        def multiply(basis: Floats) -> Floats:
            """Return Y'X (X'X + ridge)^-1 X'Y times the basis."""
            return tags.transpose_dot(features.dot(fit_encoder(basis), runtime), runtime)

        _, decoder = top_eigenvectors(
            multiply, tags.rows.width, settings.rank, _SUBSPACE_PASSES, runtime, "Embedding tags"
        )
        with runtime.progress("Fitting the regression", None):
            return fit_encoder(decoder), decoder
