"""Has a cluster's workers record what each job of a tree costs, for the benchmark and the tests."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from distributed import Client

from tagwright.core import remote_matrix
from tagwright.kernels.sparse import Csr


@dataclass
class JobRecord:
    """One job. Sizes are in entries of the matrix that it reads: the features, or the tags' vectors."""

    start: float
    seconds: float = 0
    """Of the processor. The clock also runs while a job waits for its rows."""
    size: int = 0
    """Of the rows that it reads."""
    received: int = 0
    """Of the rows that it was given, with those of the jobs that shared them, or of all that it fetched."""
    held: int = 0
    """Of the most that it received at once."""


@contextmanager
def record_jobs(address: str) -> Iterator[list[JobRecord]]:
    """Yield a list that gets the records of the workers that are still alive when the block ends."""
    records: list[JobRecord] = []
    with Client(address, set_as_default=False) as client:
        client.run(_start)
        try:
            yield records
        finally:
            records += [record for own in client.run(_stop).values() for record in own]


_records: list[JobRecord] = []
_patches, _running = ExitStack(), threading.local()


def _start() -> None:
    for owner, name, wrap in (
        (remote_matrix, "_run_with_rows", _record_job),
        (remote_matrix, "_run_with_fetched_rows", _record_job),
        (remote_matrix, "_merge_groups", _record_job),
        (remote_matrix._FetchedRows, "take", _record_fetch),
    ):
        _patches.enter_context(patch.object(owner, name, wrap(getattr(owner, name))))


def _stop() -> list[JobRecord]:
    _patches.close()
    return [_records.pop() for _ in range(len(_records))]


def _record_job(run: Callable[..., Any]) -> Callable[..., Any]:
    def recorded(*arguments: Any) -> Any:
        rows, before = arguments[-1], time.thread_time()
        _running.job = job = JobRecord(time.time(), size=int(rows.indptr[-1]))
        job.received = job.held = job.size if isinstance(rows, Csr) else 0
        result = run(*arguments)
        job.seconds = time.thread_time() - before
        _records.append(job)
        return result

    return recorded


def _record_fetch(take: Callable[..., Csr]) -> Callable[..., Csr]:
    def recorded(*arguments: Any) -> Csr:
        rows, job = take(*arguments), _running.job
        job.received, job.held = job.received + len(rows.indices), max(job.held, len(rows.indices))
        return rows

    return recorded
