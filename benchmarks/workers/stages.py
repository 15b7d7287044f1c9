"""tagwright's training, stage by stage."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

import tagwright
from benchmarks.workers.measuring import Figures, peak_memory
from tagwright.memory import stop_keeping_freed_arrays

BETWEEN_STAGES = "The rest: hashes, vocabulary, phrases, saving"

_KILLED_AFTER = 50


def train(
    files: list[str],
    method: str,
    model: str,
    workers: Sequence[int] = (),
    kill: bool = False,
    **options: object,
) -> Figures:
    """Train and save. `workers` are a cluster's process ids; with `kill`, the first one dies near the end."""
    stages: list[Figures] = []
    processes = list(map(psutil.Process, workers))
    if workers:
        stop_keeping_freed_arrays()  # As `tagwright train --cluster` does.

    def read_clocks() -> Figures:
        clocks = {"clock": time.time(), "processor": time.process_time(), "workers": 0.0}
        with suppress(psutil.Error):
            clocks["workers"] = sum(sum(process.cpu_times()[:2]) for process in processes)
        return clocks

    def end(stage: str) -> None:
        now = read_clocks()
        spent = {clock: now[clock] - last[clock] for clock in now}
        stages.append({"name": stage, "start": last["clock"], "peak": peak_memory(), **spent})
        last.update(now)

    @contextmanager
    def progress(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
        steps = []

        def advance(n_steps: int) -> None:
            steps.append(n_steps)
            if kill and stage == "Training classifiers" and len(steps) == _KILLED_AFTER:
                processes[0].kill()

        end(BETWEEN_STAGES)
        yield advance
        end(stage)

    run = tagwright.train  # This imports the library, which is not to be timed.
    last = read_clocks()
    run(files, method, progress=progress, **options).save(model, overwrite=True)  # type: ignore[arg-type]
    end(BETWEEN_STAGES)
    totals = {clock: sum(stage[clock] for stage in stages) for clock in last}
    return totals | {"peak": peak_memory(), "stages": stages}


def add_up(stages: list[Figures]) -> dict[str, Figures]:
    """Add up the stages of each name, in order, with the time between stages last."""
    totals: dict[str, Figures] = {}
    for stage in sorted(stages, key=lambda stage: stage["name"] == BETWEEN_STAGES):
        total = totals.setdefault(stage["name"], dict.fromkeys(("clock", "processor", "workers"), 0.0))
        total |= {clock: total[clock] + stage[clock] for clock in ("clock", "processor", "workers")}
        total["peak"] = stage["peak"]
    return totals
