"""The feedback log of one model: which file that is, and whether it really is that model's."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagwright.core.files import lock_folder
from tagwright.core.strings import hash_strings
from tagwright.core.vocabulary import tag_key
from tagwright.errors import FeedbackError, ModelFileError
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.log_files import file_identity, log_of_renamed, move_log, set_aside
from tagwright.storage.log_reader import LogReader, Pending
from tagwright.storage.log_writer import LogWriter
from tagwright.storage.model import Model

logger = logging.getLogger(__name__)

_RECORDED_TAGS = 64
"""A log records this many of its model's commonest tags."""
_UNRELATED = "was left by a model with other tags"
_REPLACED = "has been replaced by a model with other tags; load it again"


class _Match(NamedTuple):
    """How a log stands to the model. It holds until the log's epoch changes."""

    epoch: int
    is_own: bool
    has_erased_rows: bool
    """Whether the log may have rows that were erased from the model, as a restored backup would."""
    pending: Pending


class ModelLog:
    """Reads and writes the log beside a model, unless that log is an unrelated model's.

    A renamed model reads the log that it left behind, and moves it beside itself at its first write.
    """

    def __init__(self, model: Model, path: Path | None = None) -> None:
        """`path` is the model's file. Without one, the log is kept in memory."""
        self.model = model
        self.path = path and path.absolute()
        self._beside = FeedbackLog.beside(path) if path else FeedbackLog()
        self._left_behind = log_of_renamed(path) if path and not self._beside.exists() else None
        self.file.make_private()
        self._opened_file = path and file_identity(path)
        self._match: _Match | None = None
        self._prepared_epoch: int | None = None

    @property
    def file(self) -> FeedbackLog:
        """The log that is read."""
        return self._left_behind if self._left_behind and not self._beside.exists() else self._beside

    @contextmanager
    def reading(self) -> Iterator[LogReader | None]:
        """Yield a reader that knows which rows the model has learnt, or None if the model has no log."""
        log = self.file
        with log.reading() as reader:
            if not reader or not (match := self._matched(reader)).is_own:
                yield None
                return
            if not match.has_erased_rows:
                reader.pending = match.pending
                yield reader
                return
        with log.writing() as writer:
            writer.erase(self.model.erasures)
        log.scrub()
        with self.reading() as reader:
            yield reader

    @contextmanager
    def writing(self) -> Iterator[LogWriter]:
        """Yield a writer of the log beside the model, which is created if need be."""
        if self.path and (self.file is self._left_behind or self.is_unrelated()):
            with lock_folder(self.path.parent):
                self._put_own_log_beside(self.path)
        if self.path and not self._beside.exists() and file_identity(self.path) != self._opened_file:
            self._check_new_log(self.path)
        with self._beside.writing() as writer:
            file = self.path and file_identity(self.path)
            writer.advance_to(self.model.learnt.watermark)
            # A model whose file has been replaced has handed its edits on, or was deleted to be rid of them.
            if writer.position().epoch != self._prepared_epoch and file in (self._opened_file, None):
                self.claim(writer)
            if file := file or writer.model_file() or self._opened_file:
                writer.set_model_file(file)
            yield writer
            epoch = writer.position().epoch
        self._prepared_epoch = epoch

    def claim(self, writer: LogWriter) -> None:
        """Make a log this model's, and give it the model's edits and erasures."""
        writer.add_model_tags(self._commonest_tags)
        writer.erase(self.model.erasures)
        writer.add_edits(self.model.edits)
        writer.advance_to(self.model.learnt.watermark)

    def is_related(self, reader: LogReader) -> bool:
        """Whether a log is this model's, or that of one with mostly the same tags. Format 1 always may be."""
        return self._has_similar_tags(reader.model_tags()) or bool(
            self.model.learnt_stamps() & reader.stamps()
        )

    def is_unrelated(self) -> bool:
        """Whether there is a log beside the model that is not the model's."""
        if self._beside.exists():
            with self._beside.reading() as reader:
                return bool(reader and not self._matched(reader).is_own)
        return False

    def copy_in_memory(self) -> FeedbackLog:
        """Return a copy of the log, which can be read at leisure. It is empty if the model has none."""
        with self.reading() as reader:
            is_empty = reader is None
        return FeedbackLog() if is_empty else self.file.copy_in_memory()

    def updated_model(self) -> Model:
        """Return the model with the edits and erasures that the log has now."""
        with self.reading() as reader:
            edits, erasures = (reader.edits(), reader.erasures()) if reader else ((), ())
        return self.model.with_edits(edits).with_erasures(erasures)

    def _put_own_log_beside(self, model: Path) -> None:
        """This looks again, since another process may have done it meanwhile."""
        assert self._beside.path
        if self.file is self._left_behind and self.file.path:
            move_log(self.file.path, self._beside.path)
        elif self.is_unrelated():
            if file_identity(model) != self._opened_file:
                raise FeedbackError(f"{model} {_REPLACED}")
            set_aside(self._beside.path, _UNRELATED)

    def _check_new_log(self, path: Path) -> None:
        """Refuse to start a log at a path that the model has left, where nobody would read it or should."""
        if not path.exists() and self._match:
            raise FeedbackError(f"{path} and its feedback log have been moved or deleted; load it again")
        with suppress(ModelFileError):  # A file that is damaged or half written has replaced nothing yet.
            if not ModelLog(Model.load(path))._has_similar_tags(self._commonest_tags):
                raise FeedbackError(f"{path} {_REPLACED}")

    def _has_similar_tags(self, others: set[int]) -> bool:
        """Whether most of another model's commonest tags are this one's, or the other way round."""
        known = np.isin(np.array([*others], np.uint64), self.model.vocabulary.index.folded.hashes)
        own = self._commonest_tags
        return not others or 2 * int(known.sum()) > len(others) or 2 * len(own & others) > len(own)

    def _matched(self, reader: LogReader) -> _Match:
        match, epoch = self._match, reader.position().epoch
        if match is None or match.epoch != epoch:
            is_own = self.is_related(reader)
            if not is_own and (match is None or match.is_own):
                logger.warning(f"{self.file.path} {_UNRELATED}, so it does not apply to this one.")
            has_erased_rows = not self.model.erasures <= reader.erasures()
            match = self._match = _Match(epoch, is_own, has_erased_rows, self._pending(reader))
        return match

    def _pending(self, reader: LogReader) -> Pending:
        watermark, learnt = self.model.learnt.watermark, self.model.provenance.learnt_rows
        if learnt is None:
            return Pending(watermark)
        unlearnt = reader.stamps().difference(learnt.stamps.tolist())
        earlier = [stamp for stamp in unlearnt if stamp <= watermark]
        return Pending(watermark, json.dumps(earlier), json.dumps(learnt.stamps[learnt.still_votes].tolist()))

    @cached_property
    def _commonest_tags(self) -> set[int]:
        tags = np.argsort(-self.model.tag_counts, kind="stable")[:_RECORDED_TAGS].tolist()
        return set(
            hash_strings([tag_key(name) for name in map(self.model.vocabulary.name, tags) if name]).tolist()
        )
