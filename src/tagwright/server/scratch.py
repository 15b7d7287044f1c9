"""The server's private folder under TMPDIR. A killed server leaves its own, which the next one clears."""

import gc
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagwright.core.files import remove_on_exit

_PREFIX = "tagwright-serve-"
_MARK = "locked"
"""A file that is made once the folder is locked, so that a new folder does not pass for an abandoned one."""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _clear_abandoned()
    folder = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    with folder as name, remove_on_exit(Path(name)), _locked(Path(name)) as locked:
        if locked:
            Path(name, _MARK).touch()
        try:
            yield Path(name)
        finally:
            gc.collect()  # It unmaps the models that are no longer used, so that Windows can delete them.


def _clear_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # Another user's, or one that has just gone.
            if (folder / _MARK).exists():
                with _locked(folder) as locked:
                    if locked and folder.lstat().st_uid == os.getuid():
                        shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether this process got the lock, which ends with it, however it dies."""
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
