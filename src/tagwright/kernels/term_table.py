"""A table that numbers 64-bit hashes. It is two plain arrays, so it works straight from a mapped file."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Hashes, Offsets, Stored
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.sparse import Indices, span

ABSENT = np.uint32(0xFFFFFFFF)


class TermTable(NamedTuple):
    hashes: Annotated[Hashes, Stored("hashes")]
    """Distinct. A term's number is its position here."""
    slots: Annotated[Indices, Stored("slots")]
    """Numbers or `ABSENT`, placed by linear probing. A power of two long, and never full."""

    def find(self, hashes: Hashes) -> Indices:
        """The number of each hash, or `ABSENT`."""
        numbers = np.empty(len(hashes), np.uint32)
        _find(self.hashes, self.slots, hashes, numbers)
        return numbers


def number_terms(hashes: Hashes) -> tuple[TermTable, Indices]:
    """A table of the distinct hashes, in order of first occurrence, and the number of each given hash."""
    distinct, numbers = np.empty_like(hashes), np.empty(len(hashes), np.uint32)
    slots = np.full(1 << (3 * len(hashes) // 2).bit_length(), ABSENT)
    count = _insert(distinct, slots, hashes, numbers)
    return TermTable(distinct[:count].copy(), slots), numbers


def count_rows(indptr: Offsets, numbers: Indices, terms: int) -> Indices:
    """In how many rows each of `terms` numbers occurs."""
    counts = np.zeros(terms, np.uint32)
    _count_rows(indptr, numbers, np.full(terms, ABSENT), counts)
    return counts


@inline
def _slot_of(distinct: Hashes, slots: Indices, wanted: Any) -> Any:
    """The slot that holds a hash, or else the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = wanted & mask
    while slots[slot] != ABSENT and distinct[slots[slot]] != wanted:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _find(distinct: Hashes, slots: Indices, hashes: Hashes, numbers: Indices) -> None:
    for at in range(len(hashes)):
        numbers[at] = slots[_slot_of(distinct, slots, hashes[at])]


@kernel
def _insert(distinct: Hashes, slots: Indices, hashes: Hashes, numbers: Indices) -> int:
    count = 0
    for at in range(len(hashes)):
        slot = _slot_of(distinct, slots, hashes[at])
        if slots[slot] == ABSENT:
            slots[slot], distinct[count] = count, hashes[at]
            count += 1
        numbers[at] = slots[slot]
    return count


@kernel
def _count_rows(indptr: Offsets, numbers: Indices, last_row: Indices, counts: Indices) -> None:
    for row in range(len(indptr) - 1):
        for entry in span(indptr, row):
            number = numbers[entry]
            counts[number] += last_row[number] != row
            last_row[number] = row
