"""Measure `apply` on real servers on loopback, which `make servers` installs.

Gitea holds the issues of exports/github-bitcoin-gui, and WordPress the posts of exports/wxr-cc-labs. In each
draw, a fifth of the tagged ones are left untagged. The part `requests` uses se-cooking instead.
"""

import json
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import BenchmarkError
from benchmarks.corpus import Corpus, read_posts
from benchmarks.report import duration, percent, say, table
from benchmarks.site_servers import GiteaSite, Site, Tags, WordPressSite
from tests.servers.proxy import ALWAYS, DROP

_SITES = {"gitea": GiteaSite, "wordpress": WordPressSite}
_NO_LIMIT = ("--closed", "--limit", 10**6)
_INTERVAL, _N_NEW_POSTS, _N_POSTS = 5, 10, 5000

Rows = Iterator[dict[str, object]]


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=_PARTS, help="repeatable (default: all)")
    command.add_argument("--site", action="append", choices=_SITES, help="repeatable (default: both)")
    command.add_argument(
        "--draws", nargs="+", type=int, default=[0, 1, 2], help="for `accuracy` (default: 0 1 2)"
    )


def run(options: Namespace) -> Iterator[str]:
    for part in options.part or _PARTS:
        rows = []
        for name in options.site or _SITES:
            for draw in options.draws if part == "accuracy" else [0]:
                with TemporaryDirectory() as folder, closing(_start(name, folder, options.threads)) as site:
                    for row in _PARTS[part](site, options.data, draw):
                        rows.append({"site": site.name} | {key: str(value) for key, value in row.items()})
                        say(str(rows[-1]))
        yield table(rows)


def _start(name: str, folder: str, threads: int) -> Site:
    try:
        return _SITES[name](Path(folder), threads)
    except FileNotFoundError as error:
        raise BenchmarkError(str(error)) from None


def _measure_accuracy(site: Site, data: Path, draw: int) -> Rows:
    withheld = site.load_export(data / "exports", draw)
    before, state = site.read_tags(), site.read_state()
    site.run("apply", "--write", *_NO_LIMIT)
    after = site.read_tags()
    added = {number: after[number] for number in withheld if after[number]}
    n_added, n_right = len(_pair(added)), len(_pair(added) & _pair(withheld))
    [(commonest, _)] = Counter(tag for _, tag in _pair(before)).most_common(1)
    site.proxy.reset()
    site.run("apply", "--write", *_NO_LIMIT)
    n_writes = len(site.proxy.writes)
    site.run("undo", check=bool(added))
    yield {
        "draw": draw,
        "tagged again": f"{len(added)} of {len(withheld)}",
        "precision": f"{percent(n_right / max(n_added, 1))} ({n_right} of {n_added})",
        "of the commonest tag": percent(sum(tag == commonest for _, tag in _pair(withheld)) / len(withheld)),
        "tags dropped": len(_pair(before) - _pair(after)),
        "second run's writes": n_writes,
        "undo restores all": site.read_state() == state,
    }


def _measure_watch(site: Site, data: Path, draw: int) -> Rows:
    site.load_export(data / "exports", draw)
    random, delays = Random(draw), {}

    def time_new_post() -> tuple[int, float]:
        [number] = site.add_posts([{"title": f"Crash {random.random()}", "text": "It crashes.", "tags": []}])
        start = time.perf_counter()
        while not site.has_tags(number):
            if time.perf_counter() > start + 900:
                raise BenchmarkError("--watch has not tagged a new post")
            time.sleep(0.1)
        return number, time.perf_counter() - start

    @contextmanager
    def watching() -> Iterator[None]:
        with site.start("apply", "--write", "--threshold", 0, "-k", 1, "--watch", _INTERVAL) as process:
            try:
                for _ in range(2):  # By then it has trained, and has tagged the older posts.
                    time_new_post()
                yield
            finally:
                process.kill()

    def count_put_back() -> str:
        for _ in range(2):
            time_new_post()
        return f"{len(removed & _pair(site.read_tags()))} of {len(removed)}"

    with watching():
        for _ in range(_N_NEW_POSTS):
            time.sleep(random.uniform(0, _INTERVAL))
            delays.update([time_new_post()])
        removed = {(number, tag) for number, tag in _pair(site.read_tags()) if number in delays}
        for number in delays:
            site.remove_tags(number)
        row = {
            "interval": duration(_INTERVAL),
            "median delay": duration(median(delays.values())),
            "longest": duration(max(delays.values())),
            "removed tags put back": count_put_back(),
        }
    site.delete("cache", *["state"] * site.has_history)
    with watching():
        yield row | {"with no cache, and on Gitea no journal": count_put_back()}


def _measure_faults(site: Site, data: Path, draw: int) -> Rows:
    site.load_export(data / "exports", draw)
    before, state, model = _pair(site.read_tags()), site.read_state(), site.folder / "model"
    site.run("train", "--method", "label-tree", "--untagged", "unknown", "-o", model)
    arguments = "--model", model, "--threshold", 0, "-k", 2, *_NO_LIMIT
    changes = map(json.loads, site.run("apply", *arguments).stdout.splitlines())
    planned = {(int(change["id"]), hit["tag"]) for change in changes for hit in change["added"]}
    kill, always = {"status": DROP, "action": site.server.kill}, {"times": ALWAYS}
    for name, settings in {
        "killed while posts are listed": kill | {"path": "page=2"},
        "killed before a write": kill | {"method": "POST", "skip": 20},
        "killed after a write, before its reply": kill | {"method": "POST", "skip": 20, "after": True},
        "429 for one request in 25": always | {"status": 429, "every": 25, "headers": {"Retry-After": "1"}},
        "500 for one request in 10": always | {"status": 500, "every": 10},
        "500 after one write in 5": always | {"status": 500, "method": "POST", "every": 5, "after": True},
    }.items():
        if "listed" in name:
            site.delete("cache")
        site.proxy.reset()
        fault = site.proxy.inject(**settings)
        statuses = [site.run("apply", "--write", *arguments, check=False).returncode]
        site.server.start()
        statuses.append(site.run("apply", "--write", *arguments, check=False).returncode)
        arrived = [write.path for write in site.proxy.writes if write.status == 200 or fault.after]
        site.proxy.reset()
        after = _pair(site.read_tags())
        for _ in statuses:
            site.run("undo", check=False)
        yield {
            "fault": name,
            "times": fault.struck,
            "exit statuses": ", ".join(map(str, statuses)),
            "tags planned": len(planned),
            "lost": len((before | planned) - after),
            "extra": len(after - before - planned),
            "posts written twice": len(arrived) - len(set(arrived)),
            "undo restores all": site.read_state() == state,
        }


def _count_requests(site: Site, data: Path, draw: int) -> Rows:
    """One post in 50 is untagged. Only the commonest tags are kept, but they still fill several pages."""
    posts = Random(draw).sample(read_posts(Corpus(data / "se-cooking").file("train")), _N_POSTS)
    kept = dict(Counter(tag for post in posts for tag in post["tags"]).most_common(150))
    site.add_posts(
        [
            post | {"tags": [tag for tag in post["tags"] if tag in kept and index % 50]}
            for index, post in enumerate(posts)
        ]
    )
    for name in ("first", "second", "third"):
        site.proxy.reset()
        site.run("apply", "--write", *_NO_LIMIT)
        yield {"run": name, "requests": f"{len(site.proxy.requests):,}", "writes": len(site.proxy.writes)}


def _pair(tags: Tags) -> set[tuple[int, str]]:
    return {(number, tag) for number, names in tags.items() for tag in names}


_PARTS: dict[str, Callable[[Site, Path, int], Rows]] = {
    "accuracy": _measure_accuracy,
    "watch": _measure_watch,
    "faults": _measure_faults,
    "requests": _count_requests,
}
