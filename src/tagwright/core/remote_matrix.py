"""A sparse matrix whose rows stay on a cluster's workers, and how jobs get the rows that they read.

Rows go from worker to worker. This process only says which ones are wanted.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Offsets, to_offsets
from tagwright.core.cache import make_key
from tagwright.core.runtime import Runtime, cut_rows
from tagwright.kernels.sparse import Csr

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster

_MAX_PARTS = 64
"""To gather some rows takes a task for each part, and a scheduler can run about a thousand tasks a second."""
_MIN_ROWS_PER_GATHER = 1 << 17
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
        jobs = cut_rows(groups.lengths(), self.rows_per_gather)
        return self.build(self.cluster, map(plan, jobs), len(jobs), runtime, stage)

    @property
    def rows_per_gather(self) -> int:
        return max(self.height // _GATHERS_PER_MATRIX, _MIN_ROWS_PER_GATHER)

    def gather(self, rows: Array) -> Any:
        """Have one worker collect these rising, distinct rows, and return the handle of its `Csr`."""
        taken = []
        for part, (start, stop) in zip(self.parts, pairwise(self.starts.tolist()), strict=True):
            own = rows[rows.searchsorted(start) : rows.searchsorted(stop)] - start
            if len(own) == stop - start:
                taken.append(part)
            elif len(own) or not len(rows):
                taken.append(self.cluster.submit(partial(Csr.take, rows=own.astype(np.int32)), part))
        return self.cluster.submit(_stack, *taken)


class RemoteRows(NamedTuple):
    """Some rows of a `RemoteMatrix`, in any order."""

    matrix: RemoteMatrix
    rows: Array


def supply_rows(jobs: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Yield, for each job in turn, the function and the arguments that run it on a worker.

    A job is a dataclass. If one of its fields holds a `RemoteMatrix` or `RemoteRows`, the worker puts the
    `Csr` there. Consecutive jobs share one gathering of their rows, since each takes many tasks.
    """
    gathered, handle = None, None
    for bundle in _bundle_jobs(jobs):
        if bundle[0].wanted is None:
            yield (bundle[0].job,)
            continue
        matrix = bundle[0].wanted.matrix
        is_wanted = np.zeros(matrix.height, np.bool_)
        for _, _, wanted in bundle:
            is_wanted[wanted.rows] = True
        rows = np.flatnonzero(is_wanted)
        if gathered is None or not np.array_equal(rows, gathered):  # All the jobs of a root read the same.
            gathered, handle = rows, matrix.gather(rows)
        for job, field, wanted in bundle:
            places = (
                None if np.array_equal(wanted.rows, rows) else rows.searchsorted(wanted.rows).astype(np.int32)
            )
            yield partial(_run_with_rows, job, field, places), handle


class _Request(NamedTuple):
    """A job, and the rows that are to go in its empty `field`."""

    job: Any
    field: str
    wanted: Any


def _bundle_jobs(jobs: Iterable[Any]) -> Iterator[list[_Request]]:
    bundle, n_rows = list[_Request](), 0
    for job in jobs:
        remote = [item for item in vars(job).items() if isinstance(item[1], RemoteMatrix | RemoteRows)]
        if not remote:
            yield [_Request(job, "", None)]
            continue
        [(field, wanted)] = remote
        if isinstance(wanted, RemoteMatrix):
            wanted = wanted.take(np.arange(wanted.height))
        bundle.append(_Request(replace(job, **{field: None}), field, wanted))
        if (n_rows := n_rows + len(wanted.rows)) >= wanted.matrix.rows_per_gather:
            yield bundle
            bundle, n_rows = [], 0
    if bundle:
        yield bundle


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
