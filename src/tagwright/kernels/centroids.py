"""The sum or the centroid of each group of sparse rows, truncated to its largest entries."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.lanes import prefetch
from tagwright.kernels.sparse import Csr, Indices, span

_N_BISECTIONS = 10
_COUNT_SMOOTHING = 30
"""Features in fewer rows than about this are weighted alike."""


def truncated_sums(rows: Csr, groups: Csr, max_entries: int) -> Csr:
    """Sum the rows of each group, and keep the entries with the largest absolute values.

    Args:
        rows: (n_rows, n_features).
        groups: (n_groups, n_rows), listing each group's rows. Its values are ignored.
        max_entries: How many entries to keep of each sum.

    Returns:
        (n_groups, n_features). Unlike other matrices, its indices are not sorted.
    """
    capacity = groups.height * min(max_entries, rows.width) + 1  # One spare entry takes stray writes.
    indptr = np.zeros(groups.height + 1, np.int64)
    indices, values = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
    _sum_groups(rows, groups, max_entries, Csr(indptr, indices, values, rows.width))
    return Csr(indptr, indices[: indptr[-1]], values[: indptr[-1]], rows.width)


def centroids(rows: Csr, groups: Csr, max_entries: int) -> Csr:
    """Return `truncated_sums`, with each row scaled to unit length."""
    sums = truncated_sums(rows, groups, max_entries)
    _normalise(sums)
    return sums


def downweight_common_features(vectors: Csr) -> None:
    """Weight features down by how many rows have them, and scale the rows to unit length, in place.

    Without this, the commonest words decide which centroids are alike.
    """
    _scale_columns(vectors, (1 / np.sqrt(vectors.column_counts() + _COUNT_SMOOTHING)).astype(np.float32))
    _normalise(vectors)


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
def _sum_groups(rows: Csr, groups: Csr, max_entries: int, out: Csr) -> None:
    """Fill `out`, which has space for `max_entries` in each row and one more."""
    slots = np.zeros(rows.width, np.uint32)  # A feature's place in `touched` and `sums`, or 0 if it has none.
    touched, sums = np.empty(rows.width + 2, np.uint32), np.zeros(rows.width + 2, np.float32)
    for group in range(len(groups.indptr) - 1):
        free = np.uint32(1)
        for member in span(groups.indptr, group):
            next_member: Any = min(np.int64(member) + 1, len(groups.indices) - 1)
            ahead = rows.indptr[groups.indices[next_member]]
            prefetch(rows.indices, ahead)
            prefetch(rows.values, ahead)
            for entry in span(rows.indptr, groups.indices[member]):
                feature = rows.indices[entry]
                is_new = slots[feature] == 0
                slot = np.uint32(slots[feature] + free * is_new)
                slots[feature], touched[free] = slot, feature
                sums[slot] += rows.values[entry]
                free = np.uint32(free + is_new)
        _append_largest(touched[1:free], sums[1:free], max_entries, out, group)
        for used in range(np.uint32(1), free):
            slots[touched[used]], sums[used] = 0, 0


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
def _scale_columns(matrix: Csr, weights: Floats) -> None:
    """Multiply each column by its weight, in place."""
    for entry in range(len(matrix.indices)):
        matrix.values[entry] *= weights[matrix.indices[entry]]


@kernel
def _normalise(matrix: Csr) -> None:
    """Scale each row to unit length, in place."""
    for row in range(len(matrix.indptr) - 1):
        squared_norm = 0.0
        for entry in span(matrix.indptr, row):
            squared_norm += matrix.values[entry] ** 2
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
