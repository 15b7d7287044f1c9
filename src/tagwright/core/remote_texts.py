"""Titles and texts that stay on the workers that read them, and the jobs that run on them there.

What a worker holds is the result of a task. If it dies, the scheduler runs those tasks again elsewhere, back
to the reading of the file.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import call
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from tagwright.arrays import Array, Offsets
from tagwright.core.posts import TEXT_FIELDS, Posts
from tagwright.core.remote_matrix import RemoteMatrix
from tagwright.core.runtime import Runtime, cut_rows
from tagwright.core.strings import Strings
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster

Part = TypeVar("Part")
Kept = TypeVar("Kept")
Result = TypeVar("Result")

TextBlock = dict[str, tuple[Array, Offsets]]
"""Some posts' titles and texts, each as the fields of `Strings`. Dask can measure and move plain arrays."""

MAX_PART_SIZE = 1 << 23
"""In bytes or characters of text."""
_FIRST_FETCH, _MAX_FETCH = 64, 1 << 16


def pack_texts(posts: Posts) -> list[tuple[TextBlock, int]]:
    """Return the titles and texts in blocks of the size of a part, each with its number of posts."""
    columns = {name: Strings.build(posts.strings(name)) for name in TEXT_FIELDS}
    sizes = sum(np.diff(column.offsets) for column in columns.values())

    def pack(column: Strings, rows: range) -> tuple[Array, Offsets]:
        offsets = column.offsets[rows.start : rows.stop + 1]
        return column.utf8[offsets[0] : offsets[-1]].copy(), offsets - offsets[0]

    return [
        ({name: pack(column, rows) for name, column in columns.items()}, len(rows))
        for rows in cut_rows(np.asarray(sizes), MAX_PART_SIZE)
    ]


@dataclass(frozen=True, eq=False)
class RemoteTexts(Sequence[str]):
    """A column of `Posts` that is on a cluster. Reading it here fetches the texts, which suits a few of them.

    Attributes:
        cluster: The open connection.
        blocks: The handle of each `TextBlock`.
        starts: (blocks + 1,). The number of each block's first post.
        field: "title" or "text".
        numbers: (posts,). The number of the post in each row of the column.
    """

    cluster: "Cluster"
    blocks: list[Any]
    starts: Offsets
    field: str
    numbers: Offsets

    def take(self, rows: Any) -> "RemoteTexts":
        return replace(self, numbers=self.numbers[rows])

    def locate(self) -> Iterator[tuple[range, Any, Offsets]]:
        """Yield each run of rows that lie in one block, with the block and their places in it."""
        blocks = self.starts.searchsorted(self.numbers, "right") - 1
        for start, stop in pairwise(np.flatnonzero(np.diff(blocks, prepend=-1, append=-1)).tolist()):
            block = blocks[start]
            yield range(start, stop), self.blocks[block], self.numbers[start:stop] - self.starts[block]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return self.take(index) if isinstance(index, slice) else next(iter(self.take([index])))

    def __iter__(self) -> Iterator[str]:
        start, size = 0, _FIRST_FETCH  # A caller may want only the first text that is not empty.
        while len(numbers := self.numbers[start : start + size]):
            wanted, places = np.unique(numbers, return_inverse=True)
            runs = replace(self, numbers=wanted).locate()
            calls = ((partial(_unpack, self.field, rows), block) for _, block, rows in runs)
            texts = [text for fetched in self.cluster.imap(call, calls) for text in fetched]
            yield from map(texts.__getitem__, places.tolist())
            start, size = start + size, min(32 * size, _MAX_FETCH)


@dataclass(frozen=True)
class RemoteParts(Generic[Part]):
    """`Parts` on a cluster. Each is what a function makes of a value that a worker holds."""

    cluster: "Cluster"
    sources: list[tuple[Callable[[Any], Part], Any]]
    runtime: Runtime

    def __len__(self) -> int:
        return len(self.sources)

    def map(self, run: Callable[[Part], Result]) -> Iterator[Result]:
        return self.cluster.imap(_run_on_part, self._list_calls(run))

    def derive(self, run: Callable[[Part], tuple[Kept, Result]], collect: Callable[[Result], None]) -> Any:
        sources: list[tuple[Callable[[Any], Kept], Any]] = []
        for handle, summary in self.cluster.keep(_run_on_part, self._list_calls(run)):
            sources.append((_as_it_is, handle))
            collect(summary)
        return RemoteParts(self.cluster, sources, self.runtime)

    def stack(
        self, run: Callable[[Part], Csr], shape: tuple[int, int], n_entries: int, stage: str
    ) -> RemoteMatrix:
        calls = ((_run_on_part, *arguments) for arguments in self._list_calls(run))
        return RemoteMatrix.build(self.cluster, calls, len(self), self.runtime, stage)

    def _list_calls(self, run: Callable[[Part], Any]) -> Iterator[tuple[Any, ...]]:
        shared = self.cluster.broadcast(run)  # It may hold a large table.
        return ((shared, load, handle) for load, handle in self.sources)


def split_remote_posts(posts: Posts, runtime: Runtime) -> RemoteParts[Posts]:
    """Return a part for each run of posts in one block. Their other columns are sent along with each job."""
    fields = [name for name in TEXT_FIELDS if posts.has(name)]
    texts, others = posts.columns[fields[0]], posts.without(*fields)
    sources: list[tuple[Callable[[Any], Posts], Any]] = [
        (partial(_add_texts, others.take(rows), fields, places.astype(np.int32)), block)
        for rows, block, places in texts.locate()
    ]
    return RemoteParts(texts.cluster, sources, runtime)


def _run_on_part(run: Callable[[Part], Result], load: Callable[[Any], Part], source: Any) -> Result:
    return run(load(source))


def _as_it_is(part: Any) -> Any:
    return part


def _add_texts(posts: Posts, fields: list[str], rows: Array, block: TextBlock) -> Posts:
    return replace(posts, columns={**posts.columns, **{name: _unpack(name, rows, block) for name in fields}})


def _unpack(field: str, rows: Array, block: TextBlock) -> list[str]:
    return list(map(Strings(*block[field]).__getitem__, rows.tolist()))
