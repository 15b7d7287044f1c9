"""Runs jobs on the workers of a Dask cluster. Importing this module imports Dask."""

import logging
import re
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from ipaddress import ip_address
from itertools import cycle, islice
from typing import Any, TypeVar

from distributed import Client, KilledWorker, Security, wait, worker_client

from tagwright.errors import SettingsError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_Messages = list[tuple[int, str]]
"""The level and the text of what a job has logged."""

TIMEOUT_SECONDS = 30
"""How long to wait for the scheduler to answer, and for a first worker to join it."""
_PENDING_JOBS_PER_THREAD = 2
"""More would only fill the scheduler's memory."""
_ADDRESS = re.compile(r"((tcp|tls)://)?(?!0\.0\.0\.0:|\[::\]:)([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class Cluster:
    """A connection to a scheduler.

    A job's data travels inside its task, or is the result of other tasks, for which a handle stands. So the
    scheduler can have another worker do it all again when one dies. Jobs are taken from their iterator only
    when the workers have room for them.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, run: Callable[..., Any], *arguments: Any) -> Any:
        """Start `run(*arguments)`, and return a handle. The result is kept as long as that is.

        An argument that is a handle is replaced by its value. Dask searches any list or record for handles,
        slowly, so large ones are best bound to `run` with `partial`.
        """
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(run, *arguments, pure=False)

    def broadcast(self, value: Any) -> Any:
        """Return a handle to pass in place of a large value, which each worker fetches once."""
        return self.submit(partial(_identity, value))

    def spread(self, handles: list[Any]) -> list[Any]:
        """Return handles for the same values, dealt out among the workers. None is tied to its worker."""
        workers = cycle(self._client.nthreads() or [None])
        return [
            self._client.submit(
                _identity, handle, pure=False, workers=worker, allow_other_workers=bool(worker)
            )
            for handle, worker in zip(handles, workers, strict=False)
        ]

    def imap(self, run: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """Yield `run(*arguments)` for each tuple of arguments, in order. What it logs is logged here."""
        for future in self._run_ahead(self.submit(_run_logged, run, *arguments) for arguments in calls):
            yield _receive(future)

    def keep(
        self, run: Callable[..., tuple[Any, Result]], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[Any, Result]]:
        """Work like `imap` for a `run` that returns pairs, but yield only a handle for the first of each."""

        def start(arguments: tuple[Any, ...]) -> tuple[Any, Any]:
            whole = self.submit(_run_logged, run, *arguments)
            return self.submit(_get_first, whole), self.submit(_get_second, whole)

        for handle, future in self._run_ahead(map(start, calls)):
            yield handle, _receive(future)

    def as_completed(self, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Yield each call's position and result, as soon as it has finished. A call is as in `submit`."""
        unsent, pending = enumerate(calls), dict[Any, int]()
        while True:
            for position, call in islice(unsent, max(self._max_pending() - len(pending), 0)):
                pending[self.submit(*call)] = position
            if not pending:
                return
            with self._client.as_current():
                done = wait(list(pending), return_when="FIRST_COMPLETED").done
            for future in done:
                yield pending.pop(future), future.result()

    def fetch(self, handles: list[Any]) -> list[Any]:
        """Wait for the values of some handles, and bring them here."""
        return list(self._client.gather(handles))

    def run_on_each_worker(self, run: Callable[[], Result]) -> dict[str, Result]:
        """Return the result from each worker, by its address."""
        return dict(self._client.run(run))

    def worker_versions(self) -> dict[str, str | None]:
        """Return the version of tagwright on each worker, or None where it is not installed."""

        def get_version() -> str | None:  # Nested, so that it is sent whole to a worker without this module.
            try:
                return version("tagwright")
            except PackageNotFoundError:
                return None

        return self.run_on_each_worker(get_version)

    def _run_ahead(self, started: Iterable[Result]) -> Iterator[Result]:
        """Pass on the items of an iterator that starts jobs, once enough later ones have been started."""
        pending: deque[Result] = deque()
        for item in started:
            pending.append(item)
            while len(pending) >= self._max_pending():
                yield pending.popleft()
        while pending:
            yield pending.popleft()

    def _max_pending(self) -> int:
        return _PENDING_JOBS_PER_THREAD * max(int(sum(self._client.nthreads().values())), 1)


_connected = ContextVar[tuple[str, Cluster] | None]("connected", default=None)


@contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `HOST:PORT`, and wait for it to have a worker.

    A block within another shares its connection, and so can use its handles.

    Raises:
        SettingsError: If it cannot be reached or has no worker, or if it or its workers die in the block.
    """
    if (connected := _connected.get()) and connected[0] == address:
        yield connected[1]
        return
    with _open_client(address) as client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise SettingsError(
                f"the scheduler at {address} has no worker; start one with: dask worker {address}"
            ) from None
        _connected.set((address, cluster := Cluster(client)))
        try:
            yield cluster
        except KilledWorker:
            raise SettingsError(
                f"one job killed several workers of {address}; give them more memory or fewer threads"
            ) from None
        except (CancelledError, OSError):
            if client.status == "running":
                raise
            raise SettingsError(f"lost the scheduler at {address}; start it, and run this again") from None
        finally:
            _connected.set(connected)


@contextmanager
def connect_from_job() -> Iterator[Cluster]:
    """Let a job start others and wait for them. Its worker gets another thread meanwhile, to run them on."""
    with worker_client() as client:
        yield Cluster(client)


def check_cluster(address: str) -> None:
    """Check that the cluster answers and runs this version, before any time is spent on reading data."""
    with connect_cluster(address) as cluster:
        for worker, found in cluster.worker_versions().items():
            if found != (wanted := version("tagwright")):
                has = f"tagwright {found}" if found else "no tagwright"
                raise SettingsError(f"the worker at {worker} has {has}; install tagwright {wanted} there")


def add_scheme(address: str) -> str:
    """Return the address to connect to. Another machine is reached by TLS unless `tcp://` is written.

    Posts and feedback travel to the workers, and Dask unpickles what comes back, so anyone who can read or
    alter a plain connection can read the posts or run code here.
    """
    if "://" in address:
        return address
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):  # A name is not an IP address.
        if host == "localhost" or ip_address(host).is_loopback:
            return f"tcp://{address}"
    if Security().tls_ca_file:
        return f"tls://{address}"
    raise SettingsError(
        f"the posts would travel to {address} unencrypted; set up Dask's TLS as the manual shows, "
        f"or write tcp://{address} if you trust everyone on that network"
    )


def _open_client(address: str) -> Any:
    # Given a wildcard or no host, Dask would contact an outside host to learn its own address.
    if not _ADDRESS.fullmatch(address):
        raise SettingsError(f"--cluster takes a scheduler's host and port, as in head:8786, not {address!r}")
    full_address = add_scheme(address)
    try:
        return Client(full_address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SettingsError(
            f"cannot reach a Dask scheduler at {address} ({error}); check the address, "
            "or start one with: dask scheduler"
        ) from None


def _identity(value: Result) -> Result:
    return value


_job = threading.local()


class _MessageCollector(logging.Handler):
    """Keeps a job's messages for the user, such as of an unreadable file. Nobody reads a worker's log."""

    n_jobs = 0
    level_before = logging.NOTSET

    def emit(self, record: logging.LogRecord) -> None:
        getattr(_job, "messages", []).append((record.levelno, record.getMessage()))

    def count_jobs(self, change: int) -> None:
        """Listen to the package's logger while any job runs, and then leave it as it was."""
        package_logger = logging.getLogger("tagwright")
        with _collector_lock:
            if not self.n_jobs:
                self.level_before = package_logger.level
                package_logger.setLevel(min(package_logger.getEffectiveLevel(), logging.INFO))
                package_logger.addHandler(self)
            self.n_jobs += change
            if not self.n_jobs:
                package_logger.removeHandler(self)
                package_logger.setLevel(self.level_before)


_collector, _collector_lock = _MessageCollector(), threading.Lock()


def _run_logged(run: Callable[..., Result], *arguments: Any) -> tuple[Result, _Messages]:
    _job.messages = []
    _collector.count_jobs(1)
    try:
        return run(*arguments), _job.messages
    finally:
        _collector.count_jobs(-1)


def _get_first(logged: tuple[tuple[Result, Any], _Messages]) -> Result:
    return logged[0][0]


def _get_second(logged: tuple[tuple[Any, Result], _Messages]) -> tuple[Result, _Messages]:
    return logged[0][1], logged[1]


def _receive(future: Any) -> Any:
    """Wait for the result of `_run_logged`, and log its messages here."""
    result, messages = future.result()
    for level, message in messages:
        logger.log(level, message)
    return result
