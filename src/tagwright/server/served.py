"""One model as a worker serves it, and its swap for the next."""

import gc
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tagwright.engine.options import runtime_of
from tagwright.errors import ModelFileError
from tagwright.server import metrics
from tagwright.server.mapped import still_mapped
from tagwright.server.snapshots import newest_copy, stamp_of
from tagwright.server.warming import warmed
from tagwright.storage.model import Model
from tagwright.tagger import Tagger


class Served:
    """A request that has taken `tagger` finishes with that one, whatever is swapped in meanwhile."""

    def __init__(self, name: str, source: Path, copy: Path, threads: int) -> None:
        self.name = name
        self._source = source
        self._first_copy = copy
        self._threads = threads
        self._earlier: set[Path] = set()
        self._open_newest()

    def refresh(self) -> None:
        if newest_copy(self._first_copy) not in (self._tried, self._first_copy):
            earlier = self._copy
            self._open_newest()
            self._earlier.add(earlier)
        if self._earlier:  # Until the last request that uses an earlier model has ended.
            gc.collect()  # That model's caches refer to themselves, and would keep it mapped.
            self._earlier = still_mapped(self._earlier)

    def learn(self, post: dict[str, Any], accepted: list[str], rejected: list[str], key: str | None) -> bool:
        recorded = self.tagger.learn(post, accepted, rejected, key=key)
        if recorded:
            metrics.count_feedback(self.name, len(accepted), len(rejected))
        return recorded

    def modified(self) -> datetime:
        return datetime.fromtimestamp(self._file.st_mtime, UTC)

    def is_current(self) -> bool:
        found = stamp_of(self._source)
        return bool(found and (found.modified_ns, found.size) == (self._file.st_mtime_ns, self._file.st_size))

    def _open_newest(self) -> None:
        self._tried = newest_copy(self._first_copy)
        try:
            self._open(self._tried)
        except (ModelFileError, FileNotFoundError):
            if newest_copy(self._first_copy) == self._tried:
                raise
            self._open_newest()  # A newer copy came, and this one was deleted, before it could be mapped.

    def _open(self, copy: Path) -> None:
        file, model = copy.stat(), Model.load(copy)
        runtime = replace(runtime_of(self._threads), use_cache=False)
        if model.views.media:
            model.views.media.warm(runtime)
        self.tagger = warmed(Tagger(model, runtime, self._source))
        self.model, self._copy, self._file = model, copy, file
