"""The parts of the `sites` benchmark that run on Gitea. Each command is a process of its own."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.corpus import Corpus, read_posts
from benchmarks.report import duration, percent, say, table
from tests.servers.gitea import MISSING, TAGGER, Gitea, Repository, find_gitea
from tests.servers.proxy import ALWAYS, DROP, Proxy

_WRITE_ALL = ("--write", "--closed", "--limit", "1000000")
_INTERVAL, _N_NEW_ISSUES, _N_ISSUES = 2, 20, 5000


class _Rig:
    """A server, and the commands that reach one of its repositories through a proxy."""

    def __init__(self, options: Namespace, folder: Path, server: Gitea, proxy: Proxy) -> None:
        self.options, self.folder, self.server, self.proxy = options, folder, server, proxy
        self.repository: Repository = server.repository

    def load_export(self, draw: int = 0) -> dict[int, set[str]]:
        self.repository = self.server.add_repository(f"gui-{draw}")
        return self.repository.load_export(self.options.data / "exports" / "github-bitcoin-gui", draw)

    def start(self, command: str, *arguments: object, **options) -> subprocess.Popen:
        arguments += ("--json", "--threads", self.options.threads) if command == "apply" else ()
        place = self.proxy.address(self.repository)
        line = [sys.executable, "-m", "tagwright", command, place, *map(str, arguments)]
        return subprocess.Popen(line, env=os.environ | self.server.environment, text=True, **options)

    def run(self, command: str, *arguments: object, check: bool = True) -> subprocess.CompletedProcess:
        with self.start(command, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            output, errors = process.communicate()
        if check and process.returncode:
            raise BenchmarkError(f"{command} has failed: {errors}")
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def delete(self, *variables: str) -> None:
        for variable in variables:
            shutil.rmtree(Path(os.environ[variable], "tagwright"), ignore_errors=True)

    def count_additions(self, numbers: list[int]) -> Counter:
        """Count how often the issues' histories show tagwright adding each label."""
        events = ((number, *event) for number in numbers for event in self.repository.label_events(number))
        return Counter((number, tag) for number, by, tag, is_added in events if by == TAGGER and is_added)


@contextmanager
def _open_rig(options: Namespace, folder: Path) -> Iterator[_Rig]:
    if not find_gitea():
        raise BenchmarkError(MISSING)
    with Gitea(folder / "gitea") as server, Proxy(server.url) as proxy:
        yield _Rig(options, folder, server, proxy)


def accuracy(options: Namespace, folder: Path) -> str:
    rows = []
    with _open_rig(options, folder) as rig:
        for draw in options.draws:
            withheld, before = rig.load_export(draw), rig.repository.all_labels()
            rig.run("apply", *_WRITE_ALL)
            after = rig.repository.all_labels()
            added = {number: after[number] for number in withheld if after[number]}
            n_right = sum(len(tags & withheld[number]) for number, tags in added.items())
            [(commonest, _)] = Counter(tag for tags in before.values() for tag in tags).most_common(1)
            rig.proxy.reset()
            rig.run("apply", *_WRITE_ALL)
            n_requests, n_writes = len(rig.proxy.requests), len(rig.proxy.writes)
            rig.run("undo")
            rows.append(
                {
                    "Gitea, draw": str(draw),
                    "stripped": str(len(withheld)),
                    "tagged again": percent(len(added) / len(withheld)),
                    "precision": percent(n_right / max(sum(map(len, added.values())), 1)),
                    "of the commonest label": percent(
                        sum(commonest in tags for tags in withheld.values()) / len(withheld)
                    ),
                    "labels dropped": str(sum(len(before[number] - after[number]) for number in before)),
                    "second run's requests": str(n_requests),
                    "its writes": str(n_writes),
                    "undo restores all": str(rig.repository.all_labels() == before),
                }
            )
    return table(rows)


def watch(options: Namespace, folder: Path) -> str:
    with _open_rig(options, folder) as rig:
        rig.load_export()
        repository, chance, delays, removed = rig.repository, random.Random(0), [], {}

        def time_new_issue() -> tuple[int, float]:
            number = repository.open_issue(
                f"Crash {chance.random()}", "It crashes with a segmentation fault."
            )
            start = time.perf_counter()
            while not repository.labels(number):
                if time.perf_counter() > start + 600:
                    raise BenchmarkError("--watch has not labelled a new issue")
                time.sleep(0.05)
            return number, time.perf_counter() - start

        @contextmanager
        def watching() -> Iterator[None]:
            arguments = "--write", "--threshold", 0, "-k", 1, "--watch", _INTERVAL
            with rig.start(
                "apply", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as process:
                try:
                    time_new_issue()
                    time_new_issue()  # The first round is over by now.
                    yield
                finally:
                    process.kill()

        def count_put_back() -> str:
            time.sleep(3 * _INTERVAL)
            time_new_issue()
            return f"{sum(tag in repository.labels(n) for n, tag in removed.items())} of {len(removed)}"

        with watching():
            for _ in range(_N_NEW_ISSUES):
                time.sleep(chance.uniform(0, _INTERVAL))
                number, delay = time_new_issue()
                delays.append(delay)
                [removed[number]] = repository.labels(number)
            for number, tag in removed.items():
                repository.remove_label(number, tag)
            row = {
                "Gitea, --watch": duration(_INTERVAL),
                "new issues": str(len(delays)),
                "median delay": duration(sorted(delays)[len(delays) // 2]),
                "longest": duration(max(delays)),
                "removed labels put back": count_put_back(),
            }
        rig.delete("XDG_CACHE_HOME", "XDG_STATE_HOME")
        with watching():
            row["with no cache or journal"] = count_put_back()
    return table([row])


def faults(options: Namespace, folder: Path) -> str:
    with _open_rig(options, folder) as rig:
        rig.load_export()
        repository, server, before = rig.repository, rig.server, rig.repository.all_labels()
        rig.run("train", "--method", "label-tree", "--untagged", "unknown", "-o", folder / "model")
        choice = "--model", folder / "model", "--threshold", 0, "-k", 2
        changes = map(json.loads, rig.run("apply", *choice, *_WRITE_ALL[1:]).stdout.splitlines())
        wanted = {(int(change["id"]), hit["tag"]) for change in changes for hit in change["added"]}
        numbers, rows = sorted({number for number, _ in wanted}), []
        kill = {"status": DROP, "action": server.kill}
        cases = {
            "killed while issues are listed": kill | {"path": "/issues?", "skip": 3},
            "killed while histories are read": kill | {"path": "/timeline", "skip": 200},
            "killed before a write": kill | {"method": "POST", "skip": 30},
            "killed after a write, before its reply": kill | {"method": "POST", "skip": 30, "after": True},
            "429 for one request in 25": {"status": 429, "every": 25, "headers": {"Retry-After": "1"}},
            "500 for one request in 10": {"status": 500, "every": 10},
            "500 after one write in 3": {"status": 500, "method": "POST", "every": 3, "after": True},
            "500 for all, from part-way": {"status": 500, "skip": 750},
        }
        for name, case in cases.items():
            say(name)
            rig.delete("XDG_CACHE_HOME")
            earlier = rig.count_additions(numbers)
            fault = rig.proxy.inject(**case, times=1 if "action" in case else ALWAYS)
            statuses = [rig.run("apply", *choice, *_WRITE_ALL, check=False).returncode]
            server.start()
            rig.proxy.reset()
            statuses.append(rig.run("apply", *choice, *_WRITE_ALL, check=False).returncode)
            after, added = repository.all_labels(), rig.count_additions(numbers) - earlier
            expected = wanted | {(number, tag) for number, tags in before.items() for tag in tags}
            found = {(number, tag) for number, tags in after.items() for tag in tags}
            for _ in range(2):
                rig.run("undo", check=False)
            rows.append(
                {
                    "Gitea, fault": name,
                    "struck": str(fault.struck),
                    "exit statuses": ", ".join(map(str, statuses)),
                    "labels to add": str(len(wanted)),
                    "lost": str(len(expected - found)),
                    "doubled or extra": str(added.total() - len(added) + len(found - expected)),
                    "undo restores all": str(repository.all_labels() == before),
                }
            )
    return table(rows)


def requests(options: Namespace, folder: Path) -> str:
    posts = read_posts(Corpus(options.data / "se-cooking").file("train"))[:_N_ISSUES]
    labels = dict(Counter(tag for post in posts for tag in post["tags"]).most_common(80))
    with _open_rig(options, folder) as rig:
        say(f"opening {len(posts):,} issues")
        for number, post in enumerate(posts):
            tags = [tag for tag in post["tags"] if tag in labels and number % 5]
            rig.repository.open_issue(post["title"], post["text"], tags)
        rows = []
        for name, arguments in (
            ("the first, which writes to 200", ["--write"]),
            ("the next, with the limit lifted", _WRITE_ALL),
            ("straight after that", _WRITE_ALL),
            ("once more", _WRITE_ALL),
        ):
            say(name)
            rig.proxy.reset()
            start = time.perf_counter()
            rig.run("apply", *arguments)
            rows.append(
                {
                    f"Gitea, run on {len(posts):,} issues": name,
                    "requests": f"{len(rig.proxy.requests):,}",
                    "writes": f"{len(rig.proxy.writes):,}",
                    "time": duration(time.perf_counter() - start),
                }
            )
    return table(rows)


PARTS = {f"gitea-{part.__name__}": part for part in (accuracy, watch, faults, requests)}
