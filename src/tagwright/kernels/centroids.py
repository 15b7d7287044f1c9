"""The sum or the direction of each group of sparse rows, cut down to its strongest features."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.lanes import prefetch
from tagwright.kernels.sparse import Csr, Indices, span

_BISECTIONS = 10
_FEW_ROWS = 30
"""Features in fewer rows than about this weigh alike."""


def centroids(rows: Csr, groups: Csr, features: int) -> Csr:
    """`strongest_sums`, each at unit length."""
    result = strongest_sums(rows, groups, features)
    _normalise(result)
    return result


def damp_common_features(directions: Csr) -> None:
    """In place, and back to unit length. Undamped, the commonest words decide which directions are alike."""
    _weigh_columns(directions, (1 / np.sqrt(directions.column_counts() + _FEW_ROWS)).astype(np.float32))
    _normalise(directions)


def strongest_sums(rows: Csr, groups: Csr, features: int) -> Csr:
    """For each row of `groups`, the sum of the rows that it lists: its largest `features`.

    Unlike other matrices, the result's indices are in no particular order within a row.
    """
    room = groups.height * min(features, rows.width)
    result = Csr(
        np.zeros(groups.height + 1, np.int64),
        np.empty(room + 1, np.uint32),
        np.empty(room + 1, np.float32),
        rows.width,
    )
    _sum_groups(rows, groups, features, result)
    filled = result.indptr[-1]
    return result._replace(indices=result.indices[:filled], values=result.values[:filled])


@kernel
def _sum_groups(rows: Csr, groups: Csr, features: int, result: Csr) -> None:
    place_of = np.zeros(rows.width, np.uint32)  # 0: not met yet
    touched, sums = np.empty(rows.width + 2, np.uint32), np.zeros(rows.width + 2, np.float32)
    for group in range(len(groups.indptr) - 1):
        free = np.uint32(1)
        for member in span(groups.indptr, group):
            following: Any = min(np.int64(member) + 1, len(groups.indices) - 1)
            ahead = rows.indptr[groups.indices[following]]
            prefetch(rows.indices, ahead)
            prefetch(rows.values, ahead)
            for entry in span(rows.indptr, groups.indices[member]):
                feature = rows.indices[entry]
                new = place_of[feature] == 0
                place = np.uint32(place_of[feature] + free * new)
                place_of[feature], touched[free] = place, feature
                sums[place] += rows.values[entry]
                free = np.uint32(free + new)
        _append_strongest(touched[1:free], sums[1:free], features, result, group)
        for used in range(np.uint32(1), free):
            place_of[touched[used]], sums[used] = 0, 0


@helper
def _append_strongest(indices: Indices, values: Floats, most: int, result: Csr, row: int) -> None:
    low, high = _cutoff(values, most)
    start = result.indptr[row]
    spare = most - _count_from(values, high)
    at = np.uint64(start)
    for place in range(len(values)):
        size = abs(values[place])
        tied = (size > low) & (size <= high) & (spare > 0)
        result.indices[at], result.values[at] = indices[place], values[place]
        at += np.uint64((size > high) | tied)
        spare -= tied
    result.indptr[row + 1] = at


@kernel
def _weigh_columns(matrix: Csr, weights: Floats) -> None:
    for entry in range(len(matrix.indices)):
        matrix.values[entry] *= weights[matrix.indices[entry]]


@kernel
def _normalise(matrix: Csr) -> None:
    for row in range(len(matrix.indptr) - 1):
        square = 0.0
        for entry in span(matrix.indptr, row):
            square += matrix.values[entry] ** 2
        for entry in span(matrix.indptr, row):
            matrix.values[entry] /= np.sqrt(square)


@helper
def _cutoff(values: Floats, most: int) -> tuple[Any, Any]:
    """Close bounds on the size of the `most`-th largest value. Counting vectorises; selecting would not."""
    low = high = np.float32(0)
    if len(values) > most:
        for place in range(len(values)):
            high = max(high, abs(values[place]))
        for _ in range(_BISECTIONS):
            middle = np.float32((low + high) / 2)
            low, high = (middle, high) if _count_from(values, middle) > most else (low, middle)
    return low, high


@helper
def _count_from(values: Floats, size: Any) -> int:
    count = 0
    for place in range(len(values)):
        count += abs(values[place]) > size
    return count
