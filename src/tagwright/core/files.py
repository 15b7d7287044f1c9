"""Safe handling of files: atomic writes, a lock on a folder, and temporary files that no signal leaves."""

import os
import re
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from types import FrameType
from typing import BinaryIO

_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_OPEN_FILES = Path("/proc/self/fd")
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_temporary_paths: dict[Path, int] = {}
"""Each path to remove, with the id of its process. A forked child inherits the handler but not the files."""


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a new file, which replaces `path` in one step if the block ends without an exception.

    Whatever happens meanwhile, `path` holds either all of the old contents or all of the new. This replaces
    any file, so write to a path that a user has named through `open_output`, which checks what is there.

    Args:
        path: The file to write. A pipe or a device is written to directly.
        private: Whether only the owner may read the file. Otherwise it keeps the old file's permissions.

    Raises:
        OSError: If the file cannot be written. The caller puts that into its own words.
    """
    if is_stream(Path(path)):
        # Opening /dev/stdout anew would empty a file that the shell is appending to.
        descriptor = _parse_descriptor(Path(path))
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:  # noqa: PTH123
            yield file
        return
    target, mode = Path(os.path.realpath(path)), 0o600 if private else 0o666
    with remove_on_exit(target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")) as draft:
        unnamed = _open_unnamed_file(target.parent, mode)
        with unnamed or open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            if not private:
                with suppress(OSError):  # There may be no old file, or no permissions on this kind of disk.
                    os.chmod(file.fileno() if unnamed else draft, stat.S_IMODE(target.stat().st_mode))  # noqa: PTH101
            if hasattr(os, "fchown"):
                with suppress(OSError):  # Or else a command run as root would take a service's file from it.
                    os.fchown(file.fileno(), (old := target.stat()).st_uid, old.st_gid)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:
                _link_unnamed_file(file.fileno(), draft)
        draft.replace(target)


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or an open descriptor, which must never be replaced."""
    return path.exists() and (not path.is_file() or _parse_descriptor(path) is not None)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process holds the folder's lock, and hold it for the block.

    Windows needs no lock, because it refuses to rename a file that is open.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a new private folder under `TMPDIR`, for a library that needs files with names."""
    with remove_on_exit(Path(gettempdir(), f"tagwright-{os.urandom(8).hex()}.tmp")) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def remove_on_exit(path: Path) -> Iterator[Path]:
    """Remove a file or folder when the block ends, or when SIGTERM or SIGHUP ends the process first.

    The signal handler is set only while there is such a path, and only if the program has none of its own.
    At other times the signal ends the process at once, whereas a handler would wait for a kernel to return.
    """
    _temporary_paths[path] = os.getpid()
    _swap_signal_handler(signal.SIG_DFL, _remove_all_and_stop)
    try:
        yield path
    finally:
        _remove(path)
        del _temporary_paths[path]
        if not _temporary_paths:
            _swap_signal_handler(_remove_all_and_stop, signal.SIG_DFL)


def _open_unnamed_file(folder: Path, mode: int) -> BinaryIO | None:
    """Open a file that has no name yet, so that not even SIGKILL leaves it behind. Only Linux has these."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Some file systems have none.
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "wb")
    return None


def _link_unnamed_file(descriptor: int, path: Path) -> None:
    """Give an unnamed file a name or, where links are not allowed, copy it to that name."""
    try:
        # Python follows the link only if it is given a folder, which it ignores for an absolute path.
        os.link(_OPEN_FILES / str(descriptor), path, src_dir_fd=descriptor)
    except OSError:
        path.touch(0o600, exist_ok=False)
        with open(descriptor, "rb", closefd=False) as source, path.open("wb") as copy:
            source.seek(0)
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        path.chmod(stat.S_IMODE(os.fstat(descriptor).st_mode))


def _parse_descriptor(path: Path) -> int | None:
    match = _DESCRIPTOR_PATH.fullmatch(path.as_posix())
    return int(match[1]) if match else _STANDARD_STREAMS.get(path.as_posix())


def _swap_signal_handler(old: object, new: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    if threading.current_thread() is threading.main_thread():  # No other thread may set a handler.
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is old:
                signal.signal(number, new)


def _remove_all_and_stop(number: int, frame: FrameType | None) -> None:
    for path, process in _temporary_paths.copy().items():
        if process == os.getpid():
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
