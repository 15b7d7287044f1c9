"""The sum or the centroid of each group of sparse rows, truncated to its largest entries."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.lanes import prefetch
from tagwright.kernels.sparse import Csr, Indices, span

_N_BISECTIONS = 10
NO_WEIGHTS = np.empty(0, np.float32)


def truncated_sums(rows: Csr, groups: Csr, max_entries: int, weights: Floats = NO_WEIGHTS) -> Csr:
    """Sum the rows of each group, and keep the entries with the largest absolute values.

    Args:
        rows: (n_rows, n_features).
        groups: (n_groups, n_rows), listing each group's rows. Its values are ignored.
        max_entries: How many entries to keep of each sum.
        weights: (n_features,), by which the sums are first multiplied. By default, they are not.

    Returns:
        (n_groups, n_features). Unlike other matrices, its indices are not sorted.
    """
    capacity = groups.height * min(max_entries, rows.width) + 1  # One spare entry takes stray writes.
    indptr = np.zeros(groups.height + 1, np.int64)
    indices, values = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
    slots, touched = np.zeros(rows.width, np.uint32), np.empty(rows.width + 2, np.uint32)
    out, sums = Csr(indptr, indices, values, rows.width), np.empty(rows.width + 2, np.float32)
    _sum_groups(rows, groups, max_entries, weights, slots, touched, sums, out)
    return Csr(indptr, indices[: indptr[-1]], values[: indptr[-1]], rows.width)


def centroids(rows: Csr, groups: Csr, max_entries: int, weights: Floats = NO_WEIGHTS) -> Csr:
    """Return `truncated_sums`, with each row scaled to unit length."""
    sums = truncated_sums(rows, groups, max_entries, weights)
    _normalise(sums)
    return sums


def squared_distances(rows: Csr, means: Csr, pattern: Csr) -> Floats:
    """Compute the squared Euclidean distances between some rows and some centroids.

    Args:
        rows: (n_rows, n_features).
        means: (n_centroids, n_features).
        pattern: (n_rows, n_centroids), listing the pairs to measure. Its values are ignored.

    Returns:
        (n_entries,) float32, a distance for each entry of `pattern`.
    """
    distances = np.empty(len(pattern.indices), np.float32)
    _squared_distances(rows, means, pattern, np.zeros(rows.width, np.float32), distances)
    return distances


@kernel
def _sum_groups(
    rows: Csr,
    groups: Csr,
    max_entries: int,
    weights: Floats,
    slots: Indices,
    touched: Indices,
    sums: Floats,
    out: Csr,
) -> None:
    """Fill `out`, which has space for `max_entries` in each row and one more.

    `slots` starts as zeros, and holds a feature's place in the scratch space `touched` and `sums`.
    """
    last_member = len(groups.indices) - 1
    for group in range(len(groups.indptr) - 1):
        free = np.uint32(1)
        for member in range(groups.indptr[group], groups.indptr[group + 1]):
            prefetch(rows.indptr, groups.indices[min(member + 4, last_member)])
            later_row = groups.indices[min(member + 2, last_member)]
            for ahead in range(rows.indptr[later_row], rows.indptr[later_row + 1], 16):
                prefetch(rows.indices, ahead)
                prefetch(rows.values, ahead)
            for entry in span(rows.indptr, groups.indices[min(member + 1, last_member)]):
                prefetch(slots, rows.indices[entry])
            for entry in span(rows.indptr, groups.indices[member]):
                feature = rows.indices[entry]
                is_new = slots[feature] == 0
                slot = np.uint32(slots[feature] + free * is_new)
                slots[feature], touched[free], sums[free] = slot, feature, 0
                sums[slot] += rows.values[entry]
                free = np.uint32(free + is_new)
        for used in range(np.uint32(1), free):
            slots[touched[used]] = 0
            if len(weights):
                sums[used] *= weights[touched[used]]
        _append_largest(touched[1:free], sums[1:free], max_entries, out, group)


@helper
def _append_largest(indices: Indices, values: Floats, max_entries: int, out: Csr, row: int) -> None:
    low, high = _bracket_kth_largest(values, max_entries)
    n_ties_allowed = max_entries - _count_above(values, high)
    end = np.uint64(out.indptr[row])
    for at in range(len(values)):
        magnitude = abs(values[at])
        tied = (magnitude > low) & (magnitude <= high) & (n_ties_allowed > 0)
        out.indices[end], out.values[end] = indices[at], values[at]
        end += np.uint64((magnitude > high) | tied)
        n_ties_allowed -= tied
    out.indptr[row + 1] = end


@helper
def _bracket_kth_largest(values: Floats, k: int) -> tuple[Any, Any]:
    """Return close bounds on the k-th largest absolute value. Counting vectorises; selecting would not."""
    low = high = np.float32(0)
    if len(values) > k:
        for at in range(len(values)):
            high = max(high, abs(values[at]))
        for _ in range(_N_BISECTIONS):
            middle = np.float32((low + high) / 2)
            low, high = (middle, high) if _count_above(values, middle) > k else (low, middle)
    return low, high


@helper
def _count_above(values: Floats, threshold: Any) -> int:
    count = 0
    for at in range(len(values)):
        count += abs(values[at]) > threshold
    return count


@kernel
def _normalise(matrix: Csr) -> None:
    """Scale each row to unit length, in place."""
    for row in range(len(matrix.indptr) - 1):
        squared_norm = 0.0
        for entry in span(matrix.indptr, row):
            squared_norm += matrix.values[entry] * matrix.values[entry]
        for entry in span(matrix.indptr, row):
            matrix.values[entry] /= np.sqrt(squared_norm)


@kernel
def _squared_distances(rows: Csr, means: Csr, pattern: Csr, dense: Floats, out: Floats) -> None:
    """Fill `out`. `dense` is (n_features,) scratch space of zeros, for the row in hand."""
    for row in range(len(rows.indptr) - 1):
        squared_norm = np.float32(0)
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = rows.values[entry]
            squared_norm += rows.values[entry] ** 2
        for pair in span(pattern.indptr, row):
            total = squared_norm
            for entry in span(means.indptr, pattern.indices[pair]):
                value = means.values[entry]
                total += value * (value - np.float32(2) * dense[means.indices[entry]])
            out[pair] = total
        for entry in span(rows.indptr, row):
            dense[rows.indices[entry]] = 0
