"""Temporary files that are removed even when SIGTERM or SIGHUP ends the process.

The handler is set only while such a file exists, and only where the program has none of its own. At all other
times the signal ends the process at once, whereas a handler would have to wait for a kernel to return.
"""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_owners: dict[Path, int] = {}
"""The process that each path belongs to. A forked child inherits the handler, but not the files."""


@contextmanager
def removing(path: Path) -> Iterator[Path]:
    """Remove the file or folder at `path` when the block ends, or when a signal ends the process first."""
    _owners[path] = os.getpid()
    _swap_handler(signal.SIG_DFL, _remove_all_and_stop)
    try:
        yield path
    finally:
        _remove(path)
        del _owners[path]
        if not _owners:
            _swap_handler(_remove_all_and_stop, signal.SIG_DFL)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a new private folder under `TMPDIR`, for a library that needs files with names."""
    with removing(Path(gettempdir(), f"tagwright-{os.urandom(8).hex()}.tmp")) as folder:
        folder.mkdir(0o700)
        yield folder


def _swap_handler(old: object, new: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    if threading.current_thread() is threading.main_thread():  # No other thread may set a handler.
        for number in _SIGNALS:
            if signal.getsignal(number) is old:
                signal.signal(number, new)


def _remove_all_and_stop(number: int, frame: FrameType | None) -> None:
    for path, owner in _owners.copy().items():
        if owner == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container outlives a signal that it does not handle.


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
