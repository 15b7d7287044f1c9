"""Ridge regression on sparse rows, for 32 targets at once, by conjugate gradients (CGLS)."""

from typing import Any

from tagwright.arrays import Floats
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.lanes import LANES, at_least, load, maximum, splat, store, zeroed_lanes
from tagwright.kernels.solver import dot
from tagwright.kernels.sparse import Csr

_EVERY_LANE = 2**LANES - 1
_TOLERANCE = 1e-3
"""Of the slope's length, as a share of what it was at the start."""
_TINY = 1e-30


def improve_weights(
    rows: Csr, columns: Csr, targets: Floats, ridges: Floats, weights: Floats, steps: int
) -> None:
    """Lower `|targets - rows @ weights - intercept|^2 + ridge |weights|^2` in each lane, at every step.

    `columns` is the transpose of `rows`, and `ridges` is (1, 32). `targets` is used up.
    """
    scratch = (zeroed_lanes(count) for count in (rows.height, rows.width, rows.width))
    _descend(rows, columns, targets, ridges, weights, steps, *scratch)


@kernel
def _descend(
    rows: Csr,
    columns: Csr,
    errors: Floats,
    ridges: Floats,
    weights: Floats,
    steps: int,
    effects: Floats,
    slopes: Floats,
    direction: Floats,
) -> None:
    ridge, tiny = load(ridges, 0), splat(_TINY)
    for row in range(len(errors)):
        store(errors, row, load(errors, row) - dot(rows, row, weights))
    _centre(errors)
    steepness = _find_slopes(columns, errors, ridge, weights, slopes)
    enough, inertia = steepness * splat(_TOLERANCE**2), splat(0)
    for _ in range(steps):
        length, descent = splat(0), splat(0)
        for feature in range(len(weights)):
            slope = load(slopes, feature)
            way = slope + inertia * load(direction, feature)
            store(direction, feature, way)
            length, descent = length + way * way, descent + way * slope
        for row in range(len(errors)):
            store(effects, row, dot(rows, row, direction))
        # The exact minimum along the direction, which keeps a lane steady once only rounding is left in it.
        move = descent / maximum(_centre(effects) + ridge * length, tiny)
        _add(weights, move, direction)
        _add(errors, splat(0) - move, effects)
        before, steepness = steepness, _find_slopes(columns, errors, ridge, weights, slopes)
        if at_least(enough, steepness) == _EVERY_LANE:
            break
        inertia = steepness / maximum(before, tiny)


@helper
def _find_slopes(columns: Csr, errors: Floats, ridge: Any, weights: Floats, slopes: Floats) -> Any:
    """Returns their summed squares."""
    squares = splat(0)
    for feature in range(len(weights)):
        slope = dot(columns, feature, errors) - ridge * load(weights, feature)
        store(slopes, feature, slope)
        squares = squares + slope * slope
    return squares


@helper
def _centre(table: Floats) -> Any:
    """Take each lane's mean away, which is all that an intercept does. Returns the summed squares left."""
    total, squares = splat(0), splat(0)
    for row in range(len(table)):
        total = total + load(table, row)
    mean = total / splat(max(len(table), 1))
    for row in range(len(table)):
        left = load(table, row) - mean
        store(table, row, left)
        squares = squares + left * left
    return squares


@helper
def _add(table: Floats, factor: Any, other: Floats) -> None:
    for row in range(len(table)):
        store(table, row, load(table, row) + factor * load(other, row))
