"""A classifier of cases, whose verdict on a post never rests on that post."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from tagwright.arrays import Array, Floats, Mask
from tagwright.core.runtime import Runtime
from tagwright.methods.auto.boosting import Examples, Growth, boost
from tagwright.methods.label_noise.cases import Cases

_PARTS = 3
_MOST_LESSONS = 150_000
_CHECKED_OF_20 = 3
_POSTS_FOR_TREES = 200
_GROWTH = Growth(100, 20, 0.2)
_CASES_AT_ONCE = 1 << 16
_PLAIN_COLUMNS = ("standing: chance", "mp: score")


class Question(NamedTuple):
    yes: Mask
    """By case, as are the next two."""
    weights: Floats
    """0 for a case that teaches nothing."""
    asked: Mask
    unread: tuple[str, ...] = ()
    """Columns that the judge must not see."""


def judge(cases: Cases, question: Question, runtime: Runtime) -> Floats:
    """By case: the log-odds of a yes, where it is asked. The posts of the other parts teach each part's."""
    lots = runtime.random().permutation(cases.rows.max() + 1)[cases.rows]
    logits = np.zeros(len(lots), np.float32)
    for part in range(_PARTS):
        own = lots % _PARTS == part
        taught = np.flatnonzero(~own & (question.weights > 0))
        taught = taught[lots[taught] <= lots.max() * _MOST_LESSONS / max(len(taught), 1)]
        asked = np.flatnonzero(own & question.asked)
        checked = lots[taught] // _PARTS % 20 < _CHECKED_OF_20
        logits[asked] = _answers(cases, question, taught, checked, asked, runtime.spawn(part))
    return logits


def _answers(
    cases: Cases, question: Question, taught: Array, checked: Mask, asked: Array, runtime: Runtime
) -> Floats:
    """A line through two plain columns, which trees correct where there are enough posts."""
    yes, weights = question.yes, question.weights
    if not len(asked) or len(np.unique(yes[taught])) < 2:
        return np.full(len(asked), 10 if len(taught) and yes[taught].all() else -10, np.float32)
    line = LogisticRegression(solver="newton-cholesky").fit(
        _plain(cases, taught), yes[taught], weights[taught]
    )
    # Rounded, so that the order in which threads add leaves no trace.
    slopes, intercept = line.coef_[0].round(4), line.intercept_[0].round(4)

    def by_line(some: Array) -> Floats:
        logits: Floats = ((_plain(cases, some) * slopes).sum(1) + intercept).astype(np.float32)
        return logits

    def table(some: Array) -> Floats:
        read = [name not in question.unread for name in cases.names]
        return cases.table.take(some, axis=1)[read].astype(np.float32)

    if len(np.unique(cases.rows[taught])) < _POSTS_FOR_TREES:
        return by_line(asked)
    lessons, checks = (
        Examples(table(some), yes[some], weights[some], by_line(some))
        for some in (taught[~checked], taught[checked])
    )
    forest = boost(lessons, checks, _GROWTH, runtime)
    runs = [asked[run.start : run.stop] for run in runtime.chunks(len(asked), _CASES_AT_ONCE)]
    return np.concatenate(runtime.map(lambda some: by_line(some) + forest.predict(table(some)), runs))


def _plain(cases: Cases, some: Array) -> Array:
    columns = [cases.table[cases.names.index(name)][some] for name in _PLAIN_COLUMNS]
    logs: Array = np.log(np.column_stack(columns).astype(np.float64) + 1e-4)
    return logs
