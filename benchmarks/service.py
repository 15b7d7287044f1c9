"""Measure the service's latency, throughput and memory, and whether `kill -9` loses feedback."""

import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import threading
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import cycle, islice
from pathlib import Path
from typing import Self

from benchmarks import ROOT, BenchmarkError
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.processes import execute
from benchmarks.report import duration, megabytes, say, table
from benchmarks.serving import Client, Server, wait_until

TAGWRIGHT = [sys.executable, "-m", "tagwright"]
CLIENTS = 4
SWAPS = 3


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--only", choices=["speed", "kills"], help="run one part (default: both)")
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--model", type=Path, help="a model of that set, to spare the training")
    command.add_argument("--seconds", type=float, default=15, help="of each load (default: 15)")
    command.add_argument("--kills", type=int, default=20, help="during feedback (default: 20)")


def run(options: Namespace) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "kills":
            corpus = Corpus(options.data / options.set)
            posts = read_posts(corpus.file("test"))
            model = _model(Path(scratch, "served.model"), options, corpus.file("train"))
            yield f"{options.set}: its test posts to /suggest, on kept-alive connections."
            yield from _speed(model, posts, options.seconds, max(2, options.threads))
        if options.only != "speed":
            # Each kill costs a start, so the model is small. The log is written alike for any model.
            posts_file = ROOT / "examples" / "cooking.jsonl"
            model = _model(Path(scratch, "killed.model"), options, posts_file, "--method", "label-tree")
            say(f"Killing the server {options.kills} times")
            rows, lost, repeated = survive_kills(model, options.kills)
            yield f"{options.kills} kills: {rows:,} rows acknowledged, {lost} lost, {repeated} doubled."


def _model(path: Path, options: Namespace, posts: Path, *arguments: str) -> Path:
    if options.model:
        shutil.copyfile(options.model, path)
    else:
        say(f"Training on {posts}")
        execute([*TAGWRIGHT, "train", posts, "-o", path, *arguments], options.threads)
    return path


class Load:
    """Clients that each send post after post on one connection, while the context lasts."""

    def __init__(self, server: Server, posts: Sequence[Post], clients: int) -> None:
        self.seconds: list[float] = []
        self.failures = 0
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._send, args=(server, islice(cycle(posts), 500 * number, None)))
            for number in range(clients)
        ]

    def __enter__(self) -> Self:
        self._start = time.perf_counter()
        for thread in self._threads:
            thread.start()
            time.sleep(0.05)  # Connections that arrive together all go to the worker that wakes first.
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        self.rate = len(self.seconds) / (time.perf_counter() - self._start)

    def _send(self, server: Server, posts: Iterator[Post]) -> None:
        with closing(server.client()) as client:
            while not self._stop.is_set():
                start, status = time.perf_counter(), 0
                with suppress(OSError, HTTPException):
                    status, _ = client.ask("/suggest", next(posts))
                self.seconds.append(time.perf_counter() - start)
                if status != 200:
                    self.failures += 1
                    client.close()


def survive_kills(model: Path, kills: int) -> tuple[int, int, int]:
    """The rows acknowledged, lost and stored twice. The row under way at a kill is sent again."""
    acknowledged, draw = 0, random.Random(0)

    def send(client: Client) -> None:
        nonlocal acknowledged
        row = {"id": str(acknowledged), "text": "flat loaf", "accepted": ["bread"]}
        status, reply = client.ask("/feedback", row, key=row["id"])
        if status != 200:
            raise BenchmarkError(f"the server refused feedback: {reply['detail']}")
        acknowledged += 1

    for _ in range(kills):
        # The last server that is killed leaves its copy of the model behind.
        with Server(model, TMPDIR=model.parent) as server, closing(server.client()) as client:
            send(client)  # Before the clock starts, so that every kill comes while rows are being written.
            killer = threading.Timer(draw.uniform(0.02, 0.3), server.kill)
            killer.start()
            with suppress(OSError, HTTPException):
                while True:
                    send(client)
            killer.join()
    exported = model.with_name("feedback.jsonl")
    execute([*TAGWRIGHT, "feedback", model, "-o", exported])
    stored = Counter(json.loads(line)["id"] for line in exported.read_text().splitlines())
    return (
        acknowledged,
        sum(str(row) not in stored for row in range(acknowledged)),
        stored.total() - len(stored),
    )


def _speed(model: Path, posts: list[Post], seconds: float, workers: int) -> Iterator[str]:
    rows = []
    with Server(model) as server:
        server.ask("/health")
        rows += [_row(server, model, posts, seconds, 1, clients, 0) for clients in (1, CLIENTS)]
        alone = _memory(server.process.pid, "Rss")
    with Server(model, "--workers", workers) as server:
        pids = server.workers(workers)
        rows += [_row(server, model, posts, seconds, workers, CLIENTS, swaps) for swaps in (0, SWAPS)]
        extra = max(_memory(pid, "Private_Clean|Private_Dirty") for pid in pids)
    yield table(rows)
    yield f"One worker holds {megabytes(alone)}. Each extra one adds {megabytes(extra)} of its own."


def _row(
    server: Server, model: Path, posts: list[Post], seconds: float, workers: int, clients: int, swaps: int
) -> dict[str, str]:
    say(f"Workers: {workers}, clients: {clients}, swaps: {swaps}")
    with Load(server, posts, clients) as load:
        for _ in range(swaps):
            time.sleep(seconds / (swaps + 1))
            shutil.copyfile(model, model.with_name("new")).replace(model)
            wait_until(lambda: server.ask("/health")[1]["models"][0]["current"])
        time.sleep(seconds / (swaps + 1))
    return {
        "workers": str(workers),
        "clients": str(clients),
        "swaps": str(swaps),
        "median": duration(statistics.median(load.seconds)),
        "p99": duration(statistics.quantiles(load.seconds, n=100)[-1]),
        "requests a second": f"{load.rate:,.0f}",
        "failed": str(load.failures),
    }


def _memory(pid: int, kinds: str) -> int:
    listed = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * sum(map(int, re.findall(rf"^(?:{kinds}):\s+(\d+)", listed, re.MULTILINE)))
