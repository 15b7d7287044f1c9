"""A (row, column) pair as one number, `row << 32 | column`, so that pairs can be sorted and searched."""

import numpy as np

from tagwright.arrays import Ids, Offsets
from tagwright.kernels.sparse import Csr


def keys_of_entries(matrix: Csr) -> Offsets:
    """Rising, and the same for a cell in any matrix."""
    return matrix.row_of_entries().astype(np.int64) << 32 | matrix.indices


def keys_of_table(columns: Ids) -> Offsets:
    """For each of the (rows, k) `columns`."""
    return np.arange(len(columns), dtype=np.int64)[:, None] << 32 | columns
