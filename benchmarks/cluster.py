"""Train a label tree on two Dask workers, and estimate the time on a large cluster.

Each job is first run alone, in the form in which a worker gets it. The estimate scales every job up but keeps
the tree's depth, which flatters it. A stage takes the longest of three times: sending its jobs at 10 Gbit/s,
its longest job, and its work shared among all cores.
"""

import pickle
import tempfile
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import tagwright
from benchmarks.report import duration, megabytes, say, table
from benchmarks.synthetic import World
from benchmarks.workers.measuring import timed
from tagwright.methods.sources import tree_clustering, tree_training

_POSTS, _MACHINES, _CORES = 100_000_000, 32, 16
_NETWORK = 1.25e9
"""Bytes a second: 10 Gbit/s, from the one machine that sends every job."""
_KILLED_AFTER = 50


class Job(NamedTuple):
    packing: float
    running: float
    size: int


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--posts", type=int, default=200_000, help="and as many tags (default: 200000)")


def run(options: Namespace) -> Iterator[str]:
    from benchmarks.dask_cluster import LoopbackCluster

    with tempfile.TemporaryDirectory() as scratch, LoopbackCluster(workers=2) as cluster:
        posts = World.extreme(options.posts).write(Path(scratch, "train.jsonl.gz"), options.posts)

        def train(**how: Any) -> bytes:
            tagwright.train(posts, "label-tree", **how).save(Path(scratch, "model"))
            return Path(scratch, "model").read_bytes()

        say("Measuring each job")
        with _time_each_job() as stages:
            model, seconds = timed(train, threads=1)
        ways: dict[str, dict[str, Any]] = {
            f"{options.threads} threads": {},
            "2 workers": {"cluster": cluster.address},
            "2 workers, one killed": {"cluster": cluster.address, "progress": _killing(cluster.workers[0])},
        }
        rows = []
        for way, how in ways.items():
            say(f"Training on {way}")
            own, spent = timed(train, threads=options.threads, **how)
            rows.append({"on": way, "train": duration(spent), "same bits": "yes" if own == model else "NO"})
    yield f"Synthetic: {options.posts:,} posts and as many tags, from raw text."
    yield table(rows)
    yield from _estimate(stages, seconds, _POSTS / options.posts)


def _killing(worker: Any) -> Any:
    @contextmanager
    def progress(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
        done = []

        def advance(steps: int) -> None:
            done.append(steps)
            if stage == "Training classifiers" and len(done) == _KILLED_AFTER:
                worker.kill()

        yield advance

    return progress


@contextmanager
def _time_each_job() -> Iterator[dict[str, list[Job]]]:
    """Each job is run here, in the form in which a worker would get it."""
    stages = defaultdict(list)

    def run_each(jobs: Sequence[Any], checkpoint: Any, runtime: Any, stage: str) -> list[Any]:
        results = []
        for job in jobs:
            sent, packing = timed(lambda job: pickle.dumps(job.compact(), 5), job)
            result, running = timed(pickle.loads(sent))
            results.append(result)
            stages[stage].append(Job(packing, running, len(sent)))
        return results

    with (
        patch.object(tree_clustering, "run_resumable", run_each),
        patch.object(tree_training, "run_resumable", run_each),
    ):
        yield stages


def _estimate(stages: dict[str, list[Job]], seconds: float, factor: float) -> Iterator[str]:
    alone = seconds - sum(job.packing + job.running for jobs in stages.values() for job in jobs)
    blank = dict.fromkeys(("jobs", "longest", "sent", "largest"), "")
    rows = [
        {
            "stage": "Reading and features, on one thread",
            "work": duration(alone),
            **blank,
            "estimate": _minutes(factor * alone),
        }
    ]
    total = alone
    for stage, jobs in stages.items():
        packing, running, sizes = zip(*jobs, strict=True)
        sending = sum(packing) + sum(sizes) / _NETWORK
        first = packing[0] + sizes[0] / _NETWORK + max(running)
        needed = max(sending, first, sum(running) / (_MACHINES * _CORES))
        total += needed
        rows.append(
            {
                "stage": stage,
                "work": duration(sum(running)),
                "jobs": f"{len(jobs):,}",
                "longest": duration(max(running)),
                "sent": megabytes(sum(sizes)),
                "largest": megabytes(max(sizes)),
                "estimate": _minutes(factor * needed),
            }
        )
    yield table(rows)
    yield (
        f"An estimate: {_POSTS:,} posts on {_MACHINES} machines of {_CORES} such cores take "
        f"{_minutes(factor * total)}, if every job grows {factor:,.0f} times and the tree keeps its depth."
    )


def _minutes(seconds: float) -> str:
    return f"{seconds / 60:,.0f} min"
