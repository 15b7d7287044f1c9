"""Gitea and WordPress behind one interface for the `sites` benchmark, each with a proxy in front of it."""

import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.corpus import Post
from tests.servers.gitea import Gitea
from tests.servers.proxy import Proxy
from tests.servers.wordpress import WordPress

Tags = dict[int, set[str]]


class Site(ABC):
    """A running server. Each command is a process of its own, whose cache and journal are in `folder`."""

    name: str
    has_history: bool

    def __init__(self, server: Gitea | WordPress, folder: Path, threads: int) -> None:
        self.server, self.folder, self.threads, self.proxy = server, folder, threads, Proxy(server.url)

    def close(self) -> None:
        self.proxy.close()
        self.server.kill()

    def start(self, command: str, *arguments: object, output: int = subprocess.DEVNULL) -> subprocess.Popen:
        arguments += ("--json", "--threads", self.threads) if command == "apply" else ()
        line = [sys.executable, "-m", "tagwright", command, self.proxy.address(self.server), *arguments]
        folders = {"XDG_CACHE_HOME": f"{self.folder}/cache", "XDG_STATE_HOME": f"{self.folder}/state"}
        environment = os.environ | self.server.environment | folders
        return subprocess.Popen(map(str, line), env=environment, text=True, stdout=output, stderr=output)

    def run(self, command: str, *arguments: object, check: bool = True) -> subprocess.CompletedProcess:
        with self.start(command, *arguments, output=subprocess.PIPE) as process:
            output, errors = process.communicate()
        if check and process.returncode:
            raise BenchmarkError(f"{command} has failed: {errors}")
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def delete(self, *folders: str) -> None:
        for folder in folders:
            shutil.rmtree(self.folder / folder, ignore_errors=True)

    @abstractmethod
    def load_export(self, exports: Path, draw: int) -> Tags:
        """Load the site's export, and return the tags that were withheld from a fifth of its tagged posts."""

    @abstractmethod
    def add_posts(self, posts: list[Post]) -> list[int]: ...

    @abstractmethod
    def read_tags(self) -> Tags: ...

    @abstractmethod
    def has_tags(self, number: int) -> bool: ...

    @abstractmethod
    def remove_tags(self, number: int) -> None: ...

    def read_state(self) -> object:
        """Return all that `undo` must restore."""
        return self.read_tags()


class GiteaSite(Site):
    name, has_history = "Gitea", True

    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(server := Gitea(folder / "server"), folder, threads)
        self.repository = server.repository

    def load_export(self, exports: Path, draw: int) -> Tags:
        return self.repository.load_export(exports / "github-bitcoin-gui", draw)

    def add_posts(self, posts: list[Post]) -> list[int]:
        return [self.repository.open_issue(post["title"], post["text"], post["tags"]) for post in posts]

    def read_tags(self) -> Tags:
        return self.repository.all_labels()

    def has_tags(self, number: int) -> bool:
        return bool(self.repository.labels(number))

    def remove_tags(self, number: int) -> None:
        for label in self.repository.labels(number):
            self.repository.remove_label(number, label)


class WordPressSite(Site):
    name, has_history = "WordPress", False

    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(WordPress(folder / "server"), folder, threads)

    def load_export(self, exports: Path, draw: int) -> Tags:
        return self.server.load_export(exports / "wxr-cc-labs", draw)

    def add_posts(self, posts: list[Post]) -> list[int]:
        return self.server.insert_posts(posts)

    def read_tags(self) -> Tags:
        return self.server.read_tags()

    def has_tags(self, number: int) -> bool:
        return bool(self.server.request("GET", f"posts/{number}", _fields="tags").json()["tags"])

    def remove_tags(self, number: int) -> None:
        self.server.edit(number, tags=[])

    def read_state(self) -> object:
        """Every column of every post, but for the time that each save sets."""
        unset = {"post_modified": "", "post_modified_gmt": ""}
        return {number: row | unset for number, row in self.server.read_posts().items()}
