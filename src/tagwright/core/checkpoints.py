"""Resumable jobs: they run on threads or on a cluster, and their results outlive an interrupted run.

A run is identified by everything that decides its results, so the same command resumes it, on any number of
threads or workers, and other data, settings or seeds start afresh.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Generic, Protocol, Self, TypeVar

from tagwright.arrays import from_arrays, to_arrays
from tagwright.core.cache import DiskCache, make_key
from tagwright.core.job_results import JobResults
from tagwright.core.remote_matrix import supply_rows
from tagwright.core.runtime import Runtime

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)

MIN_RUN_SECONDS = 20.0
"""A shorter run is not worth resuming, and writes nothing."""
_MAX_HELD_BYTES, _MAX_CLIENT_BYTES = 1 << 30, 1 << 22
"""Beyond this, results wait on disk. A cluster's client may well be a small machine."""


class RemoteJob(Protocol[Result_co]):
    """A pure job that can be pickled for another machine. Its result is a named tuple of arrays."""

    def __call__(self) -> Result_co:
        """Do the job."""

    def compact(self) -> Self:
        """Return a job with the same result, bit for bit, that holds only the rows which it reads."""


class Checkpoint:
    """The results of one run's finished jobs, in the disk cache.

    Args:
        inputs: The arrays, settings and seeds that decide the results.
    """

    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self._cache = DiskCache(f"jobs {make_key(version('tagwright'), *inputs)}")
        self._started = time.monotonic()
        self._saved: set[str] = set()
        self._lock = threading.Lock()

    def load(self, job: str, result_type: type[Result]) -> Result | None:
        """Return the result that an earlier run saved for the named job, if there is one."""
        if (arrays := self._cache.get_arrays(job)) is None:
            return None
        if not self._saved:
            logger.warning("Going on from the jobs that an earlier run finished.")
        self._saved.add(job)
        return from_arrays(result_type, arrays)

    def save(self, job: str, result: Any) -> None:
        """Save a result, unless the run is still so short that the job can as well be done again."""
        if time.monotonic() - self._started >= MIN_RUN_SECONDS:
            with self._lock:
                self._cache.set_arrays(job, to_arrays(result))
                self._saved.add(job)

    def delete(self) -> None:
        self._cache.delete(*self._saved)


@contextmanager
def open_checkpoint(*inputs: Any) -> Iterator[Checkpoint]:
    """Yield the checkpoint of the run with these inputs, and delete it if the block succeeds."""
    checkpoint = Checkpoint(inputs)
    yield checkpoint
    checkpoint.delete()


@dataclass(frozen=True)
class CheckpointStage(Generic[Result]):
    """One list of jobs within a run: the name under which their results are saved, and the results' type."""

    checkpoint: Checkpoint
    name: str
    result_type: type[Result]


def run_resumable(
    jobs: Sequence[RemoteJob[Result]], stage: CheckpointStage[Result], runtime: Runtime, title: str
) -> Result:
    """Run the jobs that no earlier run has finished, on the cluster if there is one, or else on threads.

    Args:
        jobs: The same jobs in the same order, for every run with this checkpoint.
        stage: Where their results are saved.
        runtime: Gives the threads or the cluster.
        title: The name on the progress bar.

    Returns:
        One result, whose arrays are those of all the jobs, end to end.
    """
    names = [f"{stage.name}.{job}" for job in range(len(jobs))]
    results = JobResults[Result](stage.result_type, _MAX_CLIENT_BYTES if runtime.cluster else _MAX_HELD_BYTES)
    unfinished = []
    for job, name in enumerate(names):
        if (saved := stage.checkpoint.load(name, stage.result_type)) is None:
            unfinished.append(job)
        else:
            results.add(job, saved)

    def finish(job: int, result: Result) -> None:
        results.add(job, result)
        stage.checkpoint.save(names[job], result)

    if not runtime.cluster:
        runtime.map(lambda job: finish(job, jobs[job]()), unfinished, title)
    elif unfinished:
        from tagwright.core.cluster import connect_cluster

        with connect_cluster(runtime.cluster) as cluster, runtime.progress(title, len(unfinished)) as advance:
            for position, result in cluster.as_completed(
                supply_rows(jobs[job].compact() for job in unfinished)
            ):
                finish(unfinished[position], result)
                advance(1)
    return results.join()
