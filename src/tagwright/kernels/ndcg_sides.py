"""Two sides for each node's rows, such that one ranking of the columns suits all the rows of a side."""

import numpy as np

from tagwright.arrays import Doubles, Floats, Mask, Offsets
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.sparse import Csr, Indices, span

_LOW_HALF = 2**32 - 1


def discounts(count: int) -> Doubles:
    """What a gain counts for at each position of a ranking."""
    shares: Doubles = 1 / np.log2(np.arange(count) + 2.0)
    return shares


@kernel
def alternate(gains: Csr, place_starts: Offsets, discount: Doubles, rounds: int, right: Mask) -> None:
    """Improve the sides in `right` until they are stable, or for `rounds` at most. `gains` is by place.

    Each side ranks its node's columns by their total gain; then each row joins the side whose ranking gives
    it the higher discounted gain. Neither step lowers the sum of these.
    """
    slot_of, slots = np.zeros(gains.width, np.uint32), np.empty(len(gains.indices), np.uint32)
    totals = np.empty((2, gains.width), np.float32)
    keys, lean = np.empty(gains.width, np.int64), np.empty(gains.width, np.float64)
    for node in range(len(place_starts) - 1):
        first, last = place_starts[node], place_starts[node + 1]
        count = _renumber(gains.indices, gains.indptr[first], gains.indptr[last], slot_of, slots)
        for _ in range(rounds):
            for slot in range(count):
                totals[0, slot] = totals[1, slot] = lean[slot] = 0
            for place in range(first, last):
                side = np.uint64(right[place])
                for entry in span(gains.indptr, place):
                    totals[side, slots[entry]] += gains.values[entry]
            _add_discounts(totals[0], discount, -1.0, keys[:count], lean)
            _add_discounts(totals[1], discount, 1.0, keys[:count], lean)
            moved = False
            for place in range(first, last):
                advantage = 0.0
                for entry in span(gains.indptr, place):
                    advantage += gains.values[entry] * lean[slots[entry]]
                if advantage != 0 and right[place] != (advantage > 0):
                    right[place], moved = advantage > 0, True
            if not moved:
                break


@helper
def _renumber(columns: Indices, start: int, stop: int, slot_of: Indices, slots: Indices) -> int:
    """Number the distinct columns of some entries from 0, and count them. `slot_of` is zeroed scratch."""
    count = 0
    for entry in range(start, stop):
        if not slot_of[columns[entry]]:
            count += 1
            slot_of[columns[entry]] = count
        slots[entry] = slot_of[columns[entry]] - 1
    for entry in range(start, stop):
        slot_of[columns[entry]] = 0
    return count


@helper
def _add_discounts(totals: Floats, discount: Doubles, sign: float, keys: Offsets, lean: Doubles) -> None:
    # Positive floats sort as their bits do, so a total and its slot make one key. Zeros need no sorting.
    bits, ranked, absent = totals.view(np.int32), 0, len(keys)
    for slot in range(len(keys)):
        if bits[slot]:
            keys[ranked] = -np.int64(bits[slot]) << 32 | slot
            ranked += 1
        else:
            absent -= 1
            keys[absent] = slot
    keys[:ranked].sort()
    for position in range(len(keys)):
        lean[keys[position] & _LOW_HALF] += sign * discount[position]
