"""The results of a long run's finished jobs, on disk, so that the same run goes on from them."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, Generic, TypeVar
from zipfile import ZipFile

import numpy as np
from xxhash import xxh3_128

from tagwright.arrays import from_arrays, to_arrays
from tagwright.core.jobs.caches import cache_folder

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

PATIENCE = 20.0
"""In seconds. A shorter run writes nothing."""


class Run:
    def __init__(self, decisive: tuple[Any, ...]) -> None:
        digest = xxh3_128(version("tagwright").encode())
        for part in decisive:
            is_array = isinstance(part, np.ndarray)
            digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
        self.folder = cache_folder("checkpoints", create=False) / digest.hexdigest()
        self._started = time.monotonic()
        self._unwritten: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._writable = True
        if done := len(self.finished()):
            logger.warning(f"Going on from the {done:,} jobs that an earlier run finished.")

    def finished(self) -> list[str]:
        """The names of the results on disk. A folder that is missing or closed to this user has none."""
        with suppress(OSError):
            return [file.stem for file in self.folder.iterdir() if file.suffix == ".npz"]
        return []

    def keep(self, name: str, record: Any) -> None:
        with self._lock:
            if self._writable:
                self._unwritten[name] = record
            if self._writable and time.monotonic() - self._started >= PATIENCE:
                self._write()

    def read(self, name: str, kind: type[Result]) -> Result | None:
        """Nothing for a file that was cut short or damaged, which its checksums show."""
        path = self.folder / f"{name}.npz"
        # A damaged archive raises errors of many kinds.
        with suppress(Exception), ZipFile(path) as archive:
            # NumPy trusts an array's header, and one that has lost a digit never reaches the checksum.
            if archive.testzip() is None:
                with np.load(path, allow_pickle=False) as arrays:
                    return from_arrays(kind, dict(arrays))
        return None

    def _write(self) -> None:
        cache_folder("checkpoints")  # Makes the private folder around this run's.
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, record in self._unwritten.items():
                np.savez(self.folder / f"{name}.npz", allow_pickle=False, **to_arrays(record))
        except OSError as error:
            self._writable = False
            logger.warning(f"Finished jobs are not kept in {self.folder.parent}: {error.strerror}.")
        self._unwritten.clear()


@contextmanager
def resumable(*decisive: Any) -> Iterator[Run]:
    """Named by all that decides its results, so no other run takes it up. Its files go once it succeeds."""
    run = Run(decisive)
    yield run
    shutil.rmtree(run.folder, ignore_errors=True)


class Ledger(Generic[Result]):
    """One stage of a run. A result is a record of arrays."""

    def __init__(self, run: Run, stage: str, kind: type[Result]) -> None:
        self._run, self._stage = run, stage
        found = {name: run.read(name, kind) for name in run.finished() if name.startswith(f"{stage}.")}
        self.results = {int(name.rpartition(".")[2]): each for name, each in found.items() if each}

    def enter(self, number: int, result: Result) -> None:
        self.results[number] = result
        self._run.keep(f"{self._stage}.{number}", result)
