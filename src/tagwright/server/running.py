"""The first process: it takes the port, keeps the snapshots, and runs the workers or is the only one."""

import gc
import logging.config
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from tagwright.errors import SettingsError
from tagwright.server.scratch import scratch_folder
from tagwright.server.settings import METRICS_VARIABLE, Settings
from tagwright.server.snapshots import Snapshot
from tagwright.server.token_file import kept_token, token_path
from tagwright.server.watching import watching

_SECONDS_TO_FINISH = 10
"""For the requests under way, after a signal to stop."""
_SECONDS_UNTIL_HUNG = 60
_LOOPBACK_OF = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
"""A browser cannot open the address that stands for all of them."""

logger = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Until Ctrl-C or SIGTERM. A client that connects early waits until the models are warm."""
    # uvicorn raises the signal again once it has stopped, which by default would skip the clearing up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # prometheus-client would count in another program's folder, and publish what it found there.
    for spelling in (METRICS_VARIABLE, METRICS_VARIABLE.lower()):
        os.environ.pop(spelling, None)
    with _listen(settings) as listener, scratch_folder() as folder:
        copies = {name: folder / f"{name}.model" for name in settings.models}
        snapshots = [Snapshot(source, copies[name]) for name, source in settings.models.items()]
        logging.config.dictConfig(_logging())
        settings = _with_token(settings)
        config = _config(settings, copies)
        if settings.workers == 1:
            config.load()
        _announce(settings, listener.getsockname()[1])
        with watching(snapshots):
            if settings.workers == 1:
                uvicorn.Server(config).run([listener])
            else:
                os.environ[METRICS_VARIABLE] = str(folder)
                _Supervisor(config, [listener]).run()


def _with_token(settings: Settings) -> Settings:
    if settings.token:
        return settings
    first_model = next(iter(settings.models.values()))
    return replace(settings, token=kept_token(token_path(first_model)), token_was_made=True)


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # While this process holds a worker's end of the pipe too, one that dies during a ping seems to hang.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise SettingsError(
            f"cannot listen on {settings.host} port {settings.port}: {reason}; give another --host or --port"
        ) from None
    # Or a body would wait 40 ms for its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _config(settings: Settings, copies: Mapping[str, Path]) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_start_worker, settings, copies),
        factory=True,
        workers=settings.workers,
        ws="none",
        access_log=False,  # A query string holds what someone has typed.
        server_header=False,
        log_config=_logging(),
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        timeout_worker_healthcheck=_SECONDS_UNTIL_HUNG,
    )


def _start_worker(settings: Settings, copies: Mapping[str, Path]) -> FastAPI:
    # Not imported before now, because prometheus-client reads its variable when it is imported.
    from tagwright.server.app import create_app

    if settings.workers > 1:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    # What has been imported stays for good. A full collection, as after each swap, need not go through it.
    gc.collect()
    gc.freeze()
    return create_app(settings, copies)


def _stop_with_parent() -> None:
    """Or else a killed server's workers would keep its port, with nobody to bring them new models."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _logging() -> dict[str, Any]:
    """The library's notes on a call, and the form parser's, may quote a request, so they are left out."""
    levels = {
        "tagwright": "ERROR",
        "tagwright.kernels": "WARNING",
        "tagwright.server": "INFO",
        "tagwright.feedback.follower": "WARNING",
        "python_multipart": "CRITICAL",
        "uvicorn": "WARNING",
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "handlers": {"stderr": {"class": "logging.StreamHandler"}},
        "root": {"handlers": ["stderr"]},
        "loggers": {name: {"level": level, "handlers": []} for name, level in levels.items()},
    }


def _announce(settings: Settings, port: int) -> None:
    host = _LOOPBACK_OF.get(settings.host, settings.host)
    link = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    if settings.token_was_made:
        # A browser sends no fragment to a server, in a request or in a referrer.
        link += f"#token={quote(settings.token, safe='')}"
    everywhere = " on every address of this machine," if settings.host in _LOOPBACK_OF else ""
    logger.info(f"Serving {', '.join(settings.models)}{everywhere} at {link}")
