"""Checked copies of the model files, which are what the workers map.

A mapped file that someone overwrites in place, as `cp` does, changes under the kernels or ends the process
with SIGBUS. A copy cannot. All workers share it, and one that restarts finds the last good model there.

Windows refuses to rename, replace or delete a mapped file. So each copy keeps a name of its own:
`site.model`, then `site.1`, `site.2` and so on. An empty file such as `site.2.checked` tells the workers to
switch, and an earlier copy is deleted once no process maps it.
"""

import gc
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tagwright.engine.options import runtime_of
from tagwright.errors import ModelFileError, TagwrightError
from tagwright.server.mapped import still_mapped
from tagwright.server.warming import warmed
from tagwright.storage.model import Model
from tagwright.tagger import Tagger

_CHECKED = ".checked"

logger = logging.getLogger(__name__)


class Stamp(NamedTuple):
    """It differs once a file has been written to or replaced."""

    modified_ns: int
    size: int
    inode: int
    changed_ns: int


def stamp_of(path: Path) -> Stamp | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return Stamp(found.st_mtime_ns, found.st_size, found.st_ino, found.st_ctime_ns)


def newest_copy(first: Path) -> Path:
    """Return the latest checked copy of the model whose first copy was `first`."""
    copies = (mark.with_suffix("") for mark in first.parent.glob(f"*{_CHECKED}"))
    later = [copy for copy in copies if copy.stem == first.stem]
    return max(later, key=lambda copy: int(copy.suffix[1:]), default=first)


class Snapshot:
    """Keeps a copy of the last good state of `source`, which `newest_copy(first)` finds."""

    def __init__(self, source: Path, first: Path) -> None:
        self.source = source
        self._current = first
        self._count = 0
        self._unwanted: set[Path] = set()
        self._tried = self._seen = stamp_of(source)
        self._take(first)

    def refresh(self) -> None:
        """Take a file that has changed, once it has stayed the same from one call to the next."""
        self._delete_unwanted()
        before, self._seen = self._seen, stamp_of(self.source)
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        self._count += 1
        copy = self._current.with_suffix(f".{self._count}")
        self._unwanted.add(copy)
        try:
            self._take(copy)
            _mark_of(copy).touch()
        except (TagwrightError, OSError) as error:
            logger.error(f"Still serving the earlier model: {error}")
        else:
            self._unwanted = self._unwanted - {copy} | {self._current}
            self._current = copy
            logger.info(f"Swapping in the new {self.source}")

    def _take(self, copy: Path) -> None:
        self._copy_to(copy)
        # Raised apart from its cause, whose traceback would keep the copy mapped.
        if problem := self._problem_with(copy):
            raise ModelFileError(problem)

    def _problem_with(self, copy: Path) -> str:
        try:
            warmed(Tagger(Model.load(copy), runtime_of(1)))
        except ModelFileError as error:
            return str(error).replace(str(copy), str(self.source))
        except TagwrightError as error:
            return f"cannot serve {self.source}: {error}"
        return ""

    def _delete_unwanted(self) -> None:
        if not self._unwanted:
            return
        gc.collect()  # The model that was checked refers to itself, and would stay mapped.
        for copy in self._unwanted - still_mapped(self._unwanted):
            with suppress(OSError):  # Such as a virus scanner holding it. The next call tries again.
                _mark_of(copy).unlink(missing_ok=True)
                copy.unlink(missing_ok=True)
                self._unwanted.remove(copy)

    def _copy_to(self, copy: Path) -> None:
        if not self._tried or not self.source.is_file():
            raise ModelFileError(f"there is no model file {self.source}; `tagwright train` makes one")
        try:
            shutil.copyfile(self.source, copy)
            os.utime(copy, ns=(self._tried.modified_ns,) * 2)
        except OSError as error:
            raise ModelFileError(
                f"cannot copy {self.source} to {copy.parent}: {(error.strerror or '').lower()}; "
                "make it readable, or set TMPDIR to a folder with room for it"
            ) from None


def _mark_of(copy: Path) -> Path:
    return copy.with_name(copy.name + _CHECKED)
