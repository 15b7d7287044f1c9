"""A view of media: one array of a fixed shape for each post that has the medium."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagwright.arrays import Array, Floats, Mask, Offsets
from tagwright.memory import SpillFile

_BYTES_AT_ONCE = 1 << 23


class Spool:
    """Arrays of one shape on a shelf."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, contents: bytes = b"") -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.size: int = math.prod(shape) * self.dtype.itemsize
        self._shelf = SpillFile()
        self._shelf.append(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        """For the worker of `tune`."""
        return Spool, (self.shape, self.dtype, self._shelf.read(0, self._shelf.n_bytes))

    def add(self, record: Array) -> int:
        """Returns its place."""
        return self._shelf.append(record.astype(self.dtype, copy=False).tobytes()) // self.size

    def read(self, places: Offsets) -> Array:
        """Zeros for the place -1."""
        records = np.zeros((len(places), *self.shape), self.dtype)
        for row in np.flatnonzero(places >= 0).tolist():
            self._shelf.read_into(records[row], int(places[row]) * self.size)
        return records


@dataclass(frozen=True)
class Records:
    spool: Spool
    places: Offsets
    """By post. -1 for one without the medium, or whose file cannot be read."""

    @classmethod
    def none(cls, posts: int, shape: tuple[int, ...]) -> "Records":
        return cls(Spool(shape, np.float16), np.full(posts, -1))

    @property
    def present(self) -> Mask:
        return self.places >= 0

    def take(self, rows: Any) -> "Records":
        return Records(self.spool, self.places[np.asarray(rows, np.int64)])

    def slice(self, rows: range) -> "Records":
        return Records(self.spool, self.places[rows.start : rows.stop])

    def read(self, rows: Offsets) -> Array:
        return self.spool.read(self.places[rows])

    def runs(self) -> Iterator[Array]:
        """All the posts' records, a few at a time."""
        step = _BYTES_AT_ONCE // self.spool.size + 1
        for start in range(0, max(len(self.places), 1), step):
            yield self.spool.read(self.places[start : start + step])

    def summarised(self, summarise: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate([summarise(run.astype(np.float32)) for run in self.runs()])
