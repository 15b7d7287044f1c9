"""Train a label tree on threads and on two Dask workers, and estimate the time on a large cluster.

The estimate scales up each stage of the run on two workers. A stage then takes the longest of three times:
the client's processor time, which is serial; the workers', shared among all cores; and the processor time of
its longest job of the tree, with the time for that job's rows to reach it at 10 Gbit/s. It leaves out the
scheduler, and keeps the tree's depth and the processor's cache hits, which flatters it.
"""

import hashlib
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, say, table
from benchmarks.synthetic import World
from benchmarks.workers.measuring import Figures
from benchmarks.workers.stages import add_up

if TYPE_CHECKING:
    from benchmarks.job_records import JobRecord

_POSTS, _MACHINES, _CORES = 100_000_000, 32, 16
_NETWORK = 1.25e9
"""Bytes a second: 10 Gbit/s."""
_ENTRY_BYTES = 8
_WARM_UP_POSTS = 5000


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--posts", type=int, default=1_000_000, help="(default: 1000000)")
    command.add_argument("--tags", type=int, help="(default: as many as posts)")
    command.add_argument(
        "--no-kill", action="store_true", help="leave out the run in which a worker is killed"
    )


def run(options: Namespace) -> Iterator[str]:
    from benchmarks.dask_cluster import LoopbackCluster
    from benchmarks.job_records import record_jobs

    world = World.extreme(options.posts, options.tags)
    with tempfile.TemporaryDirectory() as scratch, LoopbackCluster(workers=2) as cluster:
        posts, model = Path(scratch, "train.jsonl"), Path(scratch, "model")
        remote = {"cluster": cluster.address, "workers": [worker.pid for worker in cluster.workers]}

        def train(way: str, **how: Any) -> Figures:
            say(f"Training on {way}")
            model.unlink(missing_ok=True)  # Saving would map the earlier model, for its feedback.
            figures = measure(
                "stages.train", options.threads, files=[posts], method="label-tree", model=model, **how
            )
            with model.open("rb") as file:
                return figures | {"on": way, "bits": hashlib.file_digest(file, "sha1").digest()}

        World.extreme(_WARM_UP_POSTS).write(posts, _WARM_UP_POSTS)
        train("a sample, so that the kernels are compiled and loaded", **remote)
        world.write(posts, options.posts)
        runs = [train(f"{options.threads} threads")]
        with record_jobs(cluster.address) as jobs:
            runs.append(train("2 workers", **remote))
        if not options.no_kill:
            runs.append(train("2 workers, one killed", kill=True, **remote))
    yield f"Synthetic: {options.posts:,} posts with {world.tags:,} tags, from raw text in one file."
    yield table([_describe(figures, runs[0]) for figures in runs])
    held = max(job.held for job in jobs)
    features = max(job.size for job in _list_jobs(jobs, runs[1]["stages"], "Training classifiers"))
    yield (
        f"The most that a job works on at once is {megabytes(_ENTRY_BYTES * held)}, or {held / features:.0%} "
        f"of the features' {megabytes(_ENTRY_BYTES * features)}."
    )
    yield from _estimate(runs[1]["stages"], jobs, _POSTS / options.posts)


def _describe(figures: Figures, local: Figures) -> dict[str, str]:
    return {
        "on": figures["on"],
        "train": duration(figures["clock"]),
        "client's processor": duration(figures["processor"]),
        "client's peak memory": megabytes(figures["peak"]),
        "of a local run's": f"{figures['peak'] / local['peak']:.0%}",
        "same bits": "yes" if figures["bits"] == local["bits"] else "NO",
    }


def _estimate(stages: list[Figures], jobs: list["JobRecord"], factor: float) -> Iterator[str]:
    rows, total = [], 0.0
    for name, spent in add_up(stages).items():
        own = _list_jobs(jobs, stages, name)
        longest = max((job.seconds + _ENTRY_BYTES * job.received / _NETWORK for job in own), default=0.0)
        held = max((job.held for job in own), default=0)
        needed = factor * max(spent["processor"], spent["workers"] / (_MACHINES * _CORES), longest)
        total += needed
        rows.append(
            {
                "stage": name,
                "client": duration(spent["processor"]),
                "client's peak so far": megabytes(spent["peak"]),
                "workers": duration(spent["workers"]),
                "longest job": duration(longest) if longest else "",
                "most held by a job": megabytes(_ENTRY_BYTES * held) if held else "",
                "estimate": f"{needed / 60:,.1f} min",
            }
        )
    yield table(rows)
    yield (
        f"An estimate: {_POSTS:,} posts on {_MACHINES} machines of {_CORES} such cores take "
        f"{total / 60:,.0f} min, if every stage grows {factor:,.0f} times."
    )


def _list_jobs(jobs: list["JobRecord"], stages: list[Figures], name: str) -> list["JobRecord"]:
    """Return the jobs that began in a stage of this name."""
    own = [stage for stage in stages if stage["name"] == name]
    return [job for stage in own for job in jobs if 0 <= job.start - stage["start"] < stage["clock"]]
