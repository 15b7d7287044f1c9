"""The parts of `sites` that run on WordPress. Each server holds wxr-cc-labs, unless a part says otherwise."""

import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import tagwright
from benchmarks.corpus import Corpus, read_posts
from benchmarks.report import duration, percent, table
from tagwright.io.sites.client import SiteError
from tagwright.storage.post_history import to_keys
from tagwright.tools.apply.undo import undo

_NO_LIMIT = 10**6
_INTERVAL = 5


@contextmanager
def _serve(folder: Path) -> Iterator:
    """Yield an empty server, and a proxy in front of it."""
    from tests.servers.proxy import Proxy
    from tests.servers.wordpress import WordPress

    with WordPress(folder) as server, Proxy(server.url) as proxy, patch.dict(os.environ, server.environment):
        yield server, proxy


def _load(options: Namespace, server, draw: int = 0) -> dict[int, set[str]]:
    return server.load_export(options.data / "exports" / "wxr-cc-labs", draw)


def _apply(options: Namespace, address: str, write: bool = True):
    return tagwright.apply(address, write=write, limit=_NO_LIMIT, threads=options.threads)


def _read_rows(server) -> dict[int, dict]:
    """Return all of each post's columns, tags and categories, but for the time that every save sets."""
    unset = {"post_modified": "", "post_modified_gmt": ""}
    return {number: row | unset for number, row in server.read_posts().items()}


def accuracy(options: Namespace, folder: Path) -> str:
    rows = []
    for draw in options.draws:
        with _serve(folder / str(draw)) as (server, proxy):
            withheld, address = _load(options, server, draw), proxy.address(server)
            before = _read_rows(server)
            changes = _apply(options, address)
            tags = server.read_tags()
            added = {number: to_keys(tags[number]) for number in withheld if tags[number]}
            n_right = sum(len(keys & to_keys(withheld[number])) for number, keys in added.items())
            n_added = sum(map(len, added.values()))
            proxy.reset()
            _apply(options, address)
            n_writes = len(proxy.writes)
            if changes:
                undo(Path(address))
            rows.append(
                {
                    "WordPress, draw": str(draw),
                    "tagged again": f"{len(added)} of {len(withheld)}",
                    "precision": f"{percent(n_right / max(n_added, 1))} ({n_right} of {n_added})",
                    "posts written": f"{len(changes)} of {changes.n_candidates}",
                    "second run's writes": str(n_writes),
                    "undo restores all": str(_read_rows(server) == before),
                }
            )
    return table(rows)


def watch(options: Namespace, folder: Path) -> str:
    with _serve(folder / "site") as (server, _):
        _load(options, server)
        changes, posts = _apply(options, server.address), server.read_posts()
        surest = sorted(changes, key=lambda change: -change.added[0].score)[:10]
        command = [sys.executable, "-m", "tagwright", "apply", server.address, "--write"]
        command += ["--watch", str(_INTERVAL), "--threads", str(options.threads)]

        def get_tags(number: int) -> list[int]:
            return server.request("GET", f"posts/{number}", _fields="tags").json()["tags"]

        def publish(post: dict) -> tuple[int, float]:
            number, start = server.add_post(post["post_title"], post["post_content"]), time.monotonic()
            while not get_tags(number) and time.monotonic() < start + 24 * _INTERVAL:
                time.sleep(0.2)
            return number, time.monotonic() - start

        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                publish(posts[int(surest[0].id)])  # This waits for the program to start.
                waits = dict(publish(posts[int(change.id)]) for change in surest)
                removed = {number: set(get_tags(number)) for number in waits}
                for number in waits:
                    server.edit(number, tags=[])
                time.sleep(3 * _INTERVAL)
                is_running = process.poll() is None
            finally:
                process.terminate()
        n_back = sum(not tags.isdisjoint(get_tags(number)) for number, tags in removed.items())
    row = {
        "WordPress, interval": duration(_INTERVAL),
        "new posts tagged": f"{sum(map(bool, removed.values()))} of {len(waits)}",
        "longest wait": duration(max(waits.values())),
        "removed tags put back": str(n_back),
        "still running": str(is_running),
    }
    return table([row])


def faults(options: Namespace, folder: Path) -> str:
    from tests.servers.proxy import ALWAYS, DROP

    with _serve(folder / "site") as (server, proxy):
        _load(options, server)
        address, before, rows = proxy.address(server), _read_rows(server), []
        expected = {
            int(change.id): {hit.tag for hit in change.added}
            for change in _apply(options, address, write=False)
        }
        often, kill = {"every": 7, "times": ALWAYS}, {"status": DROP, "action": server.kill}
        for name, fault in {
            "killed while listing": kill | {"path": "&page=2"},
            "killed before a write": kill | {"method": "POST", "skip": 20},
            "killed after a write": kill | {"method": "POST", "skip": 20, "after": True},
            "429": often | {"status": 429, "headers": {"Retry-After": "1"}},
            "500": often | {"status": 500},
            "500 after a write": often | {"status": 500, "method": "POST", "after": True},
        }.items():
            # The model is kept, but the journal and the copy of the site are new.
            for mirror in Path(os.environ["XDG_CACHE_HOME"]).rglob("mirror-*"):
                mirror.unlink()
            os.environ["XDG_STATE_HOME"] = str(folder / f"state {name}")
            proxy.reset()
            injected, n_runs = proxy.inject(**fault), 0
            for _ in range(2):
                server.start()
                n_runs += 1
                with suppress(SiteError):
                    _apply(options, address)
                    break
            tags = server.read_tags()
            wanted = {number: expected.get(number, {*row["tags"]}) for number, row in before.items()}
            arrived = [write.path for write in proxy.writes if write.status == 200 or injected.after]
            row = {
                "WordPress, fault": name,
                "times": str(injected.struck),
                "runs": str(n_runs),
                "posts with other tags than planned": str(sum(tags[n] != wanted[n] for n in wanted)),
                "posts written": f"{len(set(arrived))} of {len(expected)}",
                "written twice": str(len(arrived) - len(set(arrived))),
            }
            proxy.reset()
            for _ in range(n_runs - (name == "killed while listing")):
                undo(Path(address))
            rows.append(row | {"undo restores all": str(_read_rows(server) == before)})
    return table(rows)


def requests(options: Namespace, folder: Path) -> str:
    """The site holds 5,000 of se-cooking's posts, and one in a hundred is untagged."""
    posts = read_posts(Corpus(options.data / "se-cooking").file("train"))[:5000]
    with _serve(folder / "site") as (server, proxy):
        server.insert_posts([post | ({} if at % 100 else {"tags": []}) for at, post in enumerate(posts)])
        n_tags, rows = server.request("GET", "tags").headers["X-WP-Total"], []
        for name in ("first", "second", "third"):
            proxy.reset()
            start = time.perf_counter()
            _apply(options, proxy.address(server))
            rows.append(
                {
                    f"WordPress with {n_tags} tags, run": name,
                    "requests": str(len(proxy.requests)),
                    "writes": str(len(proxy.writes)),
                    "time": duration(time.perf_counter() - start),
                }
            )
    return table(rows)


PARTS = {f"wordpress-{part.__name__}": part for part in (accuracy, watch, faults, requests)}
