"""Runs each measurement in a new process, so that none inherits another's memory or imports."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import ROOT, BenchmarkError
from benchmarks.report import say
from benchmarks.workers.measuring import Figures

Command = Sequence[str | Path]


def execute(command: Command, threads: int = 1, variables: Mapping[str, str] = {}) -> None:
    """The output is shown only after a failure."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | limits | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        output = done.stdout.decode(errors="replace")[-3000:]
        raise BenchmarkError(f"{shlex.join(map(str, command))} ended with {done.returncode}:\n{output}")


def measure(
    task: str,
    threads: int,
    python: str | Path = sys.executable,
    variables: Mapping[str, str] = {},
    **arguments: Any,
) -> Figures:
    """Call `module.function` of benchmarks/workers. Paths reach it as strings.

    Compiling spoils time and memory alike, so a run that compiled a kernel counts only as a warm-up.
    """
    module, function = task.split(".")
    given = json.dumps({"threads": threads, **arguments}, default=str)
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "figures.json")
        for _ in range(2):
            execute([python, "-m", "benchmarks.workers", module, function, given, result], threads, variables)
            figures: Figures = json.loads(result.read_text())
            if not figures.pop("compiled", False):
                return figures
            say("That run compiled kernels, so it does not count")
    raise BenchmarkError("the kernels are compiled in every run; set NUMBA_CACHE_DIR to a writable folder")


def wall_time(command: Command, threads: int, runs: int = 7, variables: Mapping[str, str] = {}) -> float:
    """The median from start to exit, after one run that fills the caches."""
    execute(command, threads, variables)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        execute(command, threads, variables)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
