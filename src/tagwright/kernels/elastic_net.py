"""Least squares with an L1 and an L2 penalty, by coordinate descent (Friedman and others, 2010)."""

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import ALL_LANES, at_least, load, maximum, sparse_dot, splat, store
from tagwright.kernels.sparse import Csr, span

_MIN_VARIANCE_SHARE = 1e-6
"""A feature whose variance is below this share of its mean square is constant, but for rounding."""


@kernel
def improve_elastic_net(
    columns: Csr, residuals: Floats, weights: Floats, lasso: float, ridge: float, n_sweeps: int
) -> None:
    """Improve 32 regressions at once, one in each lane.

    Every step lowers `|targets - X @ weights - intercept|^2 + lasso |weights|_1 + ridge |weights|^2`.

    Args:
        columns: (n_features, n_rows), the transpose of X.
        residuals: (n_rows, 32) float32, `targets - X @ weights`, which is kept up to date.
        weights: (n_features, 32) float32, the starting point, improved in place.
        lasso: The L1 penalty.
        ridge: The L2 penalty.
        n_sweeps: How often each feature is visited.
    """
    n_rows, zero, threshold = max(len(residuals), 1), splat(0), splat(lasso / 2)
    for _ in range(n_sweeps):
        # The best intercept is the mean residual, so following their total centres X without filling it.
        total = zero
        for row in range(len(residuals)):
            total = total + load(residuals, row)
        for feature in range(len(weights)):
            summed, squares = 0.0, 0.0
            for entry in span(columns.indptr, feature):
                summed += columns.values[entry]
                squares += np.float64(columns.values[entry]) ** 2
            curvature = squares - summed * summed / n_rows
            if curvature <= _MIN_VARIANCE_SHARE * squares:
                continue
            old = load(weights, feature)
            pull = sparse_dot(columns, feature, residuals) - splat(summed / n_rows) * total
            pull = pull + splat(curvature) * old
            shrunk = maximum(pull - threshold, zero) - maximum(zero - pull - threshold, zero)
            new = shrunk / splat(curvature + ridge)
            if at_least(old, new) & at_least(new, old) == ALL_LANES:
                continue
            store(weights, feature, new)
            step = new - old
            total = total - splat(summed) * step
            for entry in span(columns.indptr, feature):
                row = columns.indices[entry]
                store(residuals, row, load(residuals, row) - splat(columns.values[entry]) * step)
