"""Checked copies of the model files, which are what the workers map.

A mapped file that someone overwrites in place, as `cp` does, changes under the kernels or ends the process
with SIGBUS. A copy cannot. All workers share it, and one that restarts finds the last good model there.
"""

import logging
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from tagwright.errors import ModelFileError, TagwrightError
from tagwright.server.warming import warmed
from tagwright.storage.model import Model
from tagwright.tagger.options import runtime_of
from tagwright.tagger.tagger import Tagger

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


class Snapshot:
    """Keeps `copy` equal to the last good state of `source`."""

    def __init__(self, source: Path, copy: Path) -> None:
        self.source = source
        self.copy = copy
        self._tried = self._seen = stamp_of(source)
        self._take()

    def refresh(self) -> None:
        """Take a file that has changed, once it has stayed the same from one call to the next."""
        before, self._seen = self._seen, stamp_of(self.source)
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            self._take()
        except TagwrightError as error:
            logger.error(f"Still serving the earlier model: {error}")
        else:
            logger.info(f"Swapping in the new {self.source}")

    def _take(self) -> None:
        draft = self.copy.with_suffix(".draft")
        try:
            self._copy_to(draft)
            warmed(Tagger(Model.load(draft), runtime_of(1)))
            draft.replace(self.copy)
        except ModelFileError as error:
            raise ModelFileError(str(error).replace(str(draft), str(self.source))) from None
        except TagwrightError as error:
            raise ModelFileError(f"cannot serve {self.source}: {error}") from None
        finally:
            draft.unlink(missing_ok=True)

    def _copy_to(self, draft: Path) -> None:
        if not self._tried or not self.source.is_file():
            raise ModelFileError(f"there is no model file {self.source}; `tagwright train` makes one")
        try:
            shutil.copyfile(self.source, draft)
            os.utime(draft, ns=(self._tried.modified_ns,) * 2)
        except OSError as error:
            raise ModelFileError(
                f"cannot copy {self.source} to {draft.parent}: {(error.strerror or '').lower()}; "
                "make it readable, or set TMPDIR to a folder with room for it"
            ) from None
