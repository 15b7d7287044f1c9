"""How work is run: on which threads and device, with which seed, and with what reports of progress.

Work is cut into pure jobs, and each job draws its own random numbers. So the same data and seed give the
same bits on any number of threads.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from tagwright.arrays import Offsets
from tagwright.errors import SettingsError

logger = logging.getLogger(__name__)

Job = TypeVar("Job")
Result = TypeVar("Result")

MIN_ETA_SECONDS = 20
_TIMED_JOBS_PER_THREAD = 6


class Progress(Protocol):
    """A progress bar."""

    def __call__(self, stage: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
        """Show a stage for as long as the context lasts.

        Args:
            stage: What is being done, such as "Counting words".
            total: The number of steps, or None if that is not known.

        Returns:
            A context that yields a function to call with the number of steps just finished.
        """


@contextmanager
def no_progress(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show nothing. This is the default `Progress`."""
    yield lambda steps: None


def available_threads() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Runtime:
    """The options of one run, as opposed to a method's settings, which are stored with the model.

    Attributes:
        threads: How many jobs run at once.
        seed: The source of all random numbers.
        progress: Shows the stages of the work.
        device: Where PyTorch trains networks and runs encoders.
        use_cache: Whether the vectors of texts and media are looked up in the disk cache and saved to it.
        fail_on_unreadable: Whether an unreadable media file is an error, instead of being skipped.
        cluster: The address of a Dask scheduler, whose workers run the jobs that can be sent to them.
        max_speech_seconds: How much of the start of a recording is transcribed, or None for all of it.
        background: Work from `in_background`, which counts as one of the threads until it is done.
    """

    threads: int = field(default_factory=available_threads)
    seed: int = 0
    progress: Progress = no_progress
    device: str = "cpu"
    use_cache: bool = True
    fail_on_unreadable: bool = False
    cluster: str = ""
    max_speech_seconds: int | None = None
    background: Future[Any] | None = None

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
        """Run independent jobs on the threads, starting them in order, and return their results in order.

        With a `stage`, a progress bar of that name is shown.
        """
        if len(jobs) == 1 and not stage:
            return [run(jobs[0])]
        if self.threads == 1 or len(jobs) <= 1:
            return list(self.track((run(job) for job in jobs), stage, len(jobs)))
        with self._show_stage(stage, len(jobs)) as advance, self._thread_pool() as pool:
            futures = [pool.submit(run, job) for job in jobs]
            for future in as_completed(futures):
                future.result()  # Raises a job's error without waiting for the others.
                advance(1)
            return [future.result() for future in futures]

    def stream(self, run: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """Work like `map`, but lazily, so that only a few jobs and results are in memory at once."""
        if self.threads == 1:
            yield from map(run, jobs)
            return
        pending: deque[Future[Result]] = deque()
        with self._thread_pool() as pool:
            for job in jobs:
                pending.append(pool.submit(run, job))
                if len(pending) > 2 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    @contextmanager
    def in_background(self, run: Callable[["Runtime"], Result]) -> Iterator[Future[Result]]:
        """Start work on a thread of its own. Once the context ends, it stops at its next step of progress."""
        has_ended = threading.Event()

        def check(steps: int) -> None:
            if has_ended.is_set():
                raise CancelledError

        with ThreadPoolExecutor(1) as pool:
            try:
                alone = replace(self, threads=1, progress=lambda stage, total: nullcontext(check))
                yield pool.submit(run, alone)
            finally:
                has_ended.set()

    def track(self, results: Iterable[Result], stage: str | None, total: int) -> Iterator[Result]:
        """Pass the results through, and advance a progress bar by one step for each."""
        with self._show_stage(stage, total) as advance:
            for result in results:
                yield result
                advance(1)

    def chunks(self, n_rows: int, max_size: int, min_size: int = 64) -> list[range]:
        """Split `range(n_rows)` into even chunks, equally many for each thread if there are enough rows.

        The chunks depend on the number of threads, so no result may depend on them.
        """
        if n_rows <= min(min_size, max_size):
            return [range(n_rows)]
        chunks_per_thread = -(-n_rows // (max_size * self.threads))
        n_chunks = max(1, min(chunks_per_thread * self.threads, n_rows // min(min_size, max_size)))
        return [range(*bounds) for bounds in pairwise(n_rows * i // n_chunks for i in range(n_chunks + 1))]

    def random(self, *job: int) -> np.random.Generator:
        """Return the random generator of the job with these numbers, whichever thread it runs on."""
        return np.random.default_rng([self.seed, *job])

    def spawn(self, number: int) -> "Runtime":
        """Return a runtime with a seed of its own, for one of several parts that must not share draws."""
        return replace(self, seed=int(self.random(number).integers(2**62)))

    def quiet(self) -> "Runtime":
        """Return the same runtime without progress bars."""
        return replace(self, progress=no_progress)

    def _show_stage(self, stage: str | None, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return (self.progress if stage else no_progress)(stage or "", total)

    @contextmanager
    def _thread_pool(self) -> Iterator[ThreadPoolExecutor]:
        pool, has_room = ThreadPoolExecutor(self.threads), threading.Event()
        try:
            if self.background:  # With more threads than cores, it would fall behind, and then run alone.
                self.background.add_done_callback(lambda _: has_room.set())
                pool.submit(has_room.wait)
            yield pool
        finally:  # After Ctrl-C or a failure, wait only for the jobs that have started.
            has_room.set()
            pool.shutdown(cancel_futures=True)


def cut_rows(sizes: Offsets, total_size: int) -> list[range]:
    """Cut rows into one or more runs whose `sizes` have about equal sums, of up to about `total_size`."""
    ends = np.cumsum(sizes + 1)
    total = int(ends[-1]) if len(ends) else 0
    cuts = ends.searchsorted(np.linspace(0, total, -(-total // total_size), endpoint=False))
    return [range(*bounds) for bounds in pairwise([*sorted({0, *cuts.tolist()}), len(sizes)])]


def log_eta(work: str, seconds: float, remark: str = "") -> None:
    """Tell the user about a long wait, as in "`work` about 3 minutes. `remark`"."""
    if seconds < MIN_ETA_SECONDS:
        return
    if seconds < 90:
        duration = f"{round(seconds, -1):.0f} seconds"
    else:
        duration = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
    logger.warning(f"{work} about {duration}. {remark}".strip())


def encode_with_eta(
    run: Callable[[Job], None], jobs: Sequence[Job], runtime: Runtime, noun: str, count: int, resumes: bool
) -> None:
    """Run encoding jobs in any order. Time a random sample of them first, and log how long all will take.

    The message speaks of `count` `noun`, as in "3,000 posts". With `resumes`, it promises that an
    interrupted run resumes.
    """
    n_timed = _TIMED_JOBS_PER_THREAD * runtime.threads
    if len(jobs) <= 2 * n_timed:
        runtime.map(run, jobs)
        return
    shuffled = [jobs[i] for i in np.random.default_rng(0).permutation(len(jobs))]
    started = time.perf_counter()
    runtime.map(run, shuffled[:n_timed])
    seconds = (time.perf_counter() - started) * len(jobs) / n_timed
    log_eta(f"Encoding {count:,} {noun} will take", seconds, "An interrupted run resumes." * resumes)
    runtime.map(run, shuffled[n_timed:], f"Encoding {noun}")


_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_n_blas_users = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Keep NumPy's linear algebra to one thread, because the bits of its sums change with its threads.

    The limit applies to the whole process, so it lasts until the last thread that asked for it is done.
    """
    from threadpoolctl import threadpool_limits

    global _n_blas_users
    with _blas_lock:
        if not _n_blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _n_blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _n_blas_users -= 1
            if not _n_blas_users:
                _blas_limit.close()
