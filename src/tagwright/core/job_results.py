"""Joins the results of many jobs into one record, with only so much of them in memory."""

import math
from typing import Any, Generic, TypeVar

import numpy as np

from tagwright.arrays import Array, concatenate_and_free
from tagwright.memory import SpilledArray, SpillFile, map_temporary_file, release_pages

Result = TypeVar("Result")

_ITEMS_AT_ONCE = 1 << 22


class JobResults(Generic[Result]):
    """Collects named tuples of arrays, in any order and from any thread.

    Args:
        result_type: The class of the results.
        max_bytes: Further results wait in a temporary file, and the joined arrays are then mapped from one.
    """

    def __init__(self, result_type: Any, max_bytes: int) -> None:
        self._type, self._free_bytes, self._file = result_type, max_bytes, SpillFile()
        self._columns: list[dict[int, Any]] = [{} for _ in result_type._fields]

    def add(self, job: int, result: Any) -> None:
        for column, array in zip(self._columns, result, strict=True):
            self._free_bytes -= array.nbytes
            column[job] = array if self._free_bytes >= 0 else SpilledArray(array, self._file)

    def join(self) -> Result:
        """Concatenate each field, in the order of the jobs. This can be done only once."""
        columns = ([column.pop(job) for job in sorted(column)] for column in self._columns)
        joined: Result = self._type(
            *map(concatenate_and_free if self._free_bytes >= 0 else _join_on_disk, columns)
        )
        return joined


def _join_on_disk(parts: list[Any]) -> Array:
    dtype, shape = parts[0].dtype, (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    stop = math.prod(shape)
    whole = np.frombuffer(map_temporary_file(max(stop, 1) * dtype.itemsize), dtype, stop)
    while parts:
        part = parts.pop()
        size = math.prod(part.shape)
        for start in range(0, size, _ITEMS_AT_ONCE):  # The result of a root alone may be large.
            end = min(start + _ITEMS_AT_ONCE, size)
            run = part.read_run(start, end) if isinstance(part, SpilledArray) else part.ravel()[start:end]
            whole[stop - size + start : stop - size + end] = run
            release_pages(whole)
        stop -= size
    return whole.reshape(shape)
