"""Measure how the time and memory of reading posts grow with the size of the file."""

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import Corpus
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, ratio, say, table
from benchmarks.workers.measuring import Figures


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="yso-finna", help="the data set (default: yso-finna)")
    command.add_argument("--copies", type=int, default=10, help="in the larger file (default: 10)")


def run(options: Namespace) -> Iterator[str]:
    content = Corpus(options.data / options.set).file("train").read_bytes()
    measured = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "posts.jsonl.gz")
        for copies in (1, options.copies):
            say(f"Reading {copies} x {options.set}")
            path.write_bytes(content * copies)  # Gzip files that are joined are one gzip file.
            measured.append(measure("reading.read", 1, path=path))
    yield f"{options.set}: train as gzipped JSONL, once and {options.copies} times over, on one thread."
    yield table([_row(figures, measured[0]) for figures in measured])


def _row(figures: Figures, once: Figures) -> dict[str, str]:
    return {
        "posts": f"{figures['posts']:,}",
        "CPU time": duration(figures["time"]),
        "time / once": ratio(figures["time"], once["time"]),
        "posts a second": f"{figures['posts'] / figures['time']:,.0f}",
        "peak memory": megabytes(figures["peak"]),
        "memory / once": ratio(figures["peak"], once["peak"]),
    }
