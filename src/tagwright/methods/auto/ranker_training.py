"""Fitting the ranker to its out-of-fold data, and measuring how well it does.

Every step is regularised towards changing nothing, so a few posts leave the prior almost as it is, and many
overrule it. A few posts get stages of boosted trees. Many get networks, which are then as accurate, and much
quicker to fit and to apply.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Mask
from tagwright.core.calibration import HELD_OUT_K, HeldOut
from tagwright.core.metrics import JudgedRanking
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.features.near_duplicates import N_COPIES, duplicate_groups
from tagwright.kernels.listwise import logit, sigmoid
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.forest_training import ForestSize, fit_forest
from tagwright.methods.auto.network_training import NetworkSize, fit_network
from tagwright.methods.auto.ranker import ALL_ROWS, Ranker, RowFilter, Stage, select_columns
from tagwright.methods.auto.ranker_data import Examples, LabelledBatch, RankerData, RankerSplit
from tagwright.methods.auto.settings import needs_few_candidates
from tagwright.methods.base import is_small
from tagwright.methods.fields import has_shared_items


class _StagePlan(NamedTuple):
    row_filter: RowFilter
    size: ForestSize | NetworkSize
    listwise: bool = True


# The first stage screens every candidate, the second looks closely at those with a chance, and the third
# learns what the known tags add.
_FOREST_STAGES = (
    _StagePlan(ALL_ROWS, ForestSize(25, 15, 0.3)),
    _StagePlan(RowFilter(-5.0), ForestSize(300, 31, 0.1)),
    _StagePlan(RowFilter(-6.0, for_known_tags=True), ForestSize(100, 15, 0.12)),
)
_NETWORK_STAGES = (
    _StagePlan(ALL_ROWS, NetworkSize(32, 2), listwise=False),
    _StagePlan(RowFilter(-6.0), NetworkSize(128, 12, n_members=2)),
    _StagePlan(RowFilter(-6.0, for_known_tags=True), NetworkSize(32, 6)),
)
_STAGES_FOR_FEW_CANDIDATES = (_StagePlan(ALL_ROWS, NetworkSize(128, 10, 0.4)), _NETWORK_STAGES[2])
_STAGES_FOR_FEW_WITH_ENCODER = (
    _StagePlan(ALL_ROWS, NetworkSize(128, 10, 0.5, n_members=2)),
    _NETWORK_STAGES[2],
)
"""An encoder's many features make a network overfit sooner, and its time dwarfs that of a second one."""
_FULL_SAMPLING_PROBABILITY = 0.04
"""A wrong candidate with a lower probability is sampled in proportion to it, and weighted up to match.

Where a query's best is itself unlikely, as with no words, the limit is half of that.
"""
_MIN_SAMPLING_RATE = 0.03
_PAIRS_FOR_CALIBRATION = 200_000
_MAX_NEWTON_STEPS, _TOLERANCE = 50, 1e-5
_MIN_SLOPE = 0.1
"""A lower slope could undo the order of the scores."""
_PIVOT = -2.0
"""A change of slope leaves this logit as it is, so that the slope and the intercept are judged apart."""
_PENALTIES = (3.0, 20.0, 20.0)
"""The strength with which the intercept, the slope and the blend's weight are held to their first values."""
_POSTS_TO_HALVE_PRIOR = 800
"""The prior fades as posts are added, since enough trees correct the smooth blend better than its steps."""
_MIN_POSTS_TO_MEASURE = 20
_FEW_POSTS = 500
"""With fewer, the validation part is too small to measure by, so the training part is measured too."""

Sample = tuple[Sequence[str], Examples]
"""Examples from one batch, with the names of their columns."""


def fit_ranker(data: RankerData, pretrained: tuple[Stage, ...], runtime: Runtime) -> Ranker:
    """Calibrate the scores, and fit the stages. The `pretrained` ones for known tags precede the last.

    In many collections one tag tells almost nothing about the others, and a stage for known tags only adds
    noise. So the pretrained ones must gain more than a standard error, and the model's own must not lose.
    """
    ranker = _calibrate(data.train.intact, len(data.dataset))
    for_few = _STAGES_FOR_FEW_WITH_ENCODER if "dense" in data.dataset.views else _STAGES_FOR_FEW_CANDIDATES
    networks = for_few if needs_few_candidates(data.dataset) else _NETWORK_STAGES
    # Where many users tag the same items, the evidence is counts and ages, which trees read better.
    needs_trees = is_small(data.dataset) or has_shared_items(data.dataset.posts)
    for number, plan in enumerate(_FOREST_STAGES if needs_trees else networks):
        validation = data.validation.with_known_tags if plan.row_filter.for_known_tags else []
        if pretrained and plan.row_filter.for_known_tags:
            gain, error = _measure_gain(ranker, pretrained, data.train.with_known_tags + validation, runtime)
            ranker = ranker.with_stages(*pretrained) if gain > error else ranker
        stage = _fit_stage(ranker, data, plan, runtime.spawn(number))
        if stage and _measure_gain(ranker, [stage], validation, runtime)[0] >= 0:
            ranker = ranker.with_stages(stage)
    return ranker


def validate_ranker(ranker: Ranker, data: RankerData, runtime: Runtime) -> HeldOut | None:
    """Return the ranker's results on the validation posts, or `None` if they are too few or have no tags.

    These give the accuracy to expect and the threshold for a precision. Each fold's sources had less to
    learn from than the final ones, which makes them a little low.
    """
    dataset, splits = data.dataset, [data.validation, data.duplicates]
    jobs = [(batch, ranker) for split in splits for batch in split.intact]
    if len(dataset) < _FEW_POSTS:
        # The trees were fitted to these posts, so the results are too good with them and too poor without.
        # Taking each in turn cancels most of both errors, as the .632 bootstrap does (Efron, 1983).
        splits.append(data.train)
        jobs += zip(data.train.intact, cycle([replace(ranker, stages=()), ranker]))
    if not jobs or len(dataset) < _MIN_POSTS_TO_MEASURE:
        return None
    truth = Csr.stack([batch.raw_tags for batch, _ in jobs])
    if dataset.untagged_weight and not len(truth.indices):
        return None
    ranking = Ranking.stack(runtime.map(lambda job: job[1].rank(job[0].candidates, HELD_OUT_K), jobs))
    rows = np.concatenate([rows for split in splits for rows in split.rows])
    copies = np.array(dataset.posts.columns.get(N_COPIES, np.ones(len(dataset))))
    results = HeldOut.from_ranking(ranking, truth, dataset.untagged_weight)
    return results.weight_duplicates(duplicate_groups(dataset.posts)[rows], copies[rows])


def _calibrate(batches: list[LabelledBatch], n_posts: int) -> Ranker:
    """Fit a logistic regression to the logits of the prior and the blend."""
    if not batches:
        return Ranker()
    step = sum(len(batch.candidates.blend) for batch in batches) // _PAIRS_FOR_CALIBRATION + 1
    start, blend, labels, weights = (
        np.concatenate(parts)[::step].astype(np.float64)
        for parts in zip(*map(_list_calibration_columns, batches), strict=True)
    )
    table = np.array([np.ones_like(start), start - _PIVOT, blend - start])
    least_blend = n_posts / (n_posts + _POSTS_TO_HALVE_PRIOR) * (batches[0].candidates.prior is not None)
    lowest = np.array([-np.inf, _MIN_SLOPE - 1, least_blend])
    shift, steepening, blend_weight = _regress(table, start, labels, weights, lowest).tolist()
    slope, intercept = round(1 + steepening, 4), round(shift - steepening * _PIVOT, 4)
    return Ranker(slope, intercept, blend_weight=round(blend_weight, 4) or None)


def _regress(table: Doubles, start: Doubles, labels: Doubles, weights: Doubles, lowest: Doubles) -> Doubles:
    """Fit bounded, penalised changes to some logits, by Newton's method.

    SciPy could, but importing its optimisers takes longer than this, and holds tens of megabytes.
    """
    penalties = np.array(_PENALTIES)

    def measure(changes: Doubles) -> tuple[float, Doubles]:
        logits = start + (changes[:, None] * table).sum(0)
        softplus = np.logaddexp(0, logits)
        loss = (weights * (softplus - labels * logits)).sum() + (penalties * changes**2).sum() / 2
        return loss, np.exp(logits - softplus)

    changes = np.maximum(lowest, 0)
    loss, chances = measure(changes)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = (table * weights * (chances - labels)).sum(1) + penalties * changes
        hessian = np.einsum("in,jn->ij", table * weights * chances * (1 - chances), table) + np.diag(
            penalties
        )
        free, step = (changes > lowest) | (gradient < 0), np.zeros(len(changes))
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        while np.abs(step).max() > _TOLERANCE and measure(np.maximum(changes - step, lowest))[0] >= loss:
            step /= 2
        if np.abs(step).max() <= _TOLERANCE:
            break
        changes = np.maximum(changes - step, lowest)
        loss, chances = measure(changes)
    return changes


def _list_calibration_columns(batch: LabelledBatch) -> tuple[Floats, Floats, Mask, Floats]:
    return (
        Ranker().predict_logits(batch.candidates),
        logit(batch.candidates.blend),
        batch.labels(),
        batch.weights(),
    )


def _fit_stage(ranker: Ranker, data: RankerData, plan: _StagePlan, runtime: Runtime) -> Stage | None:
    """Fit a stage that corrects the ranker so far, or return `None` if a split has no right candidate."""
    splits = [
        sample_examples(split, ranker, plan.row_filter, runtime, plan.listwise)
        for split in (data.train, data.validation)
    ]
    if not all(any(examples.labels.any() for _, examples in samples) for samples in splits):
        return None
    columns = sorted({name for names, _ in splits[0] for name in names})
    train, validation = (join_samples(samples, columns) for samples in splits)
    stage = partial(Stage, plan.row_filter, Strings.build(columns))
    if isinstance(plan.size, ForestSize):
        return stage(fit_forest(train, validation, plan.size, runtime))
    network = fit_network(train, validation, plan.size, runtime)
    return stage(None, network) if network else None


def _measure_gain(
    ranker: Ranker, stages: Sequence[Stage], batches: list[LabelledBatch], runtime: Runtime
) -> tuple[float, float]:
    """Return what some further stages add to the nDCG of posts with known tags, and its standard error."""
    if not batches:
        return 0, 0
    extended = ranker.with_stages(*stages)
    gains = np.concatenate(
        runtime.map(lambda batch: _measure_ndcg(extended, batch) - _measure_ndcg(ranker, batch), batches)
    )
    return gains.mean(), gains.std() / np.sqrt(len(gains))


def _measure_ndcg(ranker: Ranker, batch: LabelledBatch) -> Doubles:
    """Return each post's nDCG for the tags that are not known."""
    known = batch.candidates.known
    ranking = ranker.rank(batch.candidates, HELD_OUT_K + int(known.lengths().max()))
    ranking = ranking.drop(ranking.found_in(known))
    judged = JudgedRanking.from_ranking(ranking, batch.tags, np.ones(batch.tags.width))
    return judged.by_row(HELD_OUT_K)["nDCG"].numerators


def sample_examples(
    split: RankerSplit, ranker: Ranker, row_filter: RowFilter, runtime: Runtime, listwise: bool = True
) -> list[Sample]:
    """Take every right candidate that passes the filter, and a weighted sample of the wrong ones."""
    batches = split.with_known_tags if row_filter.for_known_tags else split.intact + split.degraded

    def sample(number: int) -> Sample:
        batch = batches[number]
        candidates, labels = batch.candidates, batch.labels()
        logits = ranker.predict_logits(candidates)
        chances = sigmoid(logits)
        best = candidates.pairs.top_k(chances, 1).scores[candidates.pairs.rows, 0]
        rates = (chances / np.minimum(best / 2, _FULL_SAMPLING_PROBABILITY)).clip(_MIN_SAMPLING_RATE, 1)
        rates = np.where(labels, 1, rates)
        rows = runtime.random(number).random(len(rates)) < rates
        if (passes := row_filter.select(candidates, logits)) is not None:
            rows &= passes
        names, table = candidates.build_table(logits, rows, listwise)
        if not row_filter.for_known_tags:
            readable = tuple(
                name for name in names if name.partition(":")[0] not in candidates.known_tag_groups
            )
            names, table = readable, select_columns(names, table, readable)
        weights = np.reciprocal(rates[rows]) * batch.weights()[rows]
        return names, Examples(table, labels[rows], weights, logits[rows])

    return runtime.map(sample, range(len(batches)))


def join_samples(samples: list[Sample], columns: list[str]) -> Examples:
    """Concatenate the samples. The list is emptied on the way, so that they are never held twice.

    Each example's features lie together in memory, which is how a network draws them.
    """
    labels, weights, logits = map(np.concatenate, zip(*(part[1:] for _, part in samples), strict=True))
    table, stop = np.empty((len(labels), len(columns)), np.float32).T, len(labels)
    while samples:
        names, part = samples.pop()
        table[:, stop - len(part.labels) : stop] = select_columns(names, part.table, columns)
        stop -= len(part.labels)
    return Examples(table, labels, weights, logits)
