"""Feature-induced partial multi-label learning (fPML; Yu and others, 2018), for tags that are partly wrong.

The true tags are taken to be G S', where the post factors G and the tag factors S are thin and non-negative,
and G must also explain the features. By turns in F, S, G and W, it minimises

    |Y - G S'|^2 + feature_weight |X - G F'|^2 + predictor_weight (|G S' - X W|^2 + ridge |W|^2)

Here the predictor W has a ridge in place of an L1 penalty. The best W is then V S', where the encoder V is
the ridge regression of G on X, so neither G S' nor W is ever made.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.linalg import improve_nonnegative
from tagwright.methods.algebra import CentredMatrix, eigendecompose, matmul
from tagwright.methods.base import Card, Footprint
from tagwright.methods.published.embeddings.linear import STORAGE_DEPARTURE, LinearEmbedding, Ridge
from tagwright.methods.settings import Between, Settings

_PASS_CG_STEPS = 3
"""A few steps are enough, because each pass starts where the last one stopped."""
_FINAL_CG_STEPS = 30
_RANK_TOLERANCE = 1e-5
"""An eigenvalue of G'G below this share of the largest is only rounding error."""
_ROWS_PER_JOB = 8192


class FpmlSettings(Settings):
    rank: Annotated[int, Between(8, 512, log=True)] = Field(
        512,
        ge=1,
        le=4096,
        description="How many latent factors make up the true tags. Fewer remove more noise.",
    )
    ridge: Ridge = 1.0
    feature_weight: Annotated[float, Between(0.1, 10.0, log=True)] = Field(
        1.0, ge=0, le=1e4, description="The weight of the error in explaining features by the factors."
    )
    predictor_weight: Annotated[float, Between(0.1, 10.0, log=True)] = Field(
        1.0, ge=0, le=1e4, description="The weight of the error in predicting the true tags."
    )
    passes: int = Field(10, ge=1, le=1000, description="How often the factors are fitted in turn.")


@dataclass(frozen=True)
class Fpml(LinearEmbedding):
    name = "fpml"
    summary = "Fits a linear model to the factors that tags and features share, which discounts wrong tags."
    card = Card(
        when_to_use="Choose it for up to a few hundred tags, where a post's tags hold the true ones and some "
        "false ones, or as a baseline for that setting. With many more tags than `rank` it loses the rare "
        "ones, and takes them for false. Where few tags are wrong, `one-vs-all` does about as well and is "
        "much faster.",
        paper="Yu and others, 2018: Feature-induced partial multi-label learning",
        departures=(
            "The term that ties the predictor to the cleaned tags is from our recollection of the paper, and "
            "was not checked against its text.",
            "The predictor has a ridge in place of the L1 penalty that we recall. It is then a product of "
            "two thin matrices, and no features x tags matrix is made.",
            "The factors start from the commonest tags, not at random, and are fitted by coordinate descent, "
            "not by multiplicative updates.",
            "The default `rank` is far above the 50 that we recall, which loses most of the tags of a site. "
            "With no more tags than `rank`, each starts as its own factor, and the features do the cleaning.",
            "Each tag has an intercept, which makes its mean score its share of the training posts.",
            STORAGE_DEPARTURE,
        ),
    )
    Settings = FpmlSettings

    settings: FpmlSettings

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        post_factors, tag_factors, encoder = Factors.fit(features, tags, settings, runtime)
        with runtime.progress("Fitting the regression", None):
            encoder = features.regress(post_factors, settings.ridge, _FINAL_CG_STEPS, runtime, encoder)
        return encoder, tag_factors

    @classmethod
    def footprint(cls, dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Footprint:
        features, n_tags = dataset.views["tfidf"], int(np.count_nonzero(dataset.tags.column_counts()))
        n_blocks = count_blocks(min(settings.rank, n_tags))
        solver_rows = min(runtime.threads, n_blocks) * (3 * features.width + 2 * len(dataset))
        factor_rows = n_blocks * (3 * features.width + 4 * len(dataset) + 2 * n_tags + 12 * LANES * n_blocks)
        size = 4 * LANES * (factor_rows + solver_rows) + 16 * len(features.indices)
        return Footprint(size, "lower the setting rank, or use label-tree")


class Factors(NamedTuple):
    """The matrices that fPML learns.

    Attributes:
        post_factors: G, (n_posts, rank).
        tag_factors: S, (n_tags, rank).
        encoder: V, (n_features, rank).
    """

    post_factors: Floats
    tag_factors: Floats
    encoder: Floats

    @classmethod
    def fit(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> Self:
        """Minimise the loss. Call this inside `limit_blas_threads`."""
        tag_factors = _initial_tag_factors(tags, settings.rank)
        post_factors = matmul(tags.rows, tag_factors, runtime)
        encoder = np.zeros((features.rows.width, tag_factors.shape[1]), np.float32)
        factors = cls(post_factors, tag_factors, encoder)
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                encoder[:] = features.regress(post_factors, settings.ridge, _PASS_CG_STEPS, runtime, encoder)
                predicted = features.dot(encoder, runtime)
                predicted += post_factors.sum(0, dtype=np.float64) / max(len(predicted), 1)
                factors._update_tag_factors(tags, predicted, settings, runtime)
                factors._update_post_factors(features, tags, predicted, settings, runtime)
                factors._rescale()
                advance(1)
        return factors

    def _update_tag_factors(
        self, tags: CentredMatrix, predicted: Floats, settings: FpmlSettings, runtime: Runtime
    ) -> None:
        post_factors, tag_factors, encoder = self
        errors = post_factors - predicted
        predictor_gram = errors.T @ errors + settings.ridge * (encoder.T @ encoder)
        gram = post_factors.T @ post_factors + settings.predictor_weight * predictor_gram
        _improve_in_parallel(tag_factors, gram, matmul(tags.columns, post_factors, runtime), runtime)

    def _update_post_factors(
        self,
        features: CentredMatrix,
        tags: CentredMatrix,
        predicted: Floats,
        settings: FpmlSettings,
        runtime: Runtime,
    ) -> None:
        post_factors, tag_factors, _ = self
        tag_gram = tag_factors.T @ tag_factors
        gram, linear = _feature_terms(features, post_factors, runtime)
        gram = settings.feature_weight * gram + (1 + settings.predictor_weight) * tag_gram
        linear *= settings.feature_weight
        linear += predicted @ (settings.predictor_weight * tag_gram)
        linear += matmul(tags.rows, tag_factors, runtime)
        _improve_in_parallel(post_factors, gram, linear, runtime)

    def _rescale(self) -> None:
        """Give S unit columns. The loss is the same, and no column of V is then too small to quantise."""
        post_factors, tag_factors, encoder = self
        norms = np.linalg.norm(tag_factors, axis=0)
        norms[norms == 0] = 1
        tag_factors /= norms
        post_factors *= norms
        encoder *= norms


def _initial_tag_factors(tags: CentredMatrix, rank: int) -> Floats:
    """Give each of the `rank` commonest tags a factor of its own."""
    commonest = np.argsort(-tags.means, kind="stable")[: min(rank, int(np.count_nonzero(tags.means)))]
    tag_factors = np.zeros((tags.rows.width, len(commonest)), np.float32)
    tag_factors[commonest, np.arange(len(commonest))] = 1
    return tag_factors


def _feature_terms(features: CentredMatrix, post_factors: Floats, runtime: Runtime) -> tuple[Floats, Floats]:
    """Return F'F and X F for the best F, which is X'G pinv(G'G)."""
    values, vectors = eigendecompose(post_factors.T @ post_factors)
    keep = values > _RANK_TOLERANCE * values.max(initial=0)
    projection = post_factors @ ((vectors[:, keep] / values[keep]) @ vectors[:, keep].T)
    linear = matmul(features.rows, matmul(features.columns, projection, runtime), runtime)
    gram = projection.T @ linear
    return (gram + gram.T) / 2, linear


def _improve_in_parallel(factors: Floats, gram: Floats, linear: Floats, runtime: Runtime) -> None:
    def improve(rows: range) -> None:
        improve_nonnegative(factors[rows.start : rows.stop], gram, linear[rows.start : rows.stop])

    runtime.map(improve, runtime.chunks(len(factors), _ROWS_PER_JOB))
