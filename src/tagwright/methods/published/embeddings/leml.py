"""Low-rank empirical risk minimisation with squared loss (Yu, Jain, Kar and Dhillon, 2014).

It lowers |Y - X W H'|^2 + ridge (|W|^2 + |H|^2) in W and in H by turns.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.methods.algebra import CentredMatrix, eigenvectors
from tagwright.methods.base import Card
from tagwright.methods.published.embeddings.linear import (
    COMMON_DEPARTURES,
    LinearEmbedding,
    Rank,
    Ridge,
    main_directions,
)
from tagwright.methods.settings import Settings

_STEPS = 8
"""Of conjugate gradients in a pass. Each pass starts where the last one stopped."""
_LEAST_STRENGTH = 1e-6


class LemlSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 2.0
    passes: int = Field(5, ge=1, le=200, description="How often each of the two maps is fitted in turn.")


@dataclass(frozen=True)
class Leml(LinearEmbedding):
    name = "leml"
    summary = "A linear model of low rank, whose two factors are fitted to the tags in turn."
    card = Card(
        "For up to a few hundred tags, or tags that often come together, and as a baseline for embeddings. "
        "Its ridge removes weak directions altogether, so with only a few dozen posts it gives little more "
        "than the commonest tags. With many more tags than `rank`, choose `label-tree`.",
        "Yu, Jain, Kar and Dhillon, 2014: Large-scale multi-label learning with missing labels",
        (
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The loss is always the squared one, and a tag that a post lacks counts as absent, not as "
            "missing.",
            "It starts from the tags' principal components, and after each pass rescales the two factors to "
            "the least ridge that keeps their product.",
            *COMMON_DEPARTURES,
        ),
    )
    Settings = LemlSettings

    settings: LemlSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LemlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        # W = encoder / sqrt(strengths) and H = decoder * sqrt(strengths). The decoder is orthonormal, so that
        # the problem in W falls apart into one ridge regression for each column.
        decoder = main_directions(tags, settings.rank, runtime)
        strengths = np.ones(decoder.shape[1], np.float32)
        encoder = np.zeros((features.rows.width, len(strengths)), np.float32)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                targets = tags.times(decoder, runtime)
                encoder = features.regress(targets, settings.ridge / strengths, _STEPS, runtime, encoder)
                encoder /= np.sqrt(strengths)
                decoder = _best_decoder(features.times(encoder, runtime), tags, settings.ridge, runtime)
                encoder, decoder, strengths = _balanced(encoder, decoder)
                advance(1)
        return encoder, decoder


def _best_decoder(places: Floats, tags: CentredMatrix, ridge: float, runtime: Runtime) -> Floats:
    squares, turn = eigenvectors(places.T @ places)
    inverse = ((turn / (np.maximum(squares, 0) + ridge)) @ turn.T).astype(np.float32)
    return tags.transposed_times(places, runtime) @ inverse


def _balanced(encoder: Floats, decoder: Floats) -> tuple[Floats, Floats, Floats]:
    """The same product as an orthogonal encoder, an orthonormal decoder, and its singular values.

    Of all the ways to split a product in two, sharing these evenly costs the least ridge.
    """
    basis, rest = np.linalg.qr(decoder)
    squares, turn = eigenvectors(rest @ (encoder.T @ encoder) @ rest.T)
    return encoder @ (rest.T @ turn), basis @ turn, np.sqrt(np.maximum(squares, _LEAST_STRENGTH**2))
