"""Measure the service's latency, throughput and memory, and whether `kill -9` loses feedback.

With --annif, Annif 1.4.3 is installed under --peers and gets the same clients. It serves an ensemble of
Omikuji's Bonsai and MLLM, for an English set. Its training takes minutes, and is kept for later runs.
"""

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
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPException
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, Self

from benchmarks import ROOT, BenchmarkError
from benchmarks.annif import Annif, AnnifServer
from benchmarks.corpus import Corpus, Post, read_posts
from benchmarks.processes import execute
from benchmarks.report import duration, megabytes, say, table
from benchmarks.serving import Client, Server, wait_until

TAGWRIGHT = [sys.executable, "-m", "tagwright"]
CLIENTS = 4
SWAPS = 3
_WARM_UP_POSTS = 20
_N_TURNS = 7


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--only", choices=["speed", "kills"], help="run one part (default: both)")
    command.add_argument("--set", default="se-cooking", help="the data set (default: se-cooking)")
    command.add_argument("--model", type=Path, help="a model of that set, to spare the training")
    command.add_argument("--seconds", type=float, default=15, help="of each load (default: 15)")
    command.add_argument("--annif", action="store_true", help="put Annif under the same loads")
    command.add_argument("--kills", type=int, default=20, help="during feedback (default: 20)")


def run(options: Namespace) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "kills":
            corpus = Corpus(options.data / options.set)
            posts = read_posts(corpus.file("test"))
            model = _model(Path(scratch, "served.model"), options, corpus.file("train"))
            yield f"{options.set}: its test posts to /suggest, on kept-alive connections."
            workers = max(2, options.threads)
            (speeds,) = measure_speed([(Server, model)], posts, options.seconds, workers)
            rows = [_row("tagwright", speed) for speed in speeds]
            if options.annif:
                annif = Annif(options.peers, corpus, options.threads)
                rows += [
                    _row("Annif", speed) for speed in measure_annif(annif, posts, options.seconds, workers)
                ]
            yield table(rows)
            alone, extra = megabytes(speeds[0].worker_bytes), megabytes(speeds[-1].worker_bytes)
            yield f"One worker holds {alone}. Each extra one adds {extra} of its own."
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
                    status = client.suggest(next(posts))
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


class Speed(NamedTuple):
    """What one load gave. Times are in seconds."""

    workers: int
    clients: int
    swaps: int
    median: float
    p99: float
    rate: float
    failures: int
    worker_bytes: int
    """All the memory of a lone worker, or else the most that one of several has to itself."""


def measure_speed(
    servers: Sequence[tuple[Callable[..., Server], Path]],
    posts: Sequence[Post],
    seconds: float,
    workers: int = 2,
) -> list[list[Speed]]:
    """Start each server with its model, and put each of four loads on it for `seconds`.

    One worker gets one client and then four. Several workers get four, and again while the model is swapped.
    A shared host's speed drifts, so the servers take turns under each steady load, and the medians count.
    """
    by_load = []
    for n_workers, loads in ((1, (1, CLIENTS)), (workers, (CLIENTS,))):
        with ExitStack() as stack:
            copies = [
                Path(shutil.copy(model, stack.enter_context(tempfile.TemporaryDirectory())))
                for _, model in servers
            ]
            running = [
                stack.enter_context(start(copy, "--workers", n_workers))
                for (start, _), copy in zip(servers, copies, strict=True)
            ]
            for clients in loads:
                measure = partial(_measure, posts=posts, workers=n_workers, clients=clients)
                turns = [
                    [measure(server, seconds=seconds / _N_TURNS) for server in running]
                    for _ in range(_N_TURNS)
                ]
                by_load.append(list(map(_combine_turns, zip(*turns, strict=True))))
            if n_workers > 1:
                by_load.append(
                    [
                        measure(server, seconds=seconds, swaps=[partial(_swap, copy)] * SWAPS)
                        for server, copy in zip(running, copies, strict=True)
                    ]
                )
    return list(map(list, zip(*by_load, strict=True)))


def _swap(model: Path, server: Server) -> None:
    shutil.copyfile(model, model.with_name("new")).replace(model)
    wait_until(lambda: server.ask("/health")[1]["models"][0]["current"])


def _combine_turns(turns: Sequence[Speed]) -> Speed:
    medians = Speed(*map(statistics.median_low, zip(*turns, strict=True)))
    return medians._replace(failures=sum(turn.failures for turn in turns))


def measure_annif(annif: Annif, posts: Sequence[Post], seconds: float, workers: int = 2) -> list[Speed]:
    """Measure one worker with one client, and several workers with four."""
    speeds = []
    for n_workers, clients in ((1, 1), (workers, CLIENTS)):
        with AnnifServer(annif, n_workers) as server:
            speeds.append(_measure(server, posts, seconds, n_workers, clients))
    return speeds


def _measure(
    server: Server,
    posts: Sequence[Post],
    seconds: float,
    workers: int,
    clients: int,
    swaps: Sequence[Callable[[Server], None]] = (),
) -> Speed:
    say(f"Workers: {workers}, clients: {clients}, swaps: {len(swaps)}")
    pids = server.workers(workers) if workers > 1 else [server.process.pid]
    for pid in pids:
        with server.only(pid), closing(server.client()) as client:
            for post in posts[-_WARM_UP_POSTS:]:
                client.suggest(post)
    with Load(server, posts, clients) as load:
        for swap in swaps:
            time.sleep(seconds / (len(swaps) + 1))
            swap(server)
        time.sleep(seconds / (len(swaps) + 1))
    median, p99 = statistics.median(load.seconds), statistics.quantiles(load.seconds, n=100)[-1]
    memory = max(_memory(pid, "Private_Clean|Private_Dirty" if workers > 1 else "Rss") for pid in pids)
    return Speed(workers, clients, len(swaps), median, p99, load.rate, load.failures, memory)


def _row(server: str, speed: Speed) -> dict[str, str]:
    return {
        "server": server,
        "workers": str(speed.workers),
        "clients": str(speed.clients),
        "swaps": str(speed.swaps),
        "median": duration(speed.median),
        "p99": duration(speed.p99),
        "requests a second": f"{speed.rate:,.0f}",
        "failed": str(speed.failures),
    }


def _memory(pid: int, kinds: str) -> int:
    listed = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * sum(map(int, re.findall(rf"^(?:{kinds}):\s+(\d+)", listed, re.MULTILINE)))
