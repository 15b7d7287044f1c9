"""The models that are being served, and how a new file is swapped in without failing a request.

Workers never map the operator's file. If that were overwritten in place, as `cp` does, it would change
under the kernels or end the process with SIGBUS. Instead, a `ModelCopier` in the main process copies the
file whenever it changes and checks the copy, and a `ServedModel` in each worker opens the newest good one.

Windows refuses to rename, replace or delete a mapped file, so each copy keeps a name of its own:
`site.model`, then `site.1`, `site.2` and so on. An empty marker such as `site.2.checked` tells the workers
to switch, and an old copy is deleted once no process maps it.
"""

import gc
import logging
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from tagwright.errors import ModelFileError, TagwrightError
from tagwright.server.batching import Batcher
from tagwright.tagger import Tagger, load_for_serving

_POLL_SECONDS = 0.25
_MARKER_SUFFIX = ".checked"

logger = logging.getLogger(__name__)


class ServedModel:
    """One model in one worker. A request that has taken `tagger` finishes with it, despite any swap."""

    def __init__(self, name: str, source: Path, first_copy: Path, threads: int) -> None:
        """Open and warm up the newest copy of the operator's file `source`, whose feedback log it follows."""
        self.name = name
        self.batcher = Batcher()
        self._source = source
        self._first_copy = first_copy
        self._threads = threads
        self._old_copies: set[Path] = set()
        self._open_newest()

    @property
    def modified(self) -> datetime:
        """When the file that is being served was written."""
        return datetime.fromtimestamp(self._stat.st_mtime, UTC)

    def is_current(self) -> bool:
        """Return whether the operator's file is the one that is being served."""
        on_disk, served = _file_version(self._source), self._stat
        return bool(on_disk and (on_disk.modified_ns, on_disk.size) == (served.st_mtime_ns, served.st_size))

    def refresh(self) -> None:
        """Switch to a newer copy if there is one, and unmap the old ones that no request uses."""
        if _newest_copy(self._first_copy) not in (self._last_tried, self._first_copy):
            old_copy = self._copy
            self._open_newest()
            self._old_copies.add(old_copy)
        if self._old_copies:
            gc.collect()  # A model's caches form reference cycles, which would keep it mapped.
            self._old_copies = _find_mapped(self._old_copies)

    def _open_newest(self) -> None:
        self._last_tried = copy = _newest_copy(self._first_copy)
        try:
            stat, tagger = copy.stat(), _load_warm(copy, self._source, self._threads)
        except (ModelFileError, FileNotFoundError):
            if _newest_copy(self._first_copy) == copy:
                raise
            self._open_newest()  # A newer copy arrived, and this one was deleted before it could be mapped.
        else:
            info = tagger.info()
            self.tagger, self.method, self.n_tags = tagger, info["method"], info["tags"]
            self.runs_encoder = bool(info["settings"]["encoder"]) and not info["settings"]["static"]
            self._copy, self._stat = copy, stat


class ModelCopier:
    """Keeps a checked copy of the last good version of a model file, for all workers to share."""

    def __init__(self, source: Path, first_copy: Path) -> None:
        """Make the first copy, or raise `ModelFileError` if `source` cannot be served."""
        self._source = source
        self._current_copy = first_copy
        self._n_versions = 0
        self._obsolete: set[Path] = set()
        self._last_tried = self._last_seen = _file_version(source)
        self._copy_and_check(first_copy)

    def refresh(self) -> None:
        """Copy the file if it has changed, once it has stayed the same from one call to the next."""
        self._delete_obsolete()
        previous, self._last_seen = self._last_seen, _file_version(self._source)
        if self._last_seen != previous or self._last_seen == self._last_tried:
            return
        self._last_tried = self._last_seen
        self._n_versions += 1
        copy = self._current_copy.with_suffix(f".{self._n_versions}")
        self._obsolete.add(copy)  # It stays obsolete unless it passes the check.
        try:
            self._copy_and_check(copy)
            _marker_path(copy).touch()
        except (TagwrightError, OSError) as error:
            logger.error(f"Still serving the earlier model: {error}")
        else:
            self._obsolete = (self._obsolete - {copy}) | {self._current_copy}
            self._current_copy = copy
            logger.info(f"Swapping in the new {self._source}")

    def _copy_and_check(self, copy: Path) -> None:
        if not self._last_tried or not self._source.is_file():
            raise ModelFileError(f"there is no model file {self._source}; `tagwright train` makes one")
        try:
            shutil.copyfile(self._source, copy)
            os.utime(copy, ns=(self._last_tried.modified_ns,) * 2)
        except OSError as error:
            raise ModelFileError(
                f"cannot copy {self._source} to {copy.parent}: {(error.strerror or '').lower()}; "
                "make it readable, or set TMPDIR to a folder with room for it"
            ) from None
        # The error is raised apart from its cause, whose traceback would keep the copy mapped.
        if problem := self._find_problem(copy):
            raise ModelFileError(problem)

    def _find_problem(self, copy: Path) -> str:
        try:
            _load_warm(copy, None, threads=1)
        except ModelFileError as error:
            return str(error).replace(str(copy), str(self._source))
        except TagwrightError as error:
            return f"cannot serve {self._source}: {error}"
        return ""

    def _delete_obsolete(self) -> None:
        if not self._obsolete:
            return
        gc.collect()  # The model that was checked has reference cycles, which would keep it mapped.
        for copy in self._obsolete - _find_mapped(self._obsolete):
            with suppress(OSError):  # A virus scanner may be holding it. The next call tries again.
                _marker_path(copy).unlink(missing_ok=True)
                copy.unlink(missing_ok=True)
                self._obsolete.remove(copy)


@contextmanager
def refresh_in_background(models: Sequence[ServedModel | ModelCopier]) -> Iterator[None]:
    """Call each model's `refresh` on a thread, several times a second, until the block ends."""
    stop = threading.Event()

    def poll() -> None:
        while not stop.wait(_POLL_SECONDS):
            for model in models:
                try:
                    model.refresh()
                except Exception:  # One bad file must not stop later ones from being tried.
                    logger.exception("Still serving the earlier model, since the new one failed:")

    thread = threading.Thread(target=poll, name="refresh models", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _load_warm(copy: Path, source: Path | None, threads: int) -> Tagger:
    """Open a copy and make one call of each kind, so that no request waits for a kernel or a reader."""
    tagger = load_for_serving(copy, source, threads)
    tags = [suggestion.tag for suggestion in tagger.complete("", 3)]
    post = {"title": "warming up", "text": " ".join(tags), "user": "nobody", "time": "2024-01-31"}
    tagger.suggest(post["text"], known=tags[:1], exclude=tags[1:2])
    tagger.suggest_many([post, post])
    if not tagger.vocabulary.is_closed:
        tagger.suggest(title=post["title"], new_tags=True)
    tagger.suggest_many([post], k=1, only=tags or None, explain=True)
    return tagger


class _FileVersion(NamedTuple):
    """The facts about a file that change when it is written to or replaced."""

    modified_ns: int
    size: int
    inode: int
    changed_ns: int


def _file_version(path: Path) -> _FileVersion | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return _FileVersion(stat.st_mtime_ns, stat.st_size, stat.st_ino, stat.st_ctime_ns)


def _marker_path(copy: Path) -> Path:
    return copy.with_name(copy.name + _MARKER_SUFFIX)


def _newest_copy(first_copy: Path) -> Path:
    checked = (marker.with_suffix("") for marker in first_copy.parent.glob(f"*{_MARKER_SUFFIX}"))
    versions = [copy for copy in checked if copy.stem == first_copy.stem]
    return max(versions, key=lambda copy: int(copy.suffix[1:]), default=first_copy)


def _find_mapped(paths: Iterable[Path]) -> set[Path]:
    """Return those of the paths that this process or one of its workers has mapped into memory."""
    mapped: set[Path] = set()
    if hasattr(psutil.Process, "memory_maps"):  # macOS lacks it, but lets a mapped file be deleted.
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.Error):  # The process has just ended.
                mapped.update(Path(region.path) for region in process.memory_maps())
    return {path for path in paths if path.resolve() in mapped}
