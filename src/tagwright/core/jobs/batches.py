"""Batches of sequences in which little is padding."""

import numpy as np

from tagwright.arrays import Offsets

_BATCHES_SORTED_TOGETHER = 16


def alike_in_length(order: Offsets, lengths: Offsets, batch: int) -> Offsets:
    """A random order of rows, sorted by their lengths within each run of a few batches."""
    pools = np.arange(len(order)) // (batch * _BATCHES_SORTED_TOGETHER)
    return order[np.lexsort((lengths[order], pools))]
