"""Ready features, gathered a row at a time."""

from array import array
from collections.abc import Mapping

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.kernels.sparse import Csr


class SparseRows:
    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._indices, self._values = array("I"), array("f")

    def add(self, row: Mapping[int, float]) -> None:
        indices = sorted(row)
        self._lengths.append(len(indices))
        self._indices.extend(indices)
        self._values.extend(map(row.__getitem__, indices))

    def matrix(self, width: int | None) -> Csr:
        """As wide as its rows need, if no width is given."""
        indices = np.array(self._indices, np.uint32)
        width = int(indices.max(initial=0)) + 1 if width is None else width
        return Csr(to_offsets(self._lengths), indices, np.array(self._values, np.float32), width)
