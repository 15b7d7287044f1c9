"""Some rows of a matrix with their features renumbered, so that a table with a row per feature is small."""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import lowest_bit, prefetch
from tagwright.kernels.sparse import Csr, Indices, span


class LocalRows(NamedTuple):
    """A feature is *shared* if two or more of the rows have it, and *lone* otherwise.

    Each feature has a slot: the shared ones come first. Lone features, often more than half of all, cannot
    relate one row to another, so they are kept out of the hot loops.
    """

    shared: Csr
    """(rows, shared features)"""
    squares: Floats
    """By row: its squared length."""
    lone_squares: Floats
    """By row: the part of its squared length that is due to lone features."""
    features: Indices
    """The original numbers of the features that occur, rising."""
    slots: Indices
    """The slot of each of `features`."""
    lone_rows: Ids
    """By slot, for lone features: the one row that has it."""
    lone_values: Floats


class Renumberer:
    """Cuts `LocalRows` out of one matrix. It holds scratch space, so each job needs its own."""

    def __init__(self, matrix: Csr) -> None:
        self._matrix = matrix
        self._scratch = np.zeros(matrix.width, np.uint32)
        self._seen = np.zeros(matrix.width // 64 + 1, np.int64)

    def cut(self, rows: Ids) -> LocalRows:
        entries, present, shared = _count_features(self._matrix, rows, self._scratch, self._seen)
        # NumPy allocates, not the kernel, because it asks for huge pages. One spare entry takes stray writes.
        matrix = Csr.room_for(len(rows), entries - (present - shared) + 1, shared)
        local = LocalRows(
            matrix,
            np.empty(len(rows), np.float32),
            np.empty(len(rows), np.float32),
            np.empty(present, np.uint32),
            np.empty(present, np.uint32),
            np.empty(present, np.int32),
            np.empty(present, np.float32),
        )
        _assign_slots(self._scratch, self._seen, local)
        _copy_entries(self._matrix, rows, self._scratch, local)
        return local


@inline
def _fetch_ahead(matrix: Csr, array: Any, rows: Ids, place: int) -> None:
    """A later row's part of one of the matrix's arrays. The rows may lie anywhere in memory."""
    prefetch(matrix.indptr, rows[min(place + 8, len(rows) - 1)])
    row = rows[min(place + 3, len(rows) - 1)]
    for entry in range(matrix.indptr[row], matrix.indptr[row + 1] + 15, 16):
        prefetch(array, entry)


@kernel
def _count_features(matrix: Csr, rows: Ids, counts: Indices, seen: Offsets) -> tuple[int, int, int]:
    entries = present = shared = 0
    for place, row in enumerate(rows):
        _fetch_ahead(matrix, matrix.indices, rows, place)
        entries += matrix.indptr[row + 1] - matrix.indptr[row]
        for entry in span(matrix.indptr, row):
            feature = matrix.indices[entry]
            before = counts[feature]
            counts[feature] = before + 1
            present += before == 0
            shared += before == 1
            seen[feature >> 6] |= 1 << (feature & 63)
    return entries, present, shared


@kernel
def _assign_slots(counts: Indices, seen: Offsets, local: LocalRows) -> None:
    """Replace each count by a slot. The bitmap gives the features in rising order without a sort."""
    found = shared = 0
    for word in range(len(seen)):
        bits = seen[word]
        seen[word] = 0
        while bits:
            feature = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            is_shared = counts[feature] > 1
            slot = shared if is_shared else local.shared.width + found - shared
            local.features[found] = feature
            local.slots[found] = counts[feature] = slot
            shared += is_shared
            found += 1


@kernel
def _copy_entries(matrix: Csr, rows: Ids, slot_of: Indices, local: LocalRows) -> None:
    # Whether a feature is lone is unpredictable, so every entry is written both ways instead of branching.
    at = np.uint64(0)
    for place, row in enumerate(rows):
        _fetch_ahead(matrix, matrix.indices, rows, place)
        _fetch_ahead(matrix, matrix.values, rows, place)
        square = lone_square = np.float32(0)
        for entry in span(matrix.indptr, row):
            slot, value = slot_of[matrix.indices[entry]], matrix.values[entry]
            local.shared.indices[at], local.shared.values[at] = slot, value
            lone = np.uint32(max(slot + 1, local.shared.width) - 1)  # All shared ones go to one place.
            local.lone_rows[lone], local.lone_values[lone] = place, value
            at += np.uint64(slot < local.shared.width)
            square += value * value
            lone_square += value * value * np.float32(slot >= local.shared.width)
        local.shared.indptr[place + 1] = at
        local.squares[place], local.lone_squares[place] = square, lone_square
    for feature in local.features:
        slot_of[feature] = 0
