"""Matrix products and least-squares solvers.

Unlike those of BLAS, their sums run in a fixed order, so a row has the same bits in any batch.
"""

from typing import Any

import numpy as np

from tagwright.arrays import Floats, Offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.lanes import (
    ALL_LANES,
    LANES,
    at_least,
    count_blocks,
    load,
    maximum,
    sparse_dot,
    splat,
    store,
    sum_lanes,
    zero_table,
)
from tagwright.kernels.sparse import Csr, span

_COLUMNS_AT_ONCE = 512
"""This keeps the part of the right-hand matrix that is in use in the cache."""
_CG_TOLERANCE = 1e-3
"""Conjugate gradients stop once the gradient is this much shorter than at the start."""
_TINY = 1e-30
_NNLS_SWEEPS = 2
_MIN_CURVATURE = 1e-12


def l2_normalise(rows: Any) -> Floats:
    """Scale vectors to unit length along the last axis, as float32. A vector of zeros stays so."""
    norms = np.sqrt(np.square(rows).sum(-1, keepdims=True))
    scaled: Floats = (rows / np.maximum(norms, 1e-12)).astype(np.float32, copy=False)
    return scaled


def softmax(logits: Floats) -> Floats:
    """Return the softmax of each row."""
    probabilities: Floats = np.exp(logits - logits.max(1, keepdims=True))
    probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities


def log_counts(counts: Offsets) -> Floats:
    """Turn counts into logits. A count of 0 gets a finite one, which `softmax` turns to 0 unless all are."""
    logs: Floats = np.log(counts, where=counts > 0, out=np.full(len(counts), -1e30)).astype(np.float32)
    return logs


def dense_matmul(left: Floats, right: Floats) -> Floats:
    """Return `left @ right` for two float32 matrices."""
    product = np.zeros((len(left), right.shape[1]), np.float32)
    _dense_matmul(np.ascontiguousarray(left), right, product)
    return product


def sparse_matmul(left: Csr, right: Csr) -> Floats:
    """Return `left @ right` for two sparse matrices, as a dense float32 array."""
    product = np.zeros((left.height, right.width), np.float32)
    _sparse_matmul(left, right, product)
    return product


def to_blocks(dense: Any) -> Floats:
    """Copy an (n_rows, n_columns) matrix into (n_blocks, n_rows, 32) float32, padding the last with zeros."""
    height, width = dense.shape
    blocks = zero_table(count_blocks(width) * height).reshape(count_blocks(width), height, LANES)
    for number, block in enumerate(blocks):
        columns = dense[:, number * LANES : (number + 1) * LANES]
        block[:, : columns.shape[1]] = columns
    return blocks


@kernel
def block_matmul(rows: Csr, blocks: Floats, out: Floats) -> None:
    """Multiply a sparse matrix by a dense one.

    Args:
        rows: (n_rows, n_features).
        blocks: An (n_features, n_columns) matrix, from `to_blocks`.
        out: (n_rows, n_columns) float32, overwritten with the product.
    """
    scratch = np.empty((1, LANES), np.float32)
    for block in range(len(blocks)):
        table, first = blocks[block], np.uint64(block * LANES)
        n_used = np.uint64(min(LANES, out.shape[1] - block * LANES))
        for row in range(len(out)):
            store(scratch, 0, sparse_dot(rows, row, table))
            for lane in range(n_used):
                out[row, first + lane] = scratch[0, lane]


@kernel
def sampled_gram(pattern: Csr, blocks: Floats, out: Floats) -> None:
    """Compute some entries of the Gram matrix `Z @ Z.T`.

    Args:
        pattern: (n_rows, n_rows), listing the entries to compute. Its values are ignored.
        blocks: The (n_rows, rank) matrix Z, from `to_blocks`.
        out: (n_entries,) float32, overwritten.
    """
    height = blocks.shape[1]
    table, scratch = blocks.reshape(-1, LANES), np.empty((1, LANES), np.float32)
    for row in range(height):
        for entry in span(pattern.indptr, row):
            total, other = splat(0), pattern.indices[entry]
            for start in range(0, len(table), height):
                total = total + load(table, start + row) * load(table, start + other)
            out[entry] = sum_lanes(total, scratch)


def solve_ridge(
    rows: Csr, columns: Csr, targets: Floats, ridges: Floats, weights: Floats, max_steps: int
) -> None:
    """Run conjugate gradients (CGLS) on 32 ridge regressions at once, one in each lane.

    Every step lowers `|targets - rows @ weights - intercept|^2 + ridge |weights|^2`.

    Args:
        rows: (n_rows, n_features).
        columns: The transpose of `rows`.
        targets: (n_rows, 32) float32, overwritten with the residuals.
        ridges: (1, 32) float32.
        weights: (n_features, 32) float32, the starting point, improved in place.
        max_steps: It stops earlier if every lane has converged.
    """
    scratch = (zero_table(n_rows) for n_rows in (rows.height, rows.width, rows.width))
    _conjugate_gradients(rows, columns, targets, ridges, weights, max_steps, *scratch)


@kernel
def improve_nonnegative(rows: Floats, gram: Floats, linear: Floats) -> None:
    """Run coordinate descent on non-negative least squares (Cichocki and Phan, 2009).

    For each row `x`, every step lowers `x @ gram @ x - 2 x @ b`, and keeps `x >= 0`.

    Args:
        rows: (n_rows, rank) float32, the starting point, improved in place.
        gram: (rank, rank) float32, symmetric and positive semidefinite.
        linear: (n_rows, rank) float32, each row's `b`, overwritten with `b - gram @ x`.
    """
    for number in range(len(rows)):
        row, residual = rows[number], linear[number]
        for axis in range(len(row)):
            _subtract_scaled(residual, row[axis], gram[axis])
        for _ in range(_NNLS_SWEEPS):
            for axis in range(len(row)):
                if gram[axis, axis] > _MIN_CURVATURE:
                    best = max(row[axis] + residual[axis] / gram[axis, axis], np.float32(0))
                    _subtract_scaled(residual, best - row[axis], gram[axis])
                    row[axis] = best


@inline
def add_scaled(target: Any, factor: Any, source: Any) -> None:
    """Do `target += factor * source` on vectors, with no temporary array. `source` may be int8."""
    for at in range(len(target)):
        target[at] += factor * np.float32(source[at])


@inline
def _subtract_scaled(target: Floats, factor: Any, source: Floats) -> None:
    if factor != 0:
        for at in range(len(target)):
            target[at] -= factor * source[at]


@kernel
def _dense_matmul(left: Floats, right: Floats, out: Floats) -> None:
    """Add the product to `out`."""
    for start in range(0, right.shape[1], _COLUMNS_AT_ONCE):
        stop = min(start + _COLUMNS_AT_ONCE, right.shape[1])
        for row in range(len(left)):
            for inner in range(len(right)):
                factor = left[row, inner]
                for column in range(np.uint64(start), np.uint64(stop)):
                    out[row, column] += factor * right[inner, column]


@kernel
def _sparse_matmul(left: Csr, right: Csr, out: Floats) -> None:
    """Add the product to `out`."""
    for row in range(len(out)):
        for inner in span(left.indptr, row):
            factor = left.values[inner]
            for entry in span(right.indptr, left.indices[inner]):
                out[row, right.indices[entry]] += factor * right.values[entry]


@kernel
def _conjugate_gradients(
    rows: Csr,
    columns: Csr,
    residuals: Floats,
    ridges: Floats,
    weights: Floats,
    max_steps: int,
    projected: Floats,
    gradient: Floats,
    direction: Floats,
) -> None:
    """Improve `weights` in place. The last three arguments are scratch zeros. Every norm here is squared."""
    ridge, tiny = load(ridges, 0), splat(_TINY)
    for row in range(len(residuals)):
        store(residuals, row, load(residuals, row) - sparse_dot(rows, row, weights))
    _centre(residuals)
    gradient_norm = _negative_gradient(columns, residuals, ridge, weights, gradient)
    converged_norm, beta = gradient_norm * splat(_CG_TOLERANCE**2), splat(0)
    for _ in range(max_steps):
        direction_norm, descent = splat(0), splat(0)
        for feature in range(len(weights)):
            slope = load(gradient, feature)
            component = slope + beta * load(direction, feature)
            store(direction, feature, component)
            direction_norm, descent = direction_norm + component * component, descent + component * slope
        for row in range(len(residuals)):
            store(projected, row, sparse_dot(rows, row, direction))
        # An exact line search keeps a lane steady once only rounding error is left in it.
        alpha = descent / maximum(_centre(projected) + ridge * direction_norm, tiny)
        _add_table(weights, alpha, direction)
        _add_table(residuals, splat(0) - alpha, projected)
        previous_norm = gradient_norm
        gradient_norm = _negative_gradient(columns, residuals, ridge, weights, gradient)
        if at_least(converged_norm, gradient_norm) == ALL_LANES:
            break
        beta = gradient_norm / maximum(previous_norm, tiny)


@helper
def _negative_gradient(columns: Csr, residuals: Floats, ridge: Any, weights: Floats, out: Floats) -> Any:
    """Write the direction of steepest descent to `out`, and return its squared norm in each lane."""
    squares = splat(0)
    for feature in range(len(weights)):
        slope = sparse_dot(columns, feature, residuals) - ridge * load(weights, feature)
        store(out, feature, slope)
        squares = squares + slope * slope
    return squares


@helper
def _centre(table: Floats) -> Any:
    """Subtract each lane's mean, which is all that an intercept does, and return its squared norm after."""
    total, squares = splat(0), splat(0)
    for row in range(len(table)):
        total = total + load(table, row)
    mean = total / splat(max(len(table), 1))
    for row in range(len(table)):
        centred = load(table, row) - mean
        store(table, row, centred)
        squares = squares + centred * centred
    return squares


@helper
def _add_table(table: Floats, factor: Any, other: Floats) -> None:
    for row in range(len(table)):
        store(table, row, load(table, row) + factor * load(other, row))
