"""The lane solver, which fits 32 linear SVMs on the same rows at once, one in each SIMD lane.

Each minimises |w|^2 / 2 + (b - b0)^2 / (2 * BIAS_VARIANCE) + cost * sum_i max(0, 1 - y_i (w.x_i + b))^2 by
dual coordinate descent (Hsieh and others, 2008), where b0 is BIAS_PRIOR times the mean of the y_i.

All the children of a label tree's node train on the same posts, which is what makes this pay: one vector
multiply-add for each non-zero feature gives 32 margins, and one more updates 32 classifiers. The weights are
integers of 16 bits meanwhile, so a feature's 32 fill one cache line.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids
from tagwright.kernels.fixed_point import (
    FRACTION_ONE,
    MAX_INTEGER,
    add_product,
    read,
    to_floats,
    to_integers,
    write,
    zeros,
)
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import ALL_LANES, LANES, at_least, load, maximum, prefetch, signs, splat, store
from tagwright.kernels.local_rows import LocalRows
from tagwright.kernels.sparse import Csr, Indices, span

ONE = 2048
"""The integer that stands for a weight of 1. Weights reach 16, which is ample for rows of about length 1."""
BIAS_VARIANCE = 0.1
"""At the usual 1, the bias would take half of every step, and the solver would need twice the passes."""
BIAS_PRIOR = 0.7
TOLERANCE = 0.15
"""A row is passed over if no lane's gradient exceeds this, divided by the number of passes."""
_CACHED_ROWS = 1 << 16
"""A table with no more rows (4 MB) stays in the cache, and prefetching from it only costs time."""

IntegerTable = NDArray[np.int16]


def fit_block(
    local: LocalRows,
    positives: Indices,
    n_lanes: int,
    order: Ids,
    cost: float,
    passes: int,
    table: IntegerTable,
    first_row: int = 0,
    biases: Floats | None = None,
) -> Floats:
    """Fit up to 32 classifiers, or go on fitting them, and return their (32,) biases.

    Args:
        local: The training rows, or some consecutive ones. Their values are from -1 to 1.
        positives: (local rows,) uint32. Bit j says whether the row is positive for the j-th classifier.
        n_lanes: How many classifiers to fit.
        order: int32 rows of `local`, in the order in which to visit them.
        cost: The weight of the loss against the L2 penalty.
        passes: How often each row is visited, in this call and any others.
        table: (n_shared + n_rows, 32), at first zeros. It gets the shared features' weights and then the
            rows' signed duals, times `ONE`.
        first_row: Where `local` starts among the training rows.
        biases: The result of the call from which to go on.
    """
    fractions = np.empty(local.shared.lengths().max(initial=0), np.int16)
    ridge, tolerance = np.float32(0.5 / cost), np.float32(ONE * TOLERANCE / passes)
    rows, duals = (
        (local.shared, local.squared_norms, local.singleton_norms),
        table[local.shared.width + first_row :],
    )
    is_first, biases = biases is None, np.empty(LANES, np.float32) if biases is None else biases.copy()
    _descend(*rows, positives, n_lanes, order, ridge, tolerance, fractions, table, duals, is_first, biases)
    return biases


@kernel
def _descend(
    rows: Csr,
    squared_norms: Floats,
    singleton_norms: Floats,
    positives: Indices,
    n_lanes: int,
    order: Ids,
    ridge: Any,
    tolerance: Any,
    fractions: Any,
    table: IntegerTable,
    duals: IntegerTable,
    is_first: bool,
    biases: Floats,
) -> None:
    """Run dual coordinate descent. `fractions` is scratch space for one row's values."""
    indptr, indices, values, width = rows
    zero, last = splat(0), len(order) - 1
    in_use, bias = maximum(signs((1 << n_lanes) - 1), zero), zero
    for row in range(len(positives)):
        bias = bias + signs(positives[row])
    bias = bias * splat(BIAS_PRIOR * ONE / max(len(positives), 1)) * in_use
    if not is_first:
        bias = load(biases, 0) * splat(ONE)

    for turn in range(len(order)):
        # Each link of a row's chain of addresses is prefetched two turns before the next link needs it.
        row, later_row = order[turn], order[min(turn + 2, last)]
        prefetch(indptr, order[min(turn + 4, last)])
        prefetch(duals, later_row * LANES)
        prefetch(positives, later_row)
        prefetch(squared_norms, later_row)
        prefetch(singleton_norms, later_row)
        for entry in range(indptr[later_row], indptr[later_row + 1] + 15, 16):
            prefetch(indices, entry)
            prefetch(values, entry)

        start, length = np.uint64(indptr[row]), np.uint64(indptr[row + 1] - indptr[row])
        for at in range(length):
            scaled = values[start + at] * np.float32(FRACTION_ONE)
            fractions[at] = np.int16(min(max(scaled, np.float32(-MAX_INTEGER)), np.float32(MAX_INTEGER)))
        products = zeros()
        for at in range(length):
            products = add_product(products, read(table, indices[start + at]), fractions[at])

        if width > _CACHED_ROWS:
            for entry in span(indptr, np.int64(order[min(turn + 1, last)])):
                prefetch(table, indices[entry] * LANES)

        sign, dual = signs(positives[row]), to_floats(read(duals, row))
        # A singleton's weight is its value times this row's dual, so it needs no row in the table.
        margin = to_floats(products) + bias + dual * splat(singleton_norms[row] + ridge)
        curvature = splat(squared_norms[row] + BIAS_VARIANCE + ridge)
        step = (splat(ONE) - sign * margin) / curvature
        updated = to_integers(sign * maximum(sign * dual + step, zero) * in_use)
        change = to_floats(updated) - dual
        if at_least(splat(tolerance), maximum(change, zero - change) * curvature) == ALL_LANES:
            continue
        write(duals, row, updated)
        bias, integer_change = bias + change * splat(BIAS_VARIANCE), to_integers(change)
        for at in range(length):
            feature = indices[start + at]
            write(table, feature, add_product(read(table, feature), integer_change, fractions[at]))
    store(biases, 0, bias * splat(1 / ONE))
