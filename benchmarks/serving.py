"""A real `tagwright serve` on a free loopback port, and a plain client for it. The tests use them too."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from benchmarks import BenchmarkError

HOST = "127.0.0.1"
PATIENCE = 300
"""In seconds: enough to compile every kernel."""


class Client:
    """One kept-alive connection."""

    def __init__(self, port: int, token: str = "") -> None:
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._connection = HTTPConnection(HOST, port, timeout=PATIENCE)
        self.close = self._connection.close

    def ask(self, path: str, body: Any = None, key: str = "") -> tuple[int, Any]:
        headers = self._headers | ({"Idempotency-Key": key} if key else {})
        return self._send(path, None if body is None else json.dumps(body).encode(), headers)

    def suggest(self, post: dict[str, Any]) -> int:
        """Ask for a post's tags, and return the reply's status."""
        return self.ask("/suggest", post)[0]

    def _send(self, path: str, content: bytes | None, headers: dict[str, str]) -> tuple[int, Any]:
        self._connection.request("GET" if content is None else "POST", path, content, headers)
        reply = self._connection.getresponse()
        return reply.status, json.loads(reply.read())


class Server:
    """`tagwright serve` with these arguments and environment variables, as `python` has it installed."""

    def __init__(self, *arguments: Any, python: str | Path = sys.executable, **variables: Any) -> None:
        command = [python, "-m", "tagwright", "serve", "--port", "0", *map(str, arguments)]
        self._start(command, os.environ | {"TAGWRIGHT_TOKEN": ""} | variables)

    def _start(self, command: list[Any], environment: dict[str, Any]) -> None:
        self.process = subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.log: list[str] = []
        self._workers: list[int] = []
        self._reader = threading.Thread(target=self._read_log)
        self._reader.start()
        wait_until(lambda: self._announced() or self.has_ended())
        if not (announced := self._announced()):
            raise BenchmarkError(f"the server did not start:\n{''.join(self.log)}")
        self.link, self.url, self.port = announced[0], announced[1], int(announced[2])
        self.token = announced[3] or environment.get("TAGWRIGHT_TOKEN", "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self._reader.join(30)
        self.kill()

    def kill(self) -> None:
        """`kill -9`, of the workers too."""
        if not self.has_ended():
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._reader.join()
        self.process.wait()

    def has_ended(self) -> bool:
        """With all its workers, each of which holds the log open."""
        return not self._reader.is_alive()

    def client(self) -> Client:
        """A new connection, which any worker may take. It sends the token."""
        return Client(self.port, self.token)

    def ask(self, path: str, body: Any = None, key: str = "") -> tuple[int, Any]:
        with closing(self.client()) as client:
            return client.ask(path, body, key)

    def workers(self, count: int) -> list[int]:
        """Their process ids, once each has started to answer."""
        listed = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")

        def started() -> list[int]:
            children = listed.read_text().split()
            return [
                int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
            ]

        wait_until(lambda: len(started()) == count)
        self._workers = started()
        for worker in self._workers:
            with self.only(worker):
                self.ask("/health")
        return self._workers

    @contextmanager
    def only(self, worker: int) -> Iterator[None]:
        """Pauses the other workers, so that this one takes every new connection."""
        others = set(self._workers) - {worker}
        for pid in others:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in others:
                os.kill(pid, signal.SIGCONT)

    def _announced(self) -> re.Match[str] | None:
        return re.search(rf"(http://{re.escape(HOST)}:(\d+)[/ ])(?:#token=(\S+))?", "".join(self.log))

    def _read_log(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self.log.append(line)


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"gave up waiting for the server after {seconds} s")
        time.sleep(0.02)
