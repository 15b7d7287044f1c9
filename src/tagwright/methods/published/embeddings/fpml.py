"""Feature-induced partial multi-label learning (fPML; Yu and others, 2018), for tags that are partly wrong.

The true tags are taken to be G S', where the post factors G and the tag factors S are thin and non-negative.
G must also explain the features, and a sparse predictor W must reproduce G S'. By turns in W, S, F and G, it
minimises

    |Y - G S'|^2 + feature_weight |X - G F'|^2 + predictor_weight (|G S' - X W|^2 + penalty)
    penalty = lasso |W|_1 + ridge |W|^2

The rank and the penalty are chosen on held-out posts, unless the settings give them.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import JudgedRanking
from tagwright.core.runtime import Runtime
from tagwright.kernels.elastic_net import improve_elastic_net
from tagwright.kernels.lanes import LANES, count_blocks, zero_table
from tagwright.kernels.linalg import improve_nonnegative, to_blocks
from tagwright.methods.algebra import CentredMatrix, eigendecompose, matmul, orthonormalise
from tagwright.methods.base import Card, Footprint
from tagwright.methods.folds import partition_folds
from tagwright.methods.published.embeddings.linear import STORAGE_DEPARTURE, LinearEmbedding
from tagwright.methods.settings import Between, Settings

logger = logging.getLogger(__name__)

_MAX_CHOSEN_RANK = 512
_RANK_STEP = 0.7
_PENALTIES = ((0.01, 1.0), (0.07, 0.7), (0.2, 0.5), (0.4, 0.25), (0.8, 0.0))
"""The (lasso, ridge) pairs that are tried, in this order."""
_N_FOLDS = 5
_MIN_HELD_OUT = 20
_TRIAL_PASSES = 3
_TRIAL_K = 20
_SWEEPS = 2
"""A few are enough, because each pass starts where the last one stopped."""
_START_RIDGE, _START_CG_STEPS = 1.0, 10
_RANK_TOLERANCE = 1e-5
"""An eigenvalue of G'G below this share of the largest is only rounding error."""
_ROWS_PER_JOB = 8192


class FpmlSettings(Settings):
    rank: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="How many latent factors make up the true tags. "
        f"By default it is chosen on held-out posts, up to {_MAX_CHOSEN_RANK}.",
    )
    lasso: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="The L1 penalty on the predictor. By default it is chosen on held-out posts.",
    )
    ridge: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="The L2 penalty on the predictor. By default it is chosen on held-out posts.",
    )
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
            "The term that ties the predictor to the cleaned tags, and the predictor's L1 penalty, are from "
            "our recollection of the paper, and were not checked against its text.",
            "The predictor also has a ridge, without which it is less accurate where many features each say "
            "a little. `ridge=0` leaves it out.",
            "The rank and the two penalties are chosen by nDCG on a fifth of the posts, against their tags "
            f"as given. The rank starts at the number of tags, or {_MAX_CHOSEN_RANK}, and falls only where "
            "that is clearly better. So it often stays full, and the features do all the cleaning.",
            "The factors start from the tags whose predictions differ most, not at random. They and the "
            "predictor are fitted by coordinate descent, not by multiplicative and proximal updates.",
            "Each tag has an intercept, which makes its mean score its share of the training posts.",
            "The stored predictor is projected onto the tag factors, which makes it two thin matrices.",
            STORAGE_DEPARTURE,
        ),
    )
    Settings = FpmlSettings

    settings: FpmlSettings

    @classmethod
    def fit(cls, dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Self:
        # The model keeps the settings as they were given, so that retraining chooses again.
        return replace(
            super().fit(dataset, cls.choose(dataset, settings, runtime), runtime), settings=settings
        )

    @classmethod
    def choose(cls, dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> FpmlSettings:
        """Fill in the settings that are left open: first the penalties, and then the rank."""
        fit, ranks = super().fit, [settings.rank or _highest_rank(dataset)]
        while not settings.rank and ranks[-1] > 2:
            ranks.append(int(_RANK_STEP * ranks[-1]))
        given = settings.model_dump(include={"lasso", "ridge"}, exclude_none=True)
        penalties = [
            settings.model_copy(update={"rank": ranks[0], "lasso": lasso, "ridge": ridge} | given)
            for lasso, ridge in _PENALTIES
        ]
        if len(dataset) < _N_FOLDS * _MIN_HELD_OUT:
            return penalties[0]
        train, held_out = map(dataset.take, partition_folds(dataset.posts, _N_FOLDS, runtime)[0])
        if not (len(train.tags.indices) and len(held_out.tags.indices)):
            return penalties[0]

        @cache
        def measure(trial: FpmlSettings) -> Doubles:
            brief = trial.model_copy(update={"passes": min(trial.passes, _TRIAL_PASSES)})
            ranking = fit(train, brief, runtime.quiet()).rank(held_out.as_queries(), _TRIAL_K, runtime)
            judged = JudgedRanking.from_ranking(ranking, held_out.tags, np.ones(held_out.tags.width))
            return judged.by_row(_TRIAL_K)["nDCG"].numerators

        with runtime.progress("Choosing the rank and the penalties", None):
            best = _search(penalties, measure)
            best = _search((best.model_copy(update={"rank": rank}) for rank in ranks), measure)
        logger.info(f"fpml uses rank={best.rank}, lasso={best.lasso} and ridge={best.ridge}.")
        return best

    @classmethod
    def factorise(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> tuple[Floats, Floats]:
        _, tag_factors, predictor = Factors.fit(features, tags, settings, runtime)
        decoder = orthonormalise(tag_factors)
        weights = predictor.transpose(1, 0, 2).reshape(features.rows.width, LANES * len(predictor))
        return weights[:, : len(decoder)] @ decoder, decoder

    @classmethod
    def footprint(cls, dataset: Dataset, settings: FpmlSettings, runtime: Runtime) -> Footprint:
        features, n_tags = dataset.views["tfidf"], int(np.count_nonzero(dataset.tags.column_counts()))
        rank = min(settings.rank or _MAX_CHOSEN_RANK, n_tags)
        factor_rows = 2 * features.width + (5 + 2 * runtime.threads) * len(dataset) + 4 * n_tags + 12 * rank
        n_floats = LANES * (2 * count_blocks(n_tags) * features.width + count_blocks(rank) * factor_rows)
        size = 4 * n_floats + 32 * len(features.indices)
        return Footprint(size, "lower the setting rank, or use label-tree")


def _highest_rank(dataset: Dataset) -> int:
    return min(int(np.count_nonzero(dataset.tags.column_counts())), _MAX_CHOSEN_RANK)


def _search(trials: Iterable[FpmlSettings], measure: Callable[[FpmlSettings], Doubles]) -> FpmlSettings:
    """Move on to each trial that gains more than a standard error, and stop at one that loses as much."""
    best, *others = dict.fromkeys(trials)
    for trial in others:
        gains = measure(trial) - measure(best)
        error = gains.std() / np.sqrt(len(gains))
        if gains.mean() < -error:
            break
        if gains.mean() > error:
            best = trial
    return best


class Factors(NamedTuple):
    """The matrices that fPML learns.

    Attributes:
        post_factors: G, (n_posts, rank).
        tag_factors: S, (n_tags, rank).
        predictor: W, as (n_blocks, n_features, 32): a block for every 32 tags.
    """

    post_factors: Floats
    tag_factors: Floats
    predictor: Floats

    @classmethod
    def fit(
        cls, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> Self:
        """Minimise the loss, for settings from `Fpml.choose`. Call this inside `limit_blas_threads`."""
        first = _choose_first_tags(features, tags, settings.rank or 0, runtime)
        tag_factors = np.zeros((tags.rows.width, len(first)), np.float32)
        tag_factors[first, np.arange(len(first))] = 1
        post_factors = matmul(tags.rows, tag_factors, runtime)
        gram = post_factors.T @ post_factors
        _improve_in_parallel(tag_factors, gram, matmul(tags.columns, post_factors, runtime), runtime)
        shape = (count_blocks(len(tag_factors)), features.rows.width, LANES)
        factors = cls(post_factors, tag_factors, zero_table(shape[0] * shape[1]).reshape(shape))
        with runtime.progress("Fitting the factors", settings.passes) as advance:
            for _ in range(settings.passes):
                predicted = factors._update_tags(features, tags, settings, runtime)
                factors._update_posts(features, tags, predicted, settings, runtime)
                advance(1)
            factors._update_tags(features, tags, settings, runtime)
        return factors

    def _update_tags(
        self, features: CentredMatrix, tags: CentredMatrix, settings: FpmlSettings, runtime: Runtime
    ) -> Floats:
        """Improve W and then S, for a block of tags at a time. Return the predictions X W times S."""
        post_factors, tag_factors, predictor = self
        gram = (1 + settings.predictor_weight) * (post_factors.T @ post_factors)
        of_given, serial = matmul(tags.columns, post_factors, runtime), replace(runtime, threads=1)

        def update_block(number: int) -> Floats:
            block, weights = slice(number * LANES, (number + 1) * LANES), predictor[number]
            cleaned = post_factors @ tag_factors[block].T
            residuals = to_blocks(cleaned)[0]
            residuals -= matmul(features.rows, weights, serial)
            improve_elastic_net(
                features.columns, residuals, weights, settings.lasso or 0.0, settings.ridge or 0.0, _SWEEPS
            )
            intercepts = residuals.sum(0, dtype=np.float64) / max(len(residuals), 1)
            predicted = cleaned - (residuals - intercepts.astype(np.float32))[:, : cleaned.shape[1]]
            linear = of_given[block] + settings.predictor_weight * (predicted.T @ post_factors)
            improve_nonnegative(tag_factors[block], gram, linear)
            product: Floats = predicted @ tag_factors[block]
            return product

        return sum(runtime.stream(update_block, range(len(predictor))), np.zeros_like(post_factors))

    def _update_posts(
        self,
        features: CentredMatrix,
        tags: CentredMatrix,
        predicted: Floats,
        settings: FpmlSettings,
        runtime: Runtime,
    ) -> None:
        """Improve F and then G. `predicted` is from `_update_tags`."""
        post_factors, tag_factors, _ = self
        tag_gram = tag_factors.T @ tag_factors
        gram, linear = _feature_terms(features, post_factors, runtime)
        gram = settings.feature_weight * gram + (1 + settings.predictor_weight) * tag_gram
        linear *= settings.feature_weight
        linear += settings.predictor_weight * predicted
        linear += matmul(tags.rows, tag_factors, runtime)
        _improve_in_parallel(post_factors, gram, linear, runtime)


def _choose_first_tags(features: CentredMatrix, tags: CentredMatrix, rank: int, runtime: Runtime) -> Offsets:
    """Return the tags that start with a factor of their own.

    Among the commonest, a pivoted Cholesky factorisation picks one after another the tag whose prediction
    from the features adds most to those of the tags so far. Tags that go together then share a factor.
    """
    from scipy.linalg.lapack import dpstrf

    n_used = int(np.count_nonzero(tags.means))
    commonest = np.argsort(-tags.means, kind="stable")[: min(n_used, rank + _MAX_CHOSEN_RANK)]
    if len(commonest) <= rank:
        return commonest
    targets = tags.columns.take(commonest).to_scipy().T.toarray()
    predicted = features.dot(features.regress(targets, _START_RIDGE, _START_CG_STEPS, runtime), runtime)
    chosen: Offsets = commonest[dpstrf(predicted.T @ predicted)[1][:rank] - 1]
    return chosen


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
