"""Writing a file so that it is either the old one or the new one, whole, whatever happens meanwhile."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tagwright.core.temporary import removing

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_OPEN_FILES = Path("/proc/self/fd")


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which is written to and never replaced."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an exception.

    It keeps the old file's permissions, unless it is to be `private`: readable by its owner alone.
    A failure to write is an `OSError`, for the caller to put into its own words. This replaces any file, so a
    path that a user has named goes through `outputs.open_output`.
    """
    if is_stream(Path(path)):
        # Opening /dev/stdout anew would empty a file that the shell is appending to.
        descriptor = _descriptor(Path(path))
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:  # noqa: PTH123
            yield file
        return
    target, mode = Path(os.path.realpath(path)), 0o600 if private else 0o666
    with removing(target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")) as draft:
        unnamed = _unnamed_file(target.parent, mode)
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
                _name(file.fileno(), draft)
        draft.replace(target)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process holds this lock. Windows has none: it renames no open file."""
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


def _unnamed_file(folder: Path, mode: int) -> BinaryIO | None:
    """Open a file that has no name yet, so that not even SIGKILL leaves it behind. Only Linux has these."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Some file systems have none.
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "wb")
    return None


def _name(descriptor: int, path: Path) -> None:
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


def _descriptor(path: Path) -> int | None:
    numbered = _DESCRIPTOR.fullmatch(path.as_posix())
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(path.as_posix())
