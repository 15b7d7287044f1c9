"""Scoring which given tags are probably wrong, and which absent tags probably belong.

One classifier learns to tell decoys from given tags, and another to tell given tags from absent ones. Both
are applied out of fold, so no score rests on its own post. The number of given tags that score like decoys
then turns the first one's scores into rough probabilities, which tend to be low.

The first classifier also reads a post's other tags, which misleads it where many of those are wrong. So a
third reads only the post, and takes its place if it finds the noise heavy. The wrong tags may then be spread
over all the posts, or gathered on careless ones.
"""

import logging
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from tagwright.arrays import Array, Doubles, Floats, Ids, Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.listwise import sigmoid
from tagwright.methods.auto.forest_training import ForestSize, fit_forest
from tagwright.methods.auto.ranker_data import Examples
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.label_noise.careless_posts import score_careless_tags
from tagwright.methods.label_noise.noise_data import MIN_POSTS, NoiseData, PairKind, collect_noise_data

logger = logging.getLogger(__name__)

_KIND_WEIGHTS = {
    PairKind.GIVEN: 1,
    PairKind.ABSENT: 0,
    PairKind.ADDED: 0.75,
    PairKind.SWAPPED: 0.15,
    PairKind.PLAUSIBLE: 0.1,
}
"""The total weight of each kind of pair, in telling decoys from given tags."""
_LEAKY_COLUMNS = ("other tags: count", "other tags: support")
"""These show that a tag was added to a complete post. That is how a decoy is made, not why it is wrong."""
_LINEAR_COLUMNS = ("standing: chance", "mp: score")
_FACT_COLUMNS = (
    "neighbours: votes",
    "neighbours: score",
    "neighbours: nearest",
    "name-match: aligned",
    "name-match: title aligned",
    "name-match: recall",
    "triggers: score",
    "mp-u: count",
    "mp-u: posts",
    "standing: place",
    "other tags: count",
    "other tags: most",
    "other tags: lift",
)

_N_FOLDS = 3
_MAX_EXAMPLES = 150_000
_VALIDATION_POSTS_IN_20 = 3
_MIN_POSTS_FOR_TREES = 200
_FOREST_SIZE = ForestSize(100, 20, 0.2)
_PAIRS_PER_JOB = 1 << 16

_NOISE_RATE_BOUNDS = (1e-3, 0.5)
_HEAVY_NOISE_RATE = 0.15
_SLOPE_BOUNDS = (1.0, 2.0)
"""The scores are log-odds already, though of a cautious classifier."""
_MAX_MIXTURE_SCORES = 200_000


class ScoredTags(NamedTuple):
    """Some (post, tag) pairs, sorted by post and then by tag, each with a score."""

    rows: Offsets
    tags: Ids
    scores: Floats
    facts: dict[str, Floats]
    """Some of the pairs' features, for giving reasons. Those of a source that was not used are absent."""


class LabelErrors(NamedTuple):
    doubtful: ScoredTags
    """Every given tag, with roughly the probability that it is wrong."""
    missing: ScoredTags
    """Each post's likeliest absent tags, with roughly the probability that such a post has the tag."""
    noise_rate: float
    """The share of the given tags that fit their posts no better than tags drawn at random."""


def find_label_errors(dataset: Dataset, settings: AutoSettings, runtime: Runtime) -> LabelErrors:
    """Score the wrong and the missing tags, with the sources that `auto` would use under these settings.

    Raises:
        DataError: If there are too few tagged posts.
    """
    data = collect_noise_data(dataset, settings, runtime)
    doubtful, noise_rate = _score_given_tags(data, runtime)
    return LabelErrors(doubtful, _score_absent_tags(data, runtime), noise_rate)


def denoise(dataset: Dataset, threshold: float, runtime: Runtime) -> Dataset:
    """Remove the tags that are likelier than `threshold` to be wrong, unless posts would lose most.

    Every post is kept, with its original tags in `raw_tags`. Call `drop_emptied_posts` before fitting to it.
    """
    if np.count_nonzero(dataset.tags.lengths()) < MIN_POSTS:
        logger.warning(f"denoise has no effect on fewer than {MIN_POSTS} tagged posts.")
        return dataset
    doubtful, _ = _score_given_tags(collect_noise_data(dataset, AutoSettings.parse({}), runtime), runtime)
    kept = doubtful.scores <= threshold
    # Each post counts alike, since a few that are stuffed with tags may hold most of the uses.
    if np.average(kept, weights=1 / dataset.tags.lengths()[doubtful.rows]) < 0.5:
        logger.warning("denoise has no effect, because the posts say too little to judge their tags by.")
        return dataset
    logger.info(f"Left out as doubtful: {np.count_nonzero(~kept):,} of {len(kept):,} given tags.")
    return replace(dataset, tags=dataset.tags.where(kept), raw_tags=dataset.tags)


def _score_given_tags(data: NoiseData, runtime: Runtime) -> tuple[ScoredTags, float]:
    """Return the probability that each given tag is wrong, and the estimated share of wrong tags."""
    given, added = data.kinds == PairKind.GIVEN, data.kinds == PairKind.ADDED
    logits = _predict_out_of_fold(_judge_by_post(data), given | added, runtime)
    mixture = NoiseMixture.fit(logits[given], logits[added])
    if mixture.noise_rate < _HEAVY_NOISE_RATE:
        logits = _predict_out_of_fold(_judge_by_post_and_tags(data), given | added, runtime)
        mixture = NoiseMixture.fit(logits[given], logits[added])
    elif (wrong := score_careless_tags(data.rows[given], logits[given], logits[added])) is not None:
        scores = np.zeros(len(given))
        scores[given] = wrong
        return _select_scores(data, given, scores), float(wrong.mean())
    return _select_scores(data, given, mixture.predict(logits)), mixture.noise_rate


def _judge_by_post(data: NoiseData) -> "_Problem":
    """Return the problem of telling added decoys from given tags, without seeing the post's other tags."""
    given, added = data.kinds == PairKind.GIVEN, data.kinds == PairKind.ADDED
    # A post's decoys weigh as much as its tags, so that nothing is gained by knowing which posts have many.
    per_decoy = np.bincount(data.rows, given) / np.bincount(data.rows, added).clip(1)
    weights = (given + added * per_decoy[data.rows]).astype(np.float32)
    return _Problem(
        data, added, weights, tuple(name for name in data.columns if name.startswith("other tags"))
    )


def _judge_by_post_and_tags(data: NoiseData) -> "_Problem":
    """Return the problem of telling decoys of every kind from given tags."""
    given = data.kinds == PairKind.GIVEN
    totals = np.array([_KIND_WEIGHTS[kind] for kind in PairKind]) * given.sum()
    weights = totals / np.bincount(data.kinds, minlength=len(PairKind)).clip(1)
    return _Problem(data, ~given, weights.astype(np.float32)[data.kinds], _LEAKY_COLUMNS)


def _score_absent_tags(data: NoiseData, runtime: Runtime) -> ScoredTags:
    absent, given = data.kinds == PairKind.ABSENT, data.kinds == PairKind.GIVEN
    weights = (absent | (given & data.is_likely)).astype(np.float32)
    logits = _predict_out_of_fold(_Problem(data, given, weights), absent, runtime)
    return _select_scores(data, absent, sigmoid(logits))


def _select_scores(data: NoiseData, chosen: Mask, scores: Array) -> ScoredTags:
    pairs = np.flatnonzero(chosen)
    pairs = pairs[np.lexsort((data.tags[pairs], data.rows[pairs]))]
    columns = zip(data.columns, data.table, strict=True)
    facts = {name: values[pairs].astype(np.float32) for name, values in columns if name in _FACT_COLUMNS}
    return ScoredTags(data.rows[pairs], data.tags[pairs], scores[pairs].astype(np.float32), facts)


class _Problem(NamedTuple):
    """A binary classification of the pairs."""

    data: NoiseData
    labels: Mask
    weights: Floats
    """0 for a pair that is not learnt from."""
    hidden_columns: tuple[str, ...] = ()


def _predict_out_of_fold(problem: _Problem, wanted: Mask, runtime: Runtime) -> Floats:
    """Return the logit of each wanted pair, from a classifier that learnt only from other folds' posts."""
    rows = problem.data.rows
    # Each post's place in a random order decides its fold, whether it is sampled, and whether it validates.
    places = runtime.random().permutation(rows.max() + 1)[rows]
    logits = np.zeros(len(places), np.float32)
    for fold in range(_N_FOLDS):
        in_fold = places % _N_FOLDS == fold
        train = np.flatnonzero(~in_fold & (problem.weights > 0))
        train = train[places[train] <= places.max() * _MAX_EXAMPLES / max(len(train), 1)]
        in_validation = places[train] // _N_FOLDS % 20 < _VALIDATION_POSTS_IN_20
        test = np.flatnonzero(in_fold & wanted)
        logits[test] = _fit_predict(problem, train, in_validation, test, runtime.spawn(fold))
    return logits


def _fit_predict(
    problem: _Problem, train: Offsets, in_validation: Mask, test: Offsets, runtime: Runtime
) -> Floats:
    """Fit a logistic regression on two columns, and trees to correct it if there are enough posts."""
    data, labels, weights, hidden_columns = problem
    if not len(test) or len(np.unique(labels[train])) < 2:
        return np.full(len(test), 10 if len(train) and labels[train].all() else -10, np.float32)

    def linear_features(pairs: Offsets) -> Array:
        columns = [data.table[data.columns.index(name)][pairs] for name in _LINEAR_COLUMNS]
        return np.log(np.column_stack(columns).astype(np.float64) + 1e-4)

    linear = LogisticRegression(solver="newton-cholesky")
    linear.fit(linear_features(train), labels[train], weights[train])
    # Rounded, so that the order in which threads add leaves no trace.
    slopes, intercept = linear.coef_[0].round(4), linear.intercept_[0].round(4)

    def linear_logits(pairs: Offsets) -> Floats:
        logits: Floats = ((linear_features(pairs) * slopes).sum(1) + intercept).astype(np.float32)
        return logits

    if len(np.unique(data.rows[train])) < _MIN_POSTS_FOR_TREES:
        return linear_logits(test)
    visible = [name not in hidden_columns for name in data.columns]

    def table(pairs: Offsets) -> Floats:
        return data.table.take(pairs, axis=1)[visible].astype(np.float32)

    train_examples, validation_examples = (
        Examples(table(pairs), labels[pairs], weights[pairs], linear_logits(pairs))
        for pairs in (train[~in_validation], train[in_validation])
    )
    forest = fit_forest(train_examples, validation_examples, _FOREST_SIZE, runtime)
    jobs = [test[span.start : span.stop] for span in runtime.chunks(len(test), _PAIRS_PER_JOB)]
    return np.concatenate(runtime.map(lambda job: linear_logits(job) + forest.predict(table(job)), jobs))


class NoiseMixture(NamedTuple):
    """The given tags as a mixture of right ones and ones that are like decoys.

    If a share `s` of the given tags is like the decoys, and a tag of some score is wrong with probability
    `w`, then decoys are `w / s` times as frequent as given tags at that score. Fitting that ratio gives both.
    """

    noise_rate: float
    slope: float
    intercept: float

    @classmethod
    def fit(cls, given: Floats, decoys: Floats) -> Self:
        """Fit the mixture to the logits of the given tags and of the decoys."""
        samples = [
            part[:: len(part) // _MAX_MIXTURE_SCORES + 1].astype(np.float64) for part in (given, decoys)
        ]

        def loss(parameters: Doubles) -> float:
            log_rate, slope, intercept = parameters
            of_given, of_decoys = (log_expit(slope * sample + intercept) - log_rate for sample in samples)
            return float(-log_expit(-of_given).mean() - log_expit(of_decoys).sum() / max(len(of_decoys), 1))

        bounds = [np.log(_NOISE_RATE_BOUNDS), _SLOPE_BOUNDS, (-20, 20)]
        log_rate, slope, intercept = minimize(loss, [-3, 1, -3], bounds=bounds).x.round(3).tolist()
        return cls(float(np.exp(log_rate)), slope, intercept)

    def predict(self, logits: Floats) -> Doubles:
        """Return the probability that a given tag with each of these logits is wrong."""
        probabilities: Doubles = expit(self.slope * logits.astype(np.float64) + self.intercept)
        return probabilities
