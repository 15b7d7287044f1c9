"""Fitting the ranker to trials."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.methods.auto.boosting import Examples, Growth, boost
from tagwright.methods.auto.hearing import arranged, chances
from tagwright.methods.auto.ranker import Ranker, Remit, Stage
from tagwright.methods.auto.trials import Sitting, Trial, Trials
from tagwright.methods.published.tag_lda import TagLda
from tagwright.methods.sources.co_occurrence import CoOccurrence

_STAGES = (
    (Remit(-np.inf), Growth(25, 15, 0.3)),  # A quick screen of every candidate.
    (Remit(-5.0), Growth(300, 31, 0.1)),
    (Remit(-6.0, beside_known=True), Growth(100, 15, 0.12)),
)
_ALWAYS_SAMPLED = 0.04
"""A wrong candidate with a lower chance is sampled in proportion to it, and weighs more to make up."""
_LEAST_SAMPLED = 0.03
_PAIRS_FOR_BLEND = 200_000
_LEAST_SLOPE = 0.1
"""A lower one could undo the blend's order."""

_Named = tuple[list[str], Examples]


def calibrate_blend(trials: list[Trial]) -> Ranker:
    logits = np.concatenate([Ranker().logits(trial.hearing) for trial in trials])
    right = np.concatenate([trial.right() for trial in trials])
    weights = np.concatenate([trial.weights() for trial in trials])
    step = len(right) // _PAIRS_FOR_BLEND + 1
    logits, right, weights = logits[::step, None].astype(np.float64), right[::step], weights[::step]
    if right.all() or not right.any():
        return Ranker()
    fitted = LogisticRegression(solver="newton-cholesky").fit(logits, right, weights)
    # Rounded, so that the order in which threads add leaves no trace.
    slope, intercept = round(fitted.coef_.item(), 4), round(fitted.intercept_.item(), 4)
    if slope > _LEAST_SLOPE:
        return Ranker(slope, intercept)
    # The blend says next to nothing, so the scores stay near the share of candidates that are right.
    level = brentq(lambda level: weights @ (expit(_LEAST_SLOPE * logits[:, 0] + level) - right), -50, 50)
    return Ranker(_LEAST_SLOPE, round(level, 4))


def add_stages(ranker: Ranker, trials: Trials, runtime: Runtime) -> Ranker:
    for number, (remit, growth) in enumerate(_STAGES):
        own = runtime.spawn(number)
        named = [_sample(sitting, ranker, remit, own) for sitting in (trials.lessons, trials.exam)]
        if not all(any(examples.right.any() for _, examples in each) for each in named):
            break
        columns = sorted({name for names, _ in named[0] for name in names if _is_for(remit, name)})
        lessons, checks = _joined(named.pop(0), columns), _joined(named.pop(0), columns)
        stage = Stage(remit, Strings.build(columns), boost(lessons, checks, growth, own))
        ranker = replace(ranker, stages=(*ranker.stages, stage))
    return ranker


def _is_for(remit: Remit, column: str) -> bool:
    """A stage that learns without known tags must not read what changes its meaning with them."""
    return remit.beside_known or not column.startswith((CoOccurrence.name, TagLda.name))


def _sample(sitting: Sitting, ranker: Ranker, remit: Remit, runtime: Runtime) -> list[_Named]:
    trials = sitting.with_known if remit.beside_known else sitting.plain + sitting.with_less

    def sample(at: int) -> _Named:
        hearing, right = trials[at].hearing, trials[at].right()
        logits = ranker.logits(hearing)
        rates = np.where(right, 1, (chances(logits) / _ALWAYS_SAMPLED).clip(_LEAST_SAMPLED, 1))
        chosen = remit.covers(hearing, logits) & (runtime.random(at).random(len(rates)) < rates)
        names, table = hearing.table(logits, chosen)
        weights = np.reciprocal(rates[chosen]) * trials[at].weights()[chosen]
        return names, Examples(table, right[chosen], weights, logits[chosen])

    return runtime.map(sample, range(len(trials)))


def _joined(named: list[_Named], columns: list[str]) -> Examples:
    parts = [each._replace(table=arranged(names, each.table, columns)) for names, each in named]
    return Examples(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
