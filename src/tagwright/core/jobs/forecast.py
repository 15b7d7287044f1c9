"""Telling the user how long a long piece of work will take."""

import logging
import time
from collections.abc import Callable, Sequence

import numpy as np

from tagwright.core.jobs.runtime import Job, Runtime

logger = logging.getLogger(__name__)

_LONG_SECONDS = 20
_JOBS_TIMED = 6
"""For each thread."""


def forecast(work: str, seconds: float, remark: str = "") -> None:
    """`work` reads before "about"."""
    if seconds >= _LONG_SECONDS:
        logger.warning(f"{work} about {_roughly(seconds)}. {remark}".strip())


def run_with_forecast(
    run: Callable[[Job], None], jobs: Sequence[Job], runtime: Runtime, what: str, count: int, resumes: bool
) -> None:
    """Jobs that encode `count` of `what`, in any order. A sample of them goes first, and is timed."""
    timed = _JOBS_TIMED * runtime.threads
    if len(jobs) <= 2 * timed:
        runtime.map(run, jobs)
        return
    shuffled = [jobs[at] for at in np.random.default_rng(0).permutation(len(jobs))]
    started = time.perf_counter()
    runtime.map(run, shuffled[:timed])
    seconds = (time.perf_counter() - started) * len(jobs) / timed
    forecast(f"Encoding {count:,} {what} will take", seconds, "An interrupted run resumes." * resumes)
    runtime.map(run, shuffled[timed:], f"Encoding {what}")


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
