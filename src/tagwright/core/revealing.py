"""Parting each post's tags into those that are known and those that are left to find."""

import numpy as np

from tagwright.arrays import Array
from tagwright.kernels.sparse import Csr


def known_and_hidden(tags: Csr, counts: Array, random: np.random.Generator) -> tuple[Csr, Csr]:
    """`counts` says for each post how many are known. They are drawn at random."""
    rows = tags.row_of_entries()
    known = np.lexsort((random.random(len(rows)), rows)) - tags.indptr[rows] < counts[rows]
    return tags.where(known), tags.where(~known)
