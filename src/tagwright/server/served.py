"""One model as a worker serves it, and its swap for the next."""

import gc
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tagwright.server import metrics
from tagwright.server.snapshots import stamp_of
from tagwright.server.warming import warmed
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.model import Model
from tagwright.tagger.options import runtime_of
from tagwright.tagger.tagger import Tagger


class Served:
    """A request that has taken `tagger` finishes with that one, whatever is swapped in meanwhile."""

    def __init__(self, name: str, source: Path, copy: Path, threads: int) -> None:
        self.name = name
        self._source = source
        self._copy = copy
        self._threads = threads
        self._open()

    def refresh(self) -> None:
        if stamp_of(self._copy) not in (self._tried, None):
            self._open()
            gc.collect()  # The old model's caches refer to themselves, and would keep it mapped.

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

    def _open(self) -> None:
        self._tried, file = stamp_of(self._copy), self._copy.stat()
        model = Model.load(self._copy)
        log = FeedbackLog.beside(self._source, model.learnt.watermark)
        runtime = replace(runtime_of(self._threads), caching=False)
        if model.views.media:
            model.views.media.warm(runtime)
        self.tagger = warmed(Tagger(model, runtime, log))
        self.model, self._file = model, file
