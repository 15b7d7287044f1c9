"""The server's main process. It opens the port, copies the models, and runs the workers.

With one worker, the main process answers the requests itself.
"""

import gc
import logging.config
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from tagwright.core.files import remove_on_exit
from tagwright.errors import SettingsError
from tagwright.server.connections import HttpConnection
from tagwright.server.models import ModelCopier, refresh_in_background
from tagwright.server.settings import METRICS_VARIABLE, ServerSettings, load_token

_SHUTDOWN_SECONDS = 10
_HEALTHCHECK_SECONDS = 60
_WILDCARD_TO_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_FOLDER_PREFIX = "tagwright-serve-"
_LOCKED_MARKER = "locked"
"""A file that is created once the folder is locked, so that a new folder does not look abandoned."""
_LOG_LEVELS = {
    # The library's warnings about a call, and the form parser's, may quote a request, so they are left out.
    "tagwright": "ERROR",
    "python_multipart": "CRITICAL",
    "tagwright.kernels": "WARNING",
    "tagwright.feedback.snapshot": "WARNING",
    "tagwright.server": "INFO",
    "uvicorn": "WARNING",
}

logger = logging.getLogger(__name__)


def serve(settings: ServerSettings) -> None:
    """Run the server until Ctrl-C or SIGTERM. A client that connects early waits until the models load."""
    # uvicorn raises the signal again once it has stopped, which by default would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # With an inherited value, prometheus-client would write to another program's folder and publish it.
    for variable in (METRICS_VARIABLE, METRICS_VARIABLE.lower()):
        os.environ.pop(variable, None)
    with _listen(settings) as listener, _temporary_folder() as folder:
        copies = {name: folder / f"{name}.model" for name in settings.models}
        copiers = [ModelCopier(source, copies[name]) for name, source in settings.models.items()]
        logging.config.dictConfig(_log_config())
        if not settings.token:
            token_file = Path(f"{next(iter(settings.models.values()))}.token")
            settings = replace(settings, token=load_token(token_file), token_generated=True)
        config = _uvicorn_config(settings, copies)
        if settings.workers == 1:
            config.load()
        _log_address(settings, listener.getsockname()[1])
        with refresh_in_background(copiers):
            if settings.workers == 1:
                uvicorn.Server(config).run([listener])
            else:
                os.environ[METRICS_VARIABLE] = str(folder)
                _WorkerPool(config, [listener]).run()


class _WorkerPool(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # While this process holds a worker's end of the pipe too, one that dies during a ping seems to hang.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def _listen(settings: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise SettingsError(
            f"cannot listen on {settings.host} port {settings.port}: {reason}; give another --host or --port"
        ) from None
    # With Nagle's algorithm, a reply's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _uvicorn_config(settings: ServerSettings, copies: Mapping[str, Path]) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_start_worker, settings, copies),
        factory=True,
        workers=settings.workers,
        http=HttpConnection,
        ws="none",
        access_log=False,  # A query string holds what someone has typed.
        server_header=False,
        log_config=_log_config(),
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=_HEALTHCHECK_SECONDS,
    )


def _start_worker(settings: ServerSettings, copies: Mapping[str, Path]) -> ASGIApp:
    # Imported late, because prometheus-client reads its environment variable on import.
    from tagwright.server.app import create_app

    if settings.workers > 1:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    # Imported modules live for ever. Frozen, they cost nothing in the collection that follows each swap.
    gc.collect()
    gc.freeze()
    return create_app(settings, copies)


def _stop_with_parent() -> None:
    """Stop this worker when the main process dies, so that it does not hold the port with a stale model."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _log_config() -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "handlers": {"stderr": {"class": "logging.StreamHandler"}},
        "root": {"handlers": ["stderr"]},
        "loggers": {name: {"level": level, "handlers": []} for name, level in _LOG_LEVELS.items()},
    }


def _log_address(settings: ServerSettings, port: int) -> None:
    host = _WILDCARD_TO_LOOPBACK.get(settings.host, settings.host)  # A browser cannot open a wildcard.
    link = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    if settings.token_generated:
        # A browser never sends a URL's fragment to a server, in a request or in a referrer.
        link += f"#token={quote(settings.token, safe='')}"
    everywhere = " on every address of this machine," if settings.host in _WILDCARD_TO_LOOPBACK else ""
    logger.info(f"Serving {', '.join(settings.models)}{everywhere} at {link}")


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """Yield a private folder under TMPDIR, which stays locked for as long as this process lives."""
    _delete_abandoned_folders()
    directory = tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX, ignore_cleanup_errors=True)
    with directory as name, remove_on_exit(Path(name)) as folder, _try_lock(folder) as locked:
        if locked:
            (folder / _LOCKED_MARKER).touch()
        try:
            yield folder
        finally:
            gc.collect()  # This unmaps the models, so that Windows can delete them.


def _delete_abandoned_folders() -> None:
    """Delete the folders of servers that were killed, which nobody holds a lock on any more."""
    for marker in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*/{_LOCKED_MARKER}"):
        with suppress(OSError), _try_lock(marker.parent) as locked:
            if locked and marker.parent.lstat().st_uid == os.getuid():
                shutil.rmtree(marker.parent)


@contextmanager
def _try_lock(folder: Path) -> Iterator[bool]:
    """Yield whether this process got the folder's lock, which the system releases however it dies."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor, locked = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            locked = True
        yield locked
    finally:
        os.close(descriptor)
