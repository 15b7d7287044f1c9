"""A real Dask scheduler and its worker processes, all on 127.0.0.1. The tests use them too."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from distributed import Client

from benchmarks.serving import HOST, PATIENCE, wait_until

_ON_LOOPBACK = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")


class LoopbackCluster:
    def __init__(self, workers: int) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.workers: list[subprocess.Popen[bytes]] = []
        announced = Path(self._folder.name, "scheduler.json")
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(announced))
        wait_until(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
        self.address: str = json.loads(announced.read_text())["address"]
        self.grow_to(workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
        self._folder.cleanup()

    def grow_to(self, count: int) -> None:
        """Each has one thread, and no nanny to replace it."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = (
            "--nthreads",
            "1",
            "--no-nanny",
            "--memory-limit",
            "0",
            "--local-directory",
            self._folder.name,
        )
        self.workers += [
            self._start("worker", self.address, *options) for _ in range(count - len(self.workers))
        ]
        with Client(self.address, timeout=PATIENCE, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count)

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", *arguments, *_ON_LOOPBACK]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
