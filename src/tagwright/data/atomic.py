"""Writing a file so that it is either the old one or the new one, whole, whatever happens meanwhile."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tagwright.errors import DataError, SettingsError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which is written to and never replaced."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an exception.

    It keeps the old file's permissions, unless it is to be `private`: readable by its owner alone.
    A failure to write is an `OSError`, for the caller to put into its own words.
    """
    if is_stream(Path(path)):
        # Opening /dev/stdout anew would empty a file that the shell is appending to.
        descriptor = _descriptor(Path(path))
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:  # noqa: PTH123
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private:
                with suppress(OSError):  # There may be no old file, or no permissions on this kind of disk.
                    shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _descriptor(path: Path) -> int | None:
    numbered = _DESCRIPTOR.fullmatch(path.as_posix())
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(path.as_posix())


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """`replacing`, with a failure put into the usual words."""
    try:
        with replacing(path) as file:
            yield file
    except BrokenPipeError:
        raise  # Whoever was reading has had enough, which is not the user's mistake.
    except OSError as error:
        raise unwritable(Path(path), error) from None


def check_place(path: Path, example: str) -> None:
    """Refuse now, and not after the work, a place where no file can be. `example` is a fitting name."""
    try:
        if path.is_dir():
            raise SettingsError(f"{path} is a folder; name a file, such as {path / example}")
        if not path.parent.is_dir():
            raise SettingsError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> DataError:
    return DataError(f"cannot write {path}: {error.strerror or error}; choose another place")
