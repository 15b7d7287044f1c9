"""Running jobs on the workers of a Dask scheduler. Importing this imports Dask."""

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

PATIENCE = 30
"""In seconds: for the scheduler to answer, and for a first worker to join it."""
_JOBS_PER_THREAD = 2
"""In flight. More would only fill the scheduler's memory."""
_ADDRESS = re.compile(r"((tcp|tls)://)?(?!0\.0\.0\.0:|\[::\]:)([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


class Cluster:
    """A job travels inside its task, so the scheduler can give it to another worker when one dies."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def shared(self, value: Any) -> Any:
        """A handle that stands for the value among a job's arguments. Each worker fetches it once."""
        return self._submit(_same, value)

    def as_completed(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[tuple[int, Result]]:
        """Each job's place and result. A job is taken from `jobs` only when there is room for it."""
        numbered, flying = enumerate(jobs), dict[Any, int]()
        while True:
            for place, job in islice(numbered, max(self._room() - len(flying), 0)):
                flying[self._submit(job)] = place
            if not flying:
                return
            with self._client.as_current():
                done = wait(list(flying), return_when="FIRST_COMPLETED").done
            for future in done:
                yield flying.pop(future), future.result()

    def in_order(self, run: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        flying: deque[Any] = deque()
        for arguments in calls:
            flying.append(self._submit(run, *arguments))
            while len(flying) >= self._room():
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()

    def releases(self) -> dict[str, str | None]:
        """Of tagwright, by worker."""

        def release() -> str | None:  # Nested, so that it travels whole to a worker that lacks this module.
            try:
                return version("tagwright")
            except PackageNotFoundError:
                return None

        return dict(self._client.run(release))

    def _room(self) -> int:
        return _JOBS_PER_THREAD * max(int(sum(self._client.nthreads().values())), 1)

    def _submit(self, run: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(run, *arguments, pure=False)


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    with _client(address) as client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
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
    """Refuses now what would fail after the data is read."""
    with connected(address) as cluster:
        for worker, found in cluster.releases().items():
            if found != (own := version("tagwright")):
                has = f"tagwright {found}" if found else "no tagwright"
                raise SettingsError(f"the worker at {worker} has {has}; install tagwright {own} there")


def with_scheme(address: str) -> str:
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
        f"the posts would travel to {address} unencrypted; set up Dask's TLS as docs/scale.md shows, "
        f"or write tcp://{address} if you trust everyone on that network"
    )


def _client(address: str) -> Any:
    # Given a wildcard or no host, Dask would look outward to learn its own address.
    if not _ADDRESS.fullmatch(address):
        raise SettingsError(f"--cluster takes a scheduler's host and port, as in head:8786, not {address!r}")
    full_address = with_scheme(address)
    try:
        return Client(full_address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SettingsError(
            f"cannot reach a Dask scheduler at {address} ({error}); check the address, "
            "or start one with: dask scheduler"
        ) from None


def _same(value: Result) -> Result:
    return value
