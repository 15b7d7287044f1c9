"""Feature-induced partial multi-label learning (Yu and others, 2018).

With a row for each post, the true tags are taken to be G S', where G (memberships) and S (themes) are thin
and not negative. It lowers, in F, S, G and V by turns,

    |Y - G S'|^2 + feature_weight |X - G F'|^2 + predictor_weight (|G S' - X W|^2 + ridge |W|^2)

Whatever G and S are, the best W is V S', where V (the encoder) is the ridge regression of G on X. So nothing
that is made has a column for each tag.
"""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats
from tagwright.data.dataset import Dataset
from tagwright.jobs.blas import one_blas_thread
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.nonnegative import improve_rows
from tagwright.methods.algebra import Centred, eigenvectors, times
from tagwright.methods.card import Card
from tagwright.methods.embeddings.linear import LinearEmbedding, Ridge
from tagwright.methods.protocol import Settings
from tagwright.methods.ranges import Between

_STEPS = 3
"""Of conjugate gradients in a pass. Each pass starts where the last one stopped."""
_LAST_STEPS = 30
_ROUNDING = 1e-5
"""A direction of the memberships with less than this share of the first one's squares is only rounding."""
_ROWS_PER_JOB = 8192


class FpmlSettings(Settings):
    rank: Annotated[int, Between(8, 512, log=True)] = Field(
        512, ge=1, le=4096, description="How many themes the true tags are made of. Fewer clean harder."
    )
    ridge: Ridge = 1.0
    feature_weight: Annotated[float, Between(0.1, 10.0, log=True)] = Field(
        1.0, ge=0, le=1e4, description="How much it counts that a post's themes explain its features."
    )
    predictor_weight: Annotated[float, Between(0.1, 10.0, log=True)] = Field(
        1.0, ge=0, le=1e4, description="How much it counts that a post's features predict its true tags."
    )
    passes: int = Field(10, ge=1, le=1000, description="How often each factor is fitted in turn.")


class Factorisation(NamedTuple):
    memberships: Floats
    """(posts, rank)"""
    themes: Floats
    """(tags, rank)"""
    encoder: Floats
    """(features, rank)"""

    @classmethod
    def of(
        cls, features: Centred, tags: Centred, settings: FpmlSettings, runtime: Runtime
    ) -> "Factorisation":
        themes = _first_themes(tags, settings.rank, runtime)
        memberships = times(tags.rows, themes, runtime)
        encoder = np.zeros((features.rows.width, themes.shape[1]), np.float32)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                encoder = features.regress(memberships, settings.ridge, _STEPS, runtime, encoder)
                predicted = features.times(encoder, runtime) + _means(memberships)
                errors = memberships - predicted
                doubt = errors.T @ errors + settings.ridge * (encoder.T @ encoder)
                overlap = memberships.T @ memberships
                pulls = times(tags.columns, memberships, runtime)
                _improve(themes, overlap + settings.predictor_weight * doubt, pulls, runtime)

                likeness = themes.T @ themes
                curvature, pulls = _explaining(features, memberships, overlap, runtime)
                curvature = settings.feature_weight * curvature + (1 + settings.predictor_weight) * likeness
                pulls *= settings.feature_weight
                pulls += predicted @ (settings.predictor_weight * likeness)
                pulls += times(tags.rows, themes, runtime)
                _improve(memberships, curvature, pulls, runtime)
                advance(1)
        return cls(memberships, themes, encoder)


@dataclass(frozen=True)
class Fpml(LinearEmbedding):
    name = "fpml"
    summary = "For tags of which some are wrong: a linear model of what the tags and the features agree on."
    card = Card("")
    Settings = FpmlSettings

    settings: FpmlSettings

    @classmethod
    def factorise(
        cls, features: Centred, tags: Centred, settings: FpmlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        memberships, themes, encoder = Factorisation.of(features, tags, settings, runtime)
        with runtime.progress("Fitting the regression", None):
            return features.regress(memberships, settings.ridge, _LAST_STEPS, runtime, encoder), themes


def confidence_in_tags(dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Floats:
    """G S' for each entry of `dataset.tags`: 0 or more, about 1 at most, and low for a suspect tag.

    It reads the view `tfidf`. Each post's own tags take part, so this is not out of fold.
    """
    given = dataset.tags
    with one_blas_thread():
        found = Factorisation.of(Centred.of(dataset.views["tfidf"]), Centred.of(given), settings, runtime)
    posts, confidence = given.row_of_entries(), np.zeros(len(given.indices), np.float32)
    for shares, theme in zip(found.memberships.T, found.themes.T, strict=True):
        confidence += shares[posts] * theme[given.indices]
    return confidence


def _first_themes(tags: Centred, rank: int, runtime: Runtime) -> Floats:
    """One for each of the commonest tags."""
    rank = min(rank, np.count_nonzero(tags.means))
    themes = np.zeros((tags.rows.width, rank), np.float32)
    themes[np.argsort(-tags.means, kind="stable")[:rank], np.arange(rank)] = 1
    return themes


def _explaining(
    features: Centred, memberships: Floats, overlap: Floats, runtime: Runtime
) -> tuple[Floats, Floats]:
    """F'F and X F, for the best F, which is X'G pinv(G'G)."""
    squares, turn = eigenvectors(overlap)
    real = squares > _ROUNDING * squares.max(initial=0)
    inverse = (turn[:, real] / squares[real]) @ turn[:, real].T
    spread = memberships @ inverse
    pulls = times(features.rows, times(features.columns, spread, runtime), runtime)
    curvature = spread.T @ pulls
    return (curvature + curvature.T) / 2, pulls


def _improve(rows: Floats, curvature: Floats, pulls: Floats, runtime: Runtime) -> None:
    def improve(some: range) -> None:
        improve_rows(rows[some.start : some.stop], curvature, pulls[some.start : some.stop])

    runtime.map(improve, runtime.chunks(len(rows), _ROWS_PER_JOB))


def _means(dense: Floats) -> Any:
    return (dense.sum(0, dtype=np.float64) / max(len(dense), 1)).astype(np.float32)
