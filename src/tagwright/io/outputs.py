"""The one rule for what an output may replace.

An output replaces only an empty file, or an unedited earlier output of its own kind, so that a rerun works.
Anything else needs `overwrite`. An input of the same command and a model's feedback log are never replaced.

An earlier output is recognised by its content, never by its name: every row must have the fields and the
spelling that the command writes. So a file with an added column, or one that a spreadsheet has saved, is
kept. Where the file system has extended attributes, a checksum also reveals an edit that keeps the form, such
as a deleted row. A copy that lacks the attribute is judged by its form alone.
"""

import hashlib
import json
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

_FEEDBACK_LOG_NAME = re.compile(r"(.+)\.feedback(-wal|-shm|-journal)?", re.DOTALL)
_CHECKSUM_ATTRIBUTE = "user.tagwright.sha256"
_MAX_REREAD_BYTES = 1 << 20

dump_json = json.JSONEncoder(ensure_ascii=False).encode


class OutputKind(NamedTuple):
    """A kind of output, defined by the module that writes it.

    Attributes:
        name: What messages call it, such as "a tagwright model".
        example: A fitting name for the file.
        recognises: Tells from its content whether a file is an unedited output of this kind. It may raise
            ValueError to say no. It is None for a kind that people edit, which always needs `overwrite`.
        private: Whether only the owner may read the file.
        checksummed: Whether to keep the file's checksum in an extended attribute.
        suffixes: If its suffix chooses its format, those that it may have. A pipe needs none.
    """

    name: str
    example: str
    recognises: Callable[[Path], bool] | None = None
    private: bool = False
    checksummed: bool = False
    suffixes: tuple[str, ...] = ()


def check_output(
    path: str | os.PathLike[str],
    kind: OutputKind,
    *,
    overwrite: bool = False,
    inputs: Iterable[Path | None] = (),
) -> None:
    """Refuse, before the work starts, a path where the output cannot be written or would destroy a file.

    Args:
        path: Where the output is to go. A link is judged by the file that it points to.
        kind: What will be written there.
        overwrite: Whether the user has allowed any existing file to be replaced.
        inputs: The files that the command reads, with `-` for standard input.

    Raises:
        SettingsError: The path is a folder, is in no folder, has a wrong suffix, or holds a file to keep.
        DataError: The system refuses to write there.
    """
    path = Path(path)
    with _translate_os_errors(path):
        if path.is_dir():
            raise SettingsError(f"{path} is a folder; name a file, such as {path / kind.example}")
        if not path.parent.is_dir():
            raise SettingsError(f"cannot write {path}: there is no folder {path.parent}; create it first")
        _check_not_an_input(path, inputs)
        _check_replaceable(path, kind, overwrite)
        if is_stream(path):
            return
        TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()  # The folder may be read-only.
    if kind.suffixes and path.suffix.lower() not in kind.suffixes:
        *others, last = kind.suffixes
        choices = f"{', '.join(others)} or {last}" if others else last
        raise SettingsError(f"cannot tell which format to write to {path}; its name must end in {choices}")


@contextmanager
def open_output(
    path: str | os.PathLike[str], kind: OutputKind, *, overwrite: bool = False
) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` in one step if the block succeeds. `check_output` applies."""
    path = Path(path)
    check_output(path, kind, overwrite=overwrite)
    with _translate_os_errors(path), atomic_write(path, private=kind.private) as file:
        yield file
        _check_replaceable(path, kind, overwrite)  # Someone may have saved a file there meanwhile.
    if kind.checksummed and hasattr(os, "setxattr") and not is_stream(path):
        with suppress(OSError):
            os.setxattr(path, _CHECKSUM_ATTRIBUTE, _compute_checksum(path))


def write_output(path: Path, content: bytes, kind: OutputKind, overwrite: bool) -> None:
    """Write an output that is already in memory, as `open_output` does."""
    with open_output(path, kind, overwrite=overwrite) as file:
        file.write(content)


def encode_lines(lines: Iterable[str], ending: str = "\n") -> bytes:
    return b"".join(encode_text(line + ending) for line in lines)


def encode_text(text: str) -> bytes:
    """Return UTF-8. Half of a surrogate pair has none, and comes out as the escape that JSON has for it."""
    return text.encode("utf-8", "backslashreplace")


def _check_not_an_input(path: Path, inputs: Iterable[Path | None]) -> None:
    for given in inputs:
        actual = Path("/dev/stdin") if given == Path("-") else given  # It may be redirected from a file.
        if actual and path.is_file() and actual.is_file() and path.samefile(actual):
            raise SettingsError(f"writing {path} would overwrite the input {given}; choose another name")


def _check_replaceable(path: Path, kind: OutputKind, overwrite: bool) -> None:
    if is_stream(path):
        return
    for name in (os.fspath(path), os.path.realpath(path)):
        # Even where there is no log yet: the model would take this file for one, and fail.
        if (log := _FEEDBACK_LOG_NAME.fullmatch(name)) and Path(log[1]).is_file():
            raise SettingsError(f"{path} is kept for the feedback log of {log[1]}; choose another name")
    if overwrite or not path.exists() or not (status := path.stat()).st_size:
        return
    # A large file is read once, however often it is checked.
    check = _is_earlier_output if status.st_size > _MAX_REREAD_BYTES else _is_earlier_output.__wrapped__
    if not check(path, kind, (status.st_ino, status.st_size, status.st_ctime_ns)):
        reason = f"is not {kind.name}" if kind.recognises else "may hold someone's work"
        raise SettingsError(f"{path} exists, and {reason}; choose another name, or add --overwrite")


@lru_cache(8)
def _is_earlier_output(path: Path, kind: OutputKind, version: tuple[int, ...]) -> bool:
    """Return whether the file is an unedited output of this kind. `version` is only part of the cache key."""
    try:
        return bool(kind.recognises and kind.recognises(path)) and not (kind.checksummed and _is_edited(path))
    except (ValueError, RecursionError, PermissionError):
        return False


def _is_edited(path: Path) -> bool:
    if hasattr(os, "getxattr"):
        with suppress(OSError):
            return os.getxattr(path, _CHECKSUM_ATTRIBUTE) != _compute_checksum(path)
    return False


def _compute_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # A program such as `head` has closed the pipe, which is not the user's mistake.
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}; choose another place") from None
