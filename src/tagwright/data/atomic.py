"""Writing a file so that it is either the old one or the new one, whole, whatever happens meanwhile."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tagwright.errors import DataError, SettingsError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an exception.

    A failure to write is an `OSError`, for the caller to put into its own words.
    """
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:  # A pipe or /dev/null is written to, never replaced.
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # There may be no old file, or no permissions on this kind of disk.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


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
