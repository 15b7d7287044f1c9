"""Keeps up with a feedback log that any process may write to.

The overlay depends on the log alone, not on when it was read, so every worker gives the same answer.
"""

import logging
import os
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import compress

import numpy as np

from tagwright.errors import FeedbackError
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Feedback, Position
from tagwright.storage.log_reader import LogReader
from tagwright.storage.model import Model
from tagwright.tagger.feedback.amended import Amended
from tagwright.tagger.feedback.memory import remember, with_names
from tagwright.tagger.feedback.overlay import Overlay
from tagwright.tagger.standing import Standing

logger = logging.getLogger(__name__)

WINDOW = 4096
"""The latest rows vote: this many, and up to `_STEP` more, since old ones leave in steps."""
_STEP = 512
_EXAMPLES, _MOST_EXAMPLES = 3, 1024
"""A tag that the model lacks keeps some older rows too, or it would vanish with them."""
_PAUSE = 1.0
"""Seconds between tries at a log that could not be read, since failing may be slow."""


class Follower:
    def __init__(self, model: Model, log: FeedbackLog) -> None:
        self.model = model
        self.log = log
        self._lock = threading.Lock()
        self._moving = threading.Lock()
        self._position = Position()
        self._problem, self._next_try = "", 0.0
        self._standing = self._without_log()

    def standing(self) -> Standing:
        """As the log is now. If it cannot be read, as it last was: suggestions must go on."""
        with self._lock:
            if time.monotonic() >= self._next_try:
                self._read()
            return self._standing

    def waiting(self) -> int | None:
        """How many rows the model has not been trained on, or None if the log cannot be read."""
        try:
            with self.log.reading() as reader:
                return reader.count(self.model.learnt.watermark) if reader else 0
        except FeedbackError as error:
            logger.warning(error)
            return None

    def append(self, row: Feedback, key: str | None) -> bool:
        with self._moving if self.log.path is None else nullcontext():
            return self.log.append(row, key)

    def save_beside(self, model: str | os.PathLike[str]) -> None:
        """Copy the log. One that was in memory goes on in the file."""
        beside = FeedbackLog.beside(model, self.model.learnt.watermark)
        with self._moving:
            self.log.copy_to(beside)
            if self.log.path is None:
                self.log = beside

    def _read(self) -> None:
        try:
            with self.log.reading() as reader:
                self._catch_up(reader)
            self._problem = ""
        except FeedbackError as error:
            if str(error) != self._problem:
                logger.warning(f"Going on without the latest feedback and tag edits: {error}")
            self._problem, self._next_try = str(error), time.monotonic() + _PAUSE

    def _catch_up(self, reader: LogReader | None) -> None:
        was, now = self._position, reader.position() if reader else Position()
        if now == was:
            return
        if reader is None:
            self._standing = self._without_log()
        elif now.epoch == was.epoch and now.last > was.last:
            self._standing = self._extended(reader, was, now)
        else:
            self._standing = self._from_scratch(reader, _start(now))
        self._position = now

    def _without_log(self) -> Standing:
        edits = self.model.learnt.edits
        overlay = Overlay.of(self.model, Amended.of(self.model.vocabulary, edits)) if edits else None
        return Standing.of(self.model, overlay)

    def _from_scratch(self, reader: LogReader, start: int) -> Standing:
        vocabulary = Amended.of(self.model.vocabulary, [*self.model.learnt.edits, *reader.edits()])
        rows = reader.rows(start, self.model.learnt.watermark)
        return self._with(self._moved(Overlay.of(self.model, vocabulary), rows, reader, start))

    def _extended(self, reader: LogReader, was: Position, now: Position) -> Standing:
        """Rows that were read before are kept, since reading them all would hold up a suggestion."""
        overlay, start = self._standing.overlay, _start(now)
        assert overlay
        rows = reader.rows(max(was.last, start), self.model.learnt.watermark)
        if start != _start(was):
            return self._with(self._moved(overlay, rows, reader, start))
        overlay = overlay.with_tags([tag for row in rows.values() for tag in sorted(row.accepted)])
        memory = remember(overlay.memory, rows, overlay.vocabulary, self.model)
        return self._with(replace(overlay, memory=memory))

    def _moved(self, overlay: Overlay, rows: dict[int, Feedback], reader: LogReader, start: int) -> Overlay:
        """With the rows added, and of those up to `start` only the examples of new tags."""
        tags = reader.tags()
        overlay = overlay.with_tags(tags)
        new = compress(tags, overlay.vocabulary.index.find_all(tags) >= len(self.model.vocabulary))
        examples = reader.examples(new, start, _EXAMPLES, _MOST_EXAMPLES)
        held = set(overlay.memory.numbers.tolist()) if overlay.memory else set()
        rows = {number: reader.row(number) for number in examples if number not in held} | rows
        if memory := remember(overlay.memory, rows, overlay.vocabulary, self.model):
            memory = memory.only((memory.numbers > start) | np.isin(memory.numbers, examples))
        return replace(overlay, memory=memory)

    def _with(self, overlay: Overlay) -> Standing:
        if overlay.memory:
            overlay = replace(overlay, memory=with_names(overlay.memory, overlay.vocabulary, self.model))
        return self._standing.with_overlay(overlay)


def _start(position: Position) -> int:
    """The number of the last row before the window."""
    return max(position.last - WINDOW, 0) // _STEP * _STEP
