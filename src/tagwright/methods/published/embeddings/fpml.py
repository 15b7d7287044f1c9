"""Feature-induced partial multi-label learning (Yu and others, 2018).

With a row for each post, the true tags are taken to be G S', where G (memberships) and S (themes) are thin
and not negative. It lowers, in F, S, G and V by turns,

    |Y - G S'|^2 + feature_weight |X - G F'|^2 + predictor_weight (|G S' - X W|^2 + ridge |W|^2)

Whatever G and S are, the best W is V S', where V (the encoder) is the ridge regression of G on X. So
neither G S' nor W is ever made.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.linalg import improve_nonnegative
from tagwright.methods.algebra import CentredMatrix, eigenvectors, matmul
from tagwright.methods.base import Card, Footprint
from tagwright.methods.published.embeddings.linear import LinearEmbedding, Ridge
from tagwright.methods.settings import Between, Settings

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
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> Self:
        """Call it inside `one_blas_thread`."""
        themes = _commonest_alone(tags, settings.rank)
        encoder = np.zeros((features.rows.width, themes.shape[1]), np.float32)
        found = cls(matmul(tags.rows, themes, runtime), themes, encoder)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                encoder[:] = features.regress(found.memberships, settings.ridge, _STEPS, runtime, encoder)
                predicted = features.times(encoder, runtime)
                predicted += found.memberships.sum(0, dtype=np.float64) / max(len(predicted), 1)
                found._improve_themes(tags, predicted, settings, runtime)
                found._improve_memberships(features, tags, predicted, settings, runtime)
                found._rescale()
                advance(1)
        return found

    def _improve_themes(
        self, tags: CentredMatrix, predicted: Floats, settings: FpmlSettings, runtime: Runtime
    ) -> None:
        memberships, themes, encoder = self
        errors = memberships - predicted
        doubt = errors.T @ errors + settings.ridge * (encoder.T @ encoder)
        curvature = memberships.T @ memberships + settings.predictor_weight * doubt
        _improve(themes, curvature, matmul(tags.columns, memberships, runtime), runtime)

    def _improve_memberships(
        self,
        features: CentredMatrix,
        tags: CentredMatrix,
        predicted: Floats,
        settings: FpmlSettings,
        runtime: Runtime,
    ) -> None:
        memberships, themes, _ = self
        likeness = themes.T @ themes
        curvature, pulls = _explanation(features, memberships, runtime)
        curvature = settings.feature_weight * curvature + (1 + settings.predictor_weight) * likeness
        pulls *= settings.feature_weight
        pulls += predicted @ (settings.predictor_weight * likeness)
        pulls += matmul(tags.rows, themes, runtime)
        _improve(memberships, curvature, pulls, runtime)

    def _rescale(self) -> None:
        """Themes of unit length: the same loss, and no column of the encoder too small for a byte."""
        memberships, themes, encoder = self
        lengths = np.linalg.norm(themes, axis=0)
        lengths[lengths == 0] = 1
        themes /= lengths
        memberships *= lengths
        encoder *= lengths


@dataclass(frozen=True)
class Fpml(LinearEmbedding):
    name = "fpml"
    summary = "For tags of which some are wrong: a linear model of the themes that tags and features share."
    card = Card(
        "For up to a few hundred tags, where a post's tags hold the true ones and some false ones, and as a "
        "baseline for that setting. With many more tags than `rank` it loses the rare ones, and takes them "
        "for the false ones. Where few tags are wrong, `one-vs-all` does about as well and is much faster.",
        "Yu and others, 2018: Feature-induced partial multi-label learning",
        (
            "The term that ties the predictor to the cleaned tags is from our recollection of the paper, and "
            "was not checked against its text.",
            "The predictor has a ridge in place of the L1 penalty that we recall. It is then a product of "
            "two thin matrices, and no features x tags matrix is made.",
            "The factors start from the commonest tags, not at random, and are fitted by coordinate descent, "
            "not by multiplicative updates.",
            "The default `rank` is far above the 50 that we recall, which loses most of the tags of a site. "
            "With no more tags than `rank`, each starts as its own theme, and the features do the cleaning.",
            "Each tag has an intercept, which makes its mean score its share of the training posts.",
            "The map from features is stored with a byte for each number. Scores are bent into [0, 1].",
        ),
    )
    Settings = FpmlSettings

    settings: FpmlSettings

    @classmethod
    def footprint(cls, dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Footprint:
        view, tags = dataset.views["tfidf"], int(np.count_nonzero(dataset.tags.column_counts()))
        blocks = count_blocks(min(settings.rank, tags))
        solvers = min(runtime.threads, blocks) * (3 * view.width + 2 * len(dataset))
        factors = blocks * (3 * view.width + 4 * len(dataset) + 2 * tags + 12 * LANES * blocks)
        size = 4 * LANES * (factors + solvers) + 16 * len(view.indices)
        return Footprint(size, "lower the setting rank, or use label-tree")

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        memberships, themes, encoder = Factorisation.of(features, tags, settings, runtime)
        with runtime.progress("Fitting the regression", None):
            return features.regress(memberships, settings.ridge, _LAST_STEPS, runtime, encoder), themes


def confidence_in_tags(dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Floats:
    """G S' for each entry of `dataset.tags`: 0 or more, about 1 at most, and low for a suspect tag.

    It reads the view `tfidf`. Each post's own tags take part, so this is not out of fold.
    """
    given = dataset.tags
    with limit_blas_threads():
        found = Factorisation.of(
            CentredMatrix.of(dataset.views["tfidf"]), CentredMatrix.of(given), settings, runtime
        )
    posts, confidence = given.entry_rows(), np.zeros(len(given.indices), np.float32)
    for shares, theme in zip(found.memberships.T, found.themes.T, strict=True):
        confidence += shares[posts] * theme[given.indices]
    return confidence


def _commonest_alone(tags: CentredMatrix, rank: int) -> Floats:
    """(tags, rank at most): a theme for each of the commonest tags."""
    commonest = np.argsort(-tags.means, kind="stable")[: min(rank, int(np.count_nonzero(tags.means)))]
    themes = np.zeros((tags.rows.width, len(commonest)), np.float32)
    themes[commonest, np.arange(len(commonest))] = 1
    return themes


def _explanation(features: CentredMatrix, memberships: Floats, runtime: Runtime) -> tuple[Floats, Floats]:
    """F'F and X F for the best F, which is X'G pinv(G'G)."""
    squares, turn = eigenvectors(memberships.T @ memberships)
    real = squares > _ROUNDING * squares.max(initial=0)
    inverse = (turn[:, real] / squares[real]) @ turn[:, real].T
    spread = memberships @ inverse
    pulls = matmul(features.rows, matmul(features.columns, spread, runtime), runtime)
    curvature = spread.T @ pulls
    return (curvature + curvature.T) / 2, pulls


def _improve(rows: Floats, curvature: Floats, pulls: Floats, runtime: Runtime) -> None:
    def improve(some: range) -> None:
        improve_nonnegative(rows[some.start : some.stop], curvature, pulls[some.start : some.stop])

    runtime.map(improve, runtime.chunks(len(rows), _ROWS_PER_JOB))
