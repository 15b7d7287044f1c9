"""The one rule for what an output may replace.

An output replaces only an empty file, or an earlier output of its own kind that people don't edit. Anything
else needs `overwrite`. An input of the same command, and a model's feedback log, are never replaced.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from tagwright.core.files import atomic_write, is_stream
from tagwright.errors import DataError, SettingsError

_LOG_NAME = re.compile(r"(.+)\.feedback(-wal|-shm|-journal)?", re.DOTALL)
_LARGE_BYTES = 1 << 20
_CHECKSUM = "user.tagwright.sha256"


class Kind(NamedTuple):
    """A kind of output. The module that writes it defines it.

    Attributes:
        name: What messages call it, such as "a tagwright model".
        example: A fitting name for the file.
        recognises: Tells from its content whether a file is an unedited output of this kind. It may raise
            ValueError to say no. It is None for a kind that people edit, which always needs `overwrite`.
        private: Whether only the owner may read the file.
        checksummed: Whether to note the file's checksum in an extended attribute, where the disk has those.
            That reveals an edit which keeps the file's form, such as a deleted row.
    """

    name: str
    example: str
    recognises: Callable[[Path], bool] | None = None
    private: bool = False
    checksummed: bool = False


def check_output(
    path: str | os.PathLike[str], kind: Kind, *, overwrite: bool = False, inputs: Iterable[Path | None] = ()
) -> None:
    """Refuse, before the work starts, a path where the output cannot be written or would destroy a file.

    Args:
        path: Where the output is to go. A link is judged by the file that it points to.
        kind: What will be written there.
        overwrite: Whether the user has allowed any existing file to be replaced.
        inputs: The files that the command reads, with `-` for standard input.
    """
    path = Path(path)
    with _reporting_failure(path):
        if path.is_dir():
            raise SettingsError(f"{path} is a folder; name a file, such as {path / kind.example}")
        if not path.parent.is_dir():
            raise SettingsError(f"cannot write {path}: there is no folder {path.parent}; create it first")
        _refuse_input(path, inputs)
        _refuse_loss(path, kind, overwrite)
        if not is_stream(path):
            TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()  # The folder may be read-only.


@contextmanager
def open_output(path: str | os.PathLike[str], kind: Kind, *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path`, whole, when the block ends without an exception."""
    check_output(path, kind, overwrite=overwrite)
    with _reporting_failure(Path(path)), atomic_write(path, private=kind.private) as file:
        yield file
        _refuse_loss(Path(path), kind, overwrite)  # Someone may have saved a file there meanwhile.
    if kind.checksummed and hasattr(os, "setxattr") and not is_stream(Path(path)):
        with suppress(OSError):
            os.setxattr(path, _CHECKSUM, _checksum(Path(path)))


def _refuse_input(path: Path, inputs: Iterable[Path | None]) -> None:
    for given in inputs:
        source = Path("/dev/stdin") if given == Path("-") else given  # It may be redirected from a file.
        if source and path.is_file() and source.is_file() and path.samefile(source):
            raise SettingsError(f"writing {path} would overwrite the input {given}; choose another name")


def _refuse_loss(path: Path, kind: Kind, overwrite: bool) -> None:
    if is_stream(path):
        return
    for name in (os.fspath(path), os.path.realpath(path)):
        # Even where there is no log yet: the model would take this file for one, and fail.
        if (log := _LOG_NAME.fullmatch(name)) and Path(log[1]).is_file():
            raise SettingsError(f"{path} is kept for the feedback log of {log[1]}; choose another name")
    if overwrite or not path.exists() or not (status := path.stat()).st_size:
        return
    # A large file is read once, however often it is checked.
    judge = _is_earlier_output if status.st_size > _LARGE_BYTES else _is_earlier_output.__wrapped__
    if not judge(path, kind, (status.st_ino, status.st_size, status.st_ctime_ns)):
        why = f"is not {kind.name}" if kind.recognises else "may hold someone's work"
        raise SettingsError(f"{path} exists, and {why}; choose another name, or add --overwrite")


@lru_cache(8)
def _is_earlier_output(path: Path, kind: Kind, version: tuple[int, ...]) -> bool:
    """`version` changes whenever the file does, and serves only as a part of the cache's key."""
    try:
        return bool(kind.recognises and kind.recognises(path)) and not (kind.checksummed and _is_edited(path))
    except (ValueError, RecursionError, PermissionError):
        return False


def _is_edited(path: Path) -> bool:
    """Whether the file differs from its checksum. One that has none is judged by its form alone."""
    if hasattr(os, "getxattr"):
        with suppress(OSError):
            return os.getxattr(path, _CHECKSUM) != _checksum(path)
    return False


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has had enough, which is not the user's mistake.
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}; choose another place") from None
