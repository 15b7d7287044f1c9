"""Low-rank empirical risk minimisation (LEML; Yu, Jain, Kar and Dhillon, 2014).

It minimises |Y - X W H'|^2 + ridge (|W|^2 + |H|^2) by alternating least squares in W and H. The paper also
allows other losses and missing labels. Here the loss is always squared, and a tag that a post lacks is a 0.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.methods.algebra import CentredMatrix, eigendecompose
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

_CG_STEPS_PER_PASS = 8
"""A few steps are enough, because each pass starts where the last one stopped."""
_MIN_SINGULAR_VALUE = 1e-6


class LemlSettings(Settings):
    rank: Rank = 256
    ridge: Ridge = 2.0
    passes: int = Field(5, ge=1, le=200, description="How often the two factors are fitted in turn.")


@dataclass(frozen=True)
class Leml(LinearEmbedding):
    name = "leml"
    summary = "Fits a linear model of low rank, by alternating between its two factors."
    card = Card(
        when_to_use="Choose it for up to a few hundred tags, for tags that often come together, or as a "
        "baseline for embeddings. Its ridge removes weak directions altogether, so with only a few dozen "
        "posts it gives little more than the commonest tags. With many more tags than `rank`, choose "
        "`label-tree`.",
        paper="Yu, Jain, Kar and Dhillon, 2014: Large-scale multi-label learning with missing labels",
        departures=(
            "It is built from our recollection of the paper, and was not checked against its text.",
            "The loss is always squared, and a tag that a post lacks counts as absent, not as missing.",
            "It starts from the tags' principal components. After each pass it rescales the two factors to "
            "the lowest penalty that keeps their product.",
            CENTRING_DEPARTURE,
            STORAGE_DEPARTURE,
        ),
    )
    Settings = LemlSettings

    settings: LemlSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: LemlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        # W = encoder / sqrt(singular_values) and H = decoder * sqrt(singular_values). The decoder is
        # orthonormal, so the problem in W falls apart into one ridge regression for each column.
        decoder = principal_components(tags, settings.rank, runtime)
        singular_values = np.ones(decoder.shape[1], np.float32)
        encoder = np.zeros((features.rows.width, decoder.shape[1]), np.float32)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                targets, ridges = tags.dot(decoder, runtime), settings.ridge / singular_values
                encoder = features.regress(targets, ridges, _CG_STEPS_PER_PASS, runtime, encoder)
                encoder /= np.sqrt(singular_values)
                decoder = _fit_decoder(features.dot(encoder, runtime), tags, settings.ridge, runtime)
                encoder, decoder, singular_values = _rebalance(encoder, decoder)
                advance(1)
        return encoder, decoder


def _fit_decoder(embeddings: Floats, tags: CentredMatrix, ridge: float, runtime: Runtime) -> Floats:
    """Return H = Y'Z (Z'Z + ridge)^-1, for the posts' embeddings Z."""
    values, vectors = eigendecompose(embeddings.T @ embeddings)
    inverse = ((vectors / (np.maximum(values, 0) + ridge)) @ vectors.T).astype(np.float32)
    return tags.transpose_dot(embeddings, runtime) @ inverse


def _rebalance(encoder: Floats, decoder: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the same product as an orthogonal encoder, an orthonormal decoder, and its singular values.

    Of all the ways to split a product in two, sharing the singular values evenly has the lowest penalty.
    """
    q, r = np.linalg.qr(decoder)
    squares, rotation = eigendecompose(r @ (encoder.T @ encoder) @ r.T)
    return encoder @ (r.T @ rotation), q @ rotation, np.sqrt(np.maximum(squares, _MIN_SINGULAR_VALUE**2))
