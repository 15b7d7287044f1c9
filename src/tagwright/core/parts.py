"""Work on many posts a part at a time, so that no process has all of their texts in memory.

A job runs where its part is: on a cluster's worker if that read the part (`remote_texts.py`), and otherwise
on this machine's threads. Where the parts are cut depends on the machines, so no result may depend on it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.posts import TEXT_FIELDS, Posts
from tagwright.core.remote_texts import MAX_PART_SIZE, RemoteTexts, split_remote_posts
from tagwright.core.runtime import Runtime, cut_rows
from tagwright.core.strings import SpilledTexts
from tagwright.kernels.sparse import Csr
from tagwright.memory import SpilledArray, SpillFile

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Kept = TypeVar("Kept")
Result = TypeVar("Result")

_MIN_PART_SIZE = 1 << 19
_USUAL_PARTS = 32


class Parts(Protocol[Part_co]):
    """One or more values, each about some consecutive posts. The jobs that run on them must be picklable."""

    def __len__(self) -> int:
        """Return the number of parts."""

    def map(self, run: Callable[[Part_co], Result]) -> Iterator[Result]:
        """Yield the result for each part, in order."""

    def derive(
        self, run: Callable[[Part_co], tuple[Kept, Result]], collect: Callable[[Result], None]
    ) -> "Parts[Kept]":
        """Make new parts from these.

        Args:
            run: Returns a new part, which is a named tuple of arrays and stays where it is, and a summary.
            collect: Is called here with each summary, in order.
        """

    def stack(self, run: Callable[[Part_co], Csr], shape: tuple[int, int], n_entries: int, stage: str) -> Any:
        """Stack the rows that `run` makes of each part: as a `Csr`, or on a cluster as a `RemoteMatrix`."""


def split_posts(posts: Posts, runtime: Runtime, columns: Sequence[str] = ()) -> Parts[Posts]:
    """Cut posts into parts, which have only the titles, the texts and the named `columns`."""
    posts = Posts(
        len(posts), {name: posts.columns[name] for name in (*TEXT_FIELDS, *columns) if posts.has(name)}
    )
    texts = [posts.columns[name] for name in TEXT_FIELDS if posts.has(name)]
    if runtime.cluster and len(posts) and texts and all(isinstance(each, RemoteTexts) for each in texts):
        return split_remote_posts(posts, runtime)
    sizes = sum(map(_measure_texts, texts), np.zeros(len(posts), np.int64))
    part_size = min(max(int(sizes.sum()) // _USUAL_PARTS, _MIN_PART_SIZE), MAX_PART_SIZE)
    return _LocalParts([partial(posts.take, rows) for rows in cut_rows(sizes, part_size)], runtime)


def _spill(record: Kept, file: SpillFile) -> Callable[[], Kept]:
    """Move a named tuple of arrays to a temporary file, and return a function that reads it back."""
    record_type, arrays = type(record), [SpilledArray(array, file) for array in cast(Any, record)]
    return lambda: record_type(*(array.read() for array in arrays))


@dataclass(frozen=True)
class _LocalParts(Parts[Part]):
    """Parts that are loaded one at a time by this machine's threads. New ones wait in a temporary file."""

    loaders: list[Callable[[], Part]]
    runtime: Runtime

    def __len__(self) -> int:
        return len(self.loaders)

    def map(self, run: Callable[[Part], Result]) -> Iterator[Result]:
        if len(self) == 1:
            return iter([run(self.loaders[0]())])
        return self.runtime.stream(lambda load: run(load()), self.loaders)

    def derive(
        self, run: Callable[[Part], tuple[Kept, Result]], collect: Callable[[Result], None]
    ) -> Parts[Kept]:
        file, loaders = SpillFile(), []

        def run_and_spill(part: Part) -> tuple[Callable[[], Kept], Result]:
            kept, summary = run(part)
            return _spill(kept, file) if len(self) > 1 else lambda: kept, summary

        for load, summary in self.map(run_and_spill):
            loaders.append(load)
            collect(summary)
        return _LocalParts(loaders, self.runtime)

    def stack(self, run: Callable[[Part], Csr], shape: tuple[int, int], n_entries: int, stage: str) -> Csr:
        return Csr.stack_stream(
            self.runtime.track(self.map(run), stage, len(self)), shape[0], n_entries, shape[1]
        )


def _measure_texts(texts: Sequence[str]) -> Offsets:
    if isinstance(texts, SpilledTexts):
        return texts.sizes()
    return np.fromiter(map(len, texts), np.int64, len(texts))
