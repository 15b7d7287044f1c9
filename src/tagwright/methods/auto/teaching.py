"""Fitting the ranker to trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from tagwright.arrays import Floats
from tagwright.data.strings import Strings
from tagwright.jobs.runtime import Runtime
from tagwright.methods.auto.boosting import Examples, Growth, boost
from tagwright.methods.auto.hearing import arranged, chances
from tagwright.methods.auto.ranker import Ranker, Stage
from tagwright.methods.auto.trials import Trial, Trials

_STAGES = ((-np.inf, Growth(40, 31, 0.3)), (-5.5, Growth(500, 63, 0.08)))
"""A quick one that screens every candidate, and a careful one for those with a chance."""
_ALWAYS_SAMPLED = 0.04
"""A wrong candidate with a lower chance is sampled in proportion to it, and weighs more to make up."""
_LEAST_SAMPLED = 0.03
_PAIRS_FOR_BLEND = 200_000


def calibrate_blend(trials: Sequence[Trial]) -> Ranker:
    logits = np.concatenate([Ranker().logits(trial.hearing) for trial in trials])
    right = np.concatenate([trial.right() for trial in trials])
    step = len(right) // _PAIRS_FOR_BLEND + 1
    logits, right = logits[::step, None].astype(np.float64), right[::step]
    if right.all() or not right.any():
        return Ranker()
    fitted = LogisticRegression(solver="newton-cholesky").fit(logits, right)
    # Rounded, so that the order in which threads add leaves no trace. A slope must not undo the ranking.
    slope, intercept = round(fitted.coef_.item(), 4), round(fitted.intercept_.item(), 4)
    return Ranker(slope, intercept) if slope > 0.1 else Ranker()


def add_stages(ranker: Ranker, trials: Trials, runtime: Runtime) -> Ranker:
    every, taught = [*trials.lessons, *trials.exam, *trials.varied_exam], len(trials.lessons)
    logits = [ranker.logits(trial.hearing) for trial in every]
    for number, (floor, growth) in enumerate(_STAGES):
        if number:
            logits = _corrected(ranker.stages[-1], every, logits, runtime)
        named = _sample(every, logits, floor, runtime.branch(number))
        columns = sorted({name for names, _ in named for name in names})
        lessons, checks = _joined(named[:taught], columns), _joined(named[taught:], columns)
        del named
        if not (lessons.right.any() and checks.right.any()):
            break
        forest = boost(lessons, checks, growth, runtime)
        ranker = replace(ranker, stages=(*ranker.stages, Stage(floor, Strings.build(columns), forest)))
    return ranker


def _corrected(stage: Stage, trials: list[Trial], logits: list[Floats], runtime: Runtime) -> list[Floats]:
    return runtime.map(lambda at: stage.corrected(trials[at].hearing, logits[at]), range(len(trials)))


def _sample(
    trials: list[Trial], logits: list[Floats], floor: float, runtime: Runtime
) -> list[tuple[list[str], Examples]]:
    def sample(at: int) -> tuple[list[str], Examples]:
        trial, before, right = trials[at], logits[at], trials[at].right()
        rates = np.where(right, 1, (chances(before) / _ALWAYS_SAMPLED).clip(_LEAST_SAMPLED, 1))
        chosen = (before >= floor) & (runtime.random(at).random(len(rates)) < rates)
        names, table = trial.hearing.table(before, chosen)
        return names, Examples(table, right[chosen], 1 / rates[chosen], before[chosen])

    return runtime.map(sample, range(len(trials)))


def _joined(named: list[tuple[list[str], Examples]], columns: list[str]) -> Examples:
    parts = [each._replace(table=arranged(names, each.table, columns)) for names, each in named]
    return Examples(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
