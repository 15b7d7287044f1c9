"""How a piece of work is run: threads, seed, progress and device. None of it is a setting of a model."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np

from tagwright.errors import SettingsError

Job = TypeVar("Job")
Result = TypeVar("Result")


class Progress(Protocol):
    def __call__(self, stage: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
        """Show a stage of `total` steps (`None`: unknown) while the context lasts; it yields `advance`."""


@contextmanager
def no_progress(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
    yield lambda steps: None


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Runtime:
    threads: int = field(default_factory=available_threads)
    seed: int = 0
    progress: Progress = no_progress
    device: str = "cpu"
    """Where PyTorch trains networks and runs an encoder."""
    caching: bool = True
    """Whether an encoder's vectors go to the cache on disk."""
    strict: bool = False
    """Whether a medium that cannot be read is an error. Otherwise its post goes on without it."""
    media_read: set[str | bytes] | None = None
    """Where given, it gathers the media from which a view took something."""
    cluster: str = ""
    """The address of a Dask scheduler, whose workers take the jobs that are portable."""

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise SettingsError(
                f"threads must be 1 or more, not {self.threads}; leave it out to use all cores"
            )
        if self.seed < 0:
            raise SettingsError(f"seed must be 0 or more, not {self.seed}")

    def map(
        self, run: Callable[[Job], Result], jobs: Sequence[Job], stage: str | None = None
    ) -> list[Result]:
        """Run pure jobs, started in the order given, and return their results in that order."""
        if len(jobs) == 1 and not stage:
            return [run(jobs[0])]
        with self._showing(stage, len(jobs)) as advance:
            if self.threads == 1 or len(jobs) <= 1:
                results = []
                for job in jobs:
                    results.append(run(job))
                    advance(1)
                return results
            pool = ThreadPoolExecutor(self.threads)
            try:
                futures = [pool.submit(run, job) for job in jobs]
                for future in as_completed(futures):
                    future.result()
                    advance(1)
                return [future.result() for future in futures]
            finally:
                # After Ctrl-C or a failure, only the jobs under way are waited for.
                pool.shutdown(cancel_futures=True)

    def stream(self, run: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """As `map`, but only a few jobs and results exist at once."""
        if self.threads == 1:
            yield from map(run, jobs)
            return
        pool, flying = ThreadPoolExecutor(self.threads), deque[Future[Result]]()
        try:
            for job in jobs:
                flying.append(pool.submit(run, job))
                if len(flying) > 2 * self.threads:
                    yield flying.popleft().result()
            while flying:
                yield flying.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def advancing(self, results: Iterable[Result], stage: str | None, total: int) -> Iterator[Result]:
        with self._showing(stage, total) as advance:
            for result in results:
                yield result
                advance(1)

    def chunks(self, count: int, largest: int, smallest: int = 64) -> list[range]:
        """Cut `range(count)` into even runs, as many for each thread. No result may depend on the cuts."""
        rounds = -(-count // (largest * self.threads))
        pieces = max(1, min(rounds * self.threads, count // min(smallest, largest)))
        return [range(*cut) for cut in pairwise(count * piece // pieces for piece in range(pieces + 1))]

    def random(self, *job: int) -> np.random.Generator:
        """A generator for the job with this number, the same on whichever thread it runs."""
        return np.random.default_rng([self.seed, *job])

    def branch(self, number: int) -> "Runtime":
        """With a seed of its own, for one of several parts that would otherwise draw the same numbers."""
        return replace(self, seed=int(self.random(number).integers(2**62)))

    def quiet(self) -> "Runtime":
        return replace(self, progress=no_progress)

    def _showing(self, stage: str | None, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return (self.progress if stage else no_progress)(stage or "", total)
