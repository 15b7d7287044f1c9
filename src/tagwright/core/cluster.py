"""Runs jobs on the workers of a Dask cluster. Importing this module imports Dask."""

import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from ipaddress import ip_address
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, KilledWorker, Security, wait

from tagwright.errors import SettingsError

Result = TypeVar("Result")

TIMEOUT_SECONDS = 30
"""How long to wait for the scheduler to answer, and for a first worker to join it."""
_PENDING_JOBS_PER_THREAD = 2
"""More would only fill the scheduler's memory."""
_ADDRESS = re.compile(r"((tcp|tls)://)?(?!0\.0\.0\.0:|\[::\]:)([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class Cluster:
    """A connection to a scheduler.

    A job's data travels inside its task, so the scheduler can give it to another worker when one dies. Jobs
    are taken from their iterator only when the workers have room for them.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def broadcast(self, value: Any) -> Any:
        """Return a handle to pass to `imap` in place of a large value, which each worker fetches once."""
        return self._submit(_identity, value)

    def imap(self, run: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """Yield `run(*arguments)` for each tuple of arguments, in order."""
        pending: deque[Any] = deque()
        for arguments in calls:
            pending.append(self._submit(run, *arguments))
            while len(pending) >= self._max_pending():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def as_completed(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        """Yield each job's position and its result, as soon as it has finished."""
        unsent, pending = enumerate(jobs), dict[Any, int]()
        while True:
            for position, job in islice(unsent, max(self._max_pending() - len(pending), 0)):
                pending[self._submit(job)] = position
            if not pending:
                return
            with self._client.as_current():
                done = wait(list(pending), return_when="FIRST_COMPLETED").done
            for future in done:
                yield pending.pop(future), future.result()

    def worker_versions(self) -> dict[str, str | None]:
        """Return the version of tagwright on each worker, or None where it is not installed."""

        def get_version() -> str | None:  # Nested, so that it is sent whole to a worker without this module.
            try:
                return version("tagwright")
            except PackageNotFoundError:
                return None

        return dict(self._client.run(get_version))

    def _max_pending(self) -> int:
        return _PENDING_JOBS_PER_THREAD * max(int(sum(self._client.nthreads().values())), 1)

    def _submit(self, run: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(run, *arguments, pure=False)


@contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `HOST:PORT`, and wait for it to have a worker.

    Raises:
        SettingsError: If it cannot be reached or has no worker, or if it or its workers die in the block.
    """
    with _open_client(address) as client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise SettingsError(
                f"the scheduler at {address} has no worker; start one with: dask worker {address}"
            ) from None
        try:
            yield Cluster(client)
        except KilledWorker:
            raise SettingsError(
                f"one job killed several workers of {address}; give them more memory or fewer threads"
            ) from None
        except (CancelledError, OSError):
            if client.status == "running":
                raise
            raise SettingsError(f"lost the scheduler at {address}; start it, and run this again") from None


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
