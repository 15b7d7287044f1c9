"""Conditional principal label space transformation (Chen and Lin, 2012)."""

from dataclasses import dataclass

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.methods.algebra import CentredMatrix, top_eigenvectors
from tagwright.methods.base import Card
from tagwright.methods.published.embeddings.linear import COMMON_DEPARTURES, LinearEmbedding, Rank, Ridge
from tagwright.methods.settings import Settings

_PASSES = 3
_STEPS = 50


class CplstSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 1.0


@dataclass(frozen=True)
class Cplst(LinearEmbedding):
    name = "cplst"
    summary = "Ridge regression to the directions among the tags that the features predict best."
    card = Card(
        "For up to a few hundred tags, or tags that often come together. It is usually the best of the "
        "linear embeddings. With many more tags than `rank` it loses the rare ones, and `label-tree` is "
        "both more accurate and faster.",
        "Chen and Lin, 2012: Feature-aware label space dimension reduction for multi-label classification",
        (
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The eigenvectors come from randomised subspace iteration, and each regression from at most 50 "
            "steps of conjugate gradients, so that no features x features matrix is made.",
            *COMMON_DEPARTURES,
        ),
    )
    Settings = CplstSettings

    settings: CplstSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: CplstSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        def weights_for(directions: Floats) -> Floats:
            return features.regress(tags.times(directions, runtime), settings.ridge, _STEPS, runtime)

        def explained(directions: Floats) -> Floats:
            """Y'X (X'X + ridge)^-1 X'Y times the directions."""
            return tags.transposed_times(features.times(weights_for(directions), runtime), runtime)

        _, decoder = top_eigenvectors(
            explained, tags.rows.width, settings.rank, _PASSES, runtime, "Embedding tags"
        )
        with runtime.progress("Fitting the regression", None):
            return weights_for(decoder), decoder
