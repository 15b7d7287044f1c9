"""Sparse logistic regression in each node of a level.

It minimises |w|_1 + sum_i cost_i log(1 + exp(-y_i (w.x_i + b))) by Newton steps, each found by coordinate
descent and shortened until the objective falls (Yuan, Ho and Lin, 2012).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Mask, Offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.levels import Level, Splits
from tagwright.kernels.sparse import Csr, span

_SWEEPS = 3
_HALVINGS = 8
_LEAST_CURVATURE = 1e-3
_ENOUGH = 0.01
"""A step that lowers the objective by less than this share of it is the last."""


class _Work(NamedTuple):
    """By place, but for the last two."""

    positive: Mask
    costs: Floats
    margins: Floats
    shifts: Floats
    """What the step would add to the margins."""
    pulls: Floats
    """Minus the slope of the loss's quadratic model, after the step so far."""
    curvatures: Floats
    active: Offsets
    """The columns that the step may change."""
    before: Floats
    """Their weights before it."""


def fit_splits(level: Level, positive: Mask, costs: Floats, steps: int) -> Splits:
    """`positive` and `costs` are by place."""
    splits, widest = Splits.blank(level), np.diff(level.column_starts).max()
    margins, shifts, pulls, curvatures = np.zeros((4, len(positive)), np.float32)
    active, before = np.empty(widest, np.int64), np.empty(widest, np.float32)
    work = _Work(positive, costs, margins, shifts, pulls, curvatures, active, before)
    _fit_nodes(level, work, steps, splits.weights, splits.bias)
    return splits._replace(right=margins > 0)


@kernel
def _fit_nodes(level: Level, work: _Work, steps: int, weights: Floats, bias: Floats) -> None:
    for node in range(len(bias)):
        first, last = level.place_starts[node], level.place_starts[node + 1]
        objective = _expand(work, first, last, 0.0)
        for _ in range(steps):
            count = 0
            for column in range(level.column_starts[node], level.column_starts[node + 1]):
                if weights[column] != 0 or abs(_pull(level.columns, column, work.pulls)) > 1:
                    work.active[count], work.before[count] = column, weights[column]
                    count += 1
            bias_shift = 0.0
            for _ in range(_SWEEPS):
                _sweep(level.columns, work, count, weights)
                bias_shift += _shift_bias(work, first, last)
            length, reached = _shorten(work, first, last, count, weights, objective)
            for at in range(count):
                weights[work.active[at]] = _between(work.before[at], weights[work.active[at]], length)
            bias[node] += length * bias_shift
            for place in range(first, last):
                work.margins[place] += length * work.shifts[place]
                work.shifts[place] = 0
            if objective - reached <= _ENOUGH * objective:
                break
            objective = reached


@helper
def _expand(work: _Work, first: int, last: int, length: float) -> float:
    """The loss after a step of the given length. Its quadratic model there is left in `work`."""
    loss = 0.0
    for place in range(first, last):
        sign = 1.0 if work.positive[place] else -1.0
        margin = sign * (work.margins[place] + length * work.shifts[place])
        small = math.exp(-abs(margin))
        wrong = (small if margin > 0 else 1.0) / (1 + small)
        loss += work.costs[place] * (math.log(1 + small) + max(-margin, 0.0))
        work.pulls[place] = work.costs[place] * sign * wrong
        work.curvatures[place] = work.costs[place] * max(wrong * (1 - wrong), _LEAST_CURVATURE)
    return loss


@inline
def _pull(columns: Csr, column: int, pulls: Floats) -> Any:
    total = np.float32(0)
    for entry in span(columns.indptr, column):
        total += columns.values[entry] * pulls[columns.indices[entry]]
    return total


@helper
def _sweep(columns: Csr, work: _Work, count: int, weights: Floats) -> None:
    for at in range(count):
        column = work.active[at]
        pull, curvature = np.float32(0), np.float32(1e-9)
        for entry in span(columns.indptr, column):
            place, value = columns.indices[entry], columns.values[entry]
            pull += value * work.pulls[place]
            curvature += value * value * work.curvatures[place]
        free = weights[column] * curvature + pull
        weight = np.float32((free - min(max(free, -1.0), 1.0)) / curvature)
        change = weight - weights[column]
        if change != 0:
            weights[column] = weight
            for entry in span(columns.indptr, column):
                place, shift = columns.indices[entry], change * columns.values[entry]
                work.shifts[place] += shift
                work.pulls[place] -= shift * work.curvatures[place]


@helper
def _shift_bias(work: _Work, first: int, last: int) -> float:
    pull, curvature = 0.0, 1e-9
    for place in range(first, last):
        pull += work.pulls[place]
        curvature += work.curvatures[place]
    shift = pull / curvature
    for place in range(first, last):
        work.shifts[place] += shift
        work.pulls[place] -= shift * work.curvatures[place]
    return shift


@helper
def _shorten(
    work: _Work, first: int, last: int, count: int, weights: Floats, objective: float
) -> tuple[float, float]:
    """How much of the step to take, and the objective after that."""
    length = 1.0
    for _ in range(_HALVINGS):
        reached = _expand(work, first, last, length)
        for at in range(count):
            reached += abs(_between(work.before[at], weights[work.active[at]], length))
        if reached <= objective:
            return length, reached
        length /= 2
    return 0.0, objective


@inline
def _between(start: Any, end: Any, share: float) -> Any:
    return (1 - share) * start + share * end
