"""Least squares without negative numbers, by coordinate descent (Cichocki and Phan, 2009)."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import inline, kernel

_SWEEPS = 2
_TINY = 1e-12


@kernel
def improve_rows(rows: Floats, curvature: Floats, pulls: Floats) -> None:
    """Lower `x @ curvature @ x - 2 x @ pull` in each row `x`, at every step, keeping `x >= 0`.

    `curvature` is symmetric and positive semidefinite. `pulls` is used up.
    """
    for number in range(len(rows)):
        row, slopes = rows[number], pulls[number]
        for axis in range(len(row)):
            _follow(slopes, row[axis], curvature[axis])
        for _ in range(_SWEEPS):
            for axis in range(len(row)):
                if curvature[axis, axis] > _TINY:
                    best = max(row[axis] + slopes[axis] / curvature[axis, axis], np.float32(0))
                    _follow(slopes, best - row[axis], curvature[axis])
                    row[axis] = best


@inline
def _follow(slopes: Floats, move: Any, bends: Floats) -> None:
    if move != 0:
        for axis in range(len(slopes)):
            slopes[axis] -= move * bends[axis]
