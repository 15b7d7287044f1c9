"""A sparse matrix whose rows stay on a cluster's workers, and how jobs get the rows that they read.

Rows go from worker to worker. This process only says which ones are wanted. Up to a shard of them are
gathered before a job starts, and a job that reads more fetches them itself, a shard at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Offsets, to_offsets
from tagwright.core.cache import make_key
from tagwright.core.runtime import Runtime
from tagwright.kernels.shards import count_entries, count_group_entries, cut_runs, shard_size
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster

_MAX_PARTS = 64
"""To gather some rows takes a task for each part, and a scheduler can run about a thousand tasks a second."""
_MIN_ENTRIES_PER_GATHER = 1 << 23
_GATHERS_PER_MATRIX = 32


@dataclass(frozen=True, eq=False)
class RemoteMatrix:
    """Stands in for a `Csr` wherever only its shape is needed, or its rows are handed to a `RemoteJob`.

    Attributes:
        cluster: The open connection.
        parts: The handle of each `Csr` of consecutive rows.
        starts: (parts + 1,). The first row of each part.
        indptr: (height + 1,), as in `Csr`.
        width: The number of columns.
        digest: A hash of the entries.
    """

    cluster: "Cluster"
    parts: list[Any]
    starts: Offsets
    indptr: Offsets
    width: int
    digest: str

    @classmethod
    def build(
        cls,
        cluster: "Cluster",
        calls: Iterable[tuple[Any, ...]],
        n_calls: int,
        runtime: Runtime,
        stage: str | None,
    ) -> Self:
        """Stack the matrices that calls return on the workers. A call is a function and its arguments."""
        made = list(runtime.track(cluster.keep(_make_part, calls), stage, n_calls))
        lengths, widths, digests = zip(*(summary for _, summary in made), strict=True)
        step, starts = -(-n_calls // _MAX_PARTS), to_offsets(list(map(len, lengths)))
        parts = [
            cluster.submit(_stack, *(part for part, _ in made[at : at + step]))
            for at in range(0, n_calls, step)
        ]
        starts, indptr = np.append(starts[:-1:step], starts[-1]), to_offsets(np.concatenate(lengths))
        return cls(cluster, parts, starts, indptr, widths[0], make_key(*digests))

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    def __iter__(self) -> Iterator[Any]:
        """Yield what identifies the matrix in a checkpoint, as a `Csr` does."""
        return iter((self.digest,))

    def lengths(self) -> Offsets:
        return np.diff(self.indptr)

    def column_counts(self) -> Offsets:
        counts = np.zeros(self.width, np.int64)
        for columns, own in self.cluster.imap(_count_columns, zip(self.parts)):
            counts[columns] += own
        return counts

    def take(self, rows: Any) -> "RemoteRows":
        return RemoteRows(self, np.asarray(rows))

    def fetch(self) -> Csr:
        """Bring the whole matrix to this machine."""
        parts = self.cluster.imap(_stack, zip(self.parts))
        return Csr.stack_stream(parts, self.height, int(self.indptr[-1]), self.width)

    def combine(
        self, merge: Callable[[Csr, Csr], Csr], groups: Csr, runtime: Runtime, stage: str | None
    ) -> "RemoteMatrix":
        """Return `merge(self, groups)`, which makes a row of each of the (groups, rows) groups of rows."""

        def plan(some: range) -> tuple[Any, ...]:
            members = groups.slice(some)
            rows, places = np.unique(members.indices, return_inverse=True)
            members = members._replace(indices=places.astype(np.uint32), width=len(rows))
            return partial(_merge_groups, members), shared, self.gather(rows)

        shared = self.cluster.broadcast(merge)  # It may hold a weight for each column.
        jobs = cut_runs(count_group_entries(self, groups), self.entries_per_gather)
        return self.build(self.cluster, map(plan, jobs), len(jobs), runtime, stage)

    @property
    def entries_per_gather(self) -> int:
        return min(
            max(int(self.indptr[-1]) // _GATHERS_PER_MATRIX, _MIN_ENTRIES_PER_GATHER), shard_size(self)
        )

    def gather(self, rows: Array) -> Any:
        """Have one worker collect these rising, distinct rows, and return the handle of its `Csr`."""
        return self.cluster.submit(_stack, *_take_from_parts(self.cluster, self.parts, self.starts, rows))


class RemoteRows(NamedTuple):
    """Some rows of a `RemoteMatrix`, in any order."""

    matrix: RemoteMatrix
    rows: Array


@dataclass(frozen=True, eq=False)
class _FetchedRows:
    """Stands in for a `Csr` in a job on a worker, and fetches only the rows that are taken.

    `numbers` has the number of each row in the `RemoteMatrix`, whose `parts` and `starts` these are.
    """

    parts: list[Any]
    starts: Offsets
    numbers: Array
    indptr: Offsets
    width: int
    cluster: Any = None

    @property
    def height(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array) -> Csr:
        wanted, places = np.unique(self.numbers[rows], return_inverse=True)
        pieces = _take_from_parts(self.cluster, self.parts, self.starts, wanted)
        return Csr.stack(self.cluster.fetch(pieces)).take(places)


def supply_rows(jobs: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Yield, for each job in turn, the function and the arguments that run it on a worker.

    A job is a dataclass. If one of its fields holds a `RemoteMatrix` or `RemoteRows`, the worker puts the
    `Csr` there, or a stand-in if that would exceed a shard. Consecutive jobs share one gathering of their
    rows, since each takes many tasks.
    """
    gathered, handle = None, None
    for bundle in _bundle_jobs(jobs):
        job, field, wanted, n_entries = bundle[0]
        if wanted is None:
            yield (job,)
            continue
        matrix = wanted.matrix
        if n_entries > shard_size(matrix):
            indptr = to_offsets(matrix.lengths()[wanted.rows])
            fetched = _FetchedRows(matrix.parts, matrix.starts, wanted.rows, indptr, matrix.width)
            yield (partial(_run_with_fetched_rows, job, field, fetched),)
            continue
        is_wanted = np.zeros(matrix.height, np.bool_)
        for _, _, wanted, _ in bundle:
            is_wanted[wanted.rows] = True
        rows = np.flatnonzero(is_wanted)
        if gathered is None or not np.array_equal(rows, gathered):  # All the jobs of a root read the same.
            gathered, handle = rows, matrix.gather(rows)
        for job, field, wanted, _ in bundle:
            places = (
                None if np.array_equal(wanted.rows, rows) else rows.searchsorted(wanted.rows).astype(np.int32)
            )
            yield partial(_run_with_rows, job, field, places), handle


class _Request(NamedTuple):
    """A job, and the rows that are to go in its empty `field`."""

    job: Any
    field: str
    wanted: Any
    n_entries: int


def _bundle_jobs(jobs: Iterable[Any]) -> Iterator[list[_Request]]:
    bundle, n_bundled = list[_Request](), 0
    for job in jobs:
        remote = [item for item in vars(job).items() if isinstance(item[1], RemoteMatrix | RemoteRows)]
        if not remote:
            yield [_Request(job, "", None, 0)]
            continue
        [(field, wanted)] = remote
        if isinstance(wanted, RemoteMatrix):
            wanted = wanted.take(np.arange(wanted.height))
        n_entries = count_entries(wanted.matrix, wanted.rows)
        if bundle and n_bundled + n_entries > wanted.matrix.entries_per_gather:
            yield bundle
            bundle, n_bundled = [], 0
        bundle.append(_Request(replace(job, **{field: None}), field, wanted, n_entries))
        n_bundled += n_entries
    if bundle:
        yield bundle


def _take_from_parts(cluster: "Cluster", parts: list[Any], starts: Offsets, rows: Array) -> list[Any]:
    """Return handles for the pieces of which these rising, distinct rows consist."""
    taken = []
    for part, (start, stop) in zip(parts, pairwise(starts.tolist()), strict=True):
        own = rows[rows.searchsorted(start) : rows.searchsorted(stop)] - start
        if len(own) or not len(rows):
            taken.append(cluster.submit(partial(Csr.take, rows=own.astype(np.int32)), part))
    return taken


def _make_part(make: Callable[..., Csr], *arguments: Any) -> tuple[Csr, tuple[Array, int, str]]:
    part = make(*arguments)
    return part, (part.lengths().astype(np.int32), part.width, make_key(*part))


def _count_columns(part: Csr) -> tuple[Array, Array]:
    counts = part.column_counts()
    return (columns := np.flatnonzero(counts).astype(np.int32)), counts[columns].astype(np.int32)


def _stack(*parts: Csr) -> Csr:
    return Csr.stack(parts)


def _merge_groups(groups: Csr, merge: Callable[[Csr, Csr], Csr], rows: Csr) -> Csr:
    return merge(rows, groups)


def _run_with_rows(job: Any, field: str, places: Array | None, gathered: Csr) -> Any:
    return replace(job, **{field: gathered if places is None else gathered.take(places)})()


def _run_with_fetched_rows(job: Any, field: str, rows: _FetchedRows) -> Any:
    from tagwright.core.cluster import connect_from_job

    with connect_from_job() as cluster:
        return replace(job, **{field: replace(rows, cluster=cluster)})()
