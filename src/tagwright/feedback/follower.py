"""Keeps up with a feedback log that any process may write to.

The overlay depends on the log alone, not on when it was read, so every worker gives the same answer.
"""

import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from tagwright.core.strings import UNKNOWN
from tagwright.engine.standing import Standing
from tagwright.errors import FeedbackError
from tagwright.feedback.amended import Amended
from tagwright.feedback.memory import remember, with_names
from tagwright.feedback.overlay import Overlay
from tagwright.feedback.verdicts import Verdict, Verdicts
from tagwright.storage.feedback_rows import Feedback, Position
from tagwright.storage.log_reader import LogReader
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog

logger = logging.getLogger(__name__)

WINDOW = 4096
"""The latest rows vote: this many, and up to `_STEP` more, since old ones leave in steps."""
_STEP = 512
_EXAMPLES, _MOST_EXAMPLES = 3, 1024
"""A tag that the model lacks keeps some older rows too, or it would vanish with them."""
_PAUSE = 1.0
"""Seconds between tries at a log that could not be read, since failing may be slow."""


class _Update(NamedTuple):
    """What was read from the log. Turning it into arrays is slow, and waits until the log is free again."""

    overlay: Overlay
    """With any new tags. It has no memory if all the rows were read afresh."""
    rows: dict[int, Feedback]
    examples: list[int] | None = None
    """Where the window has moved: the numbers of the rows before it that still vote."""
    corrections: Mapping[int, Feedback] = {}
    """Later rows about the examples' posts. They are too old to vote, but may overrule the examples."""


class Follower:
    def __init__(self, log: ModelLog) -> None:
        self.log = log
        self._lock = threading.Lock()
        self._model = log.model
        """Without the users that the log has erased."""
        self._position = Position()
        self._verdicts = Verdicts()
        self._unknown: set[str] = set()
        """The tags that rows have rejected or known, and that nobody has accepted yet."""
        self._problem, self._next_try = "", 0.0
        self._standing = _without_log(log.model)

    def standing(self) -> Standing:
        """As the log is now. If it cannot be read, as it last was: suggestions must go on."""
        with self._lock:
            if time.monotonic() >= self._next_try:
                self._catch_up()
            return self._standing

    def waiting(self) -> int | None:
        """How many rows the model has not been trained on, or None if the log cannot be read."""
        try:
            with self.log.reading() as reader:
                return reader.count() if reader else 0
        except FeedbackError as error:
            logger.warning(error)
            return None

    def _catch_up(self) -> None:
        try:
            with self.log.reading() as reader:
                now = reader.position() if reader else Position()
                update = self._read(reader, now) if reader and now != self._position else None
        except FeedbackError as error:
            if str(error) != self._problem:
                logger.warning(f"Going on without the latest feedback: {error}")
            self._problem, self._next_try = str(error), time.monotonic() + _PAUSE
            return
        if update:
            self._standing = self._standing.with_overlay(self._applied(update, _start(now)))
        elif now != self._position:
            self._standing = _without_log(self._model)
        self._problem, self._position = "", now

    def _read(self, reader: LogReader, now: Position) -> _Update:
        """Rows that were read before are not read again, since that would hold up a suggestion."""
        was, overlay, start = self._position, self._standing.overlay, _start(now)
        if not overlay or now.epoch != was.epoch or now.last < was.last:
            self._model = model = self._model.with_erasures(reader.erasures())
            overlay = Overlay.of(model, Amended.of(model.vocabulary, model.with_edits(reader.edits()).edits))
        elif start == _start(was):
            rows = reader.rows(was.last)
            overlay = overlay.with_tags([tag for row in rows.values() for tag in sorted(row.accepted)])
            if self._can_extend(overlay):
                return _Update(overlay, rows)
        tags = reader.tags()
        overlay = overlay.with_tags(tags)
        new = compress(tags, overlay.vocabulary.index.find_all(tags) >= len(self._model.vocabulary))
        examples = reader.examples(new, start, _EXAMPLES, _MOST_EXAMPLES)
        # Rows that came and went unread might have overruled an example.
        has_read_all = (
            was.last >= start and overlay.memory and np.isin(examples, overlay.memory.numbers).all()
        )
        if has_read_all and self._can_extend(overlay):
            return _Update(overlay, reader.rows(was.last), examples)
        rows = {number: reader.row(number) for number in examples} | reader.rows(start)
        corrections = {number: reader.row(number) for number in reader.later_rows(examples, start)}
        return _Update(replace(overlay, memory=None), rows, examples, corrections)

    def _can_extend(self, overlay: Overlay) -> bool:
        """A verdict on a tag that did not exist was dropped, so it must be read again once the tag does."""
        is_same = overlay.vocabulary is self._standing.model.vocabulary
        return is_same or len(overlay.vocabulary.lacking([*self._unknown])) == len(self._unknown)

    def _applied(self, update: _Update, start: int) -> Overlay:
        overlay, vocabulary = update.overlay, update.overlay.vocabulary
        if overlay.memory is None:
            self._verdicts, self._unknown = Verdicts(), set()
        if not (memory := remember(overlay.memory, update.rows, vocabulary, self._model)):
            return overlay
        if overruled := self._overruled({**update.rows, **update.corrections}, vocabulary):
            memory = memory.without(overruled)
        if update.examples is not None:
            memory = memory.only((memory.numbers > start) | np.isin(memory.numbers, update.examples))
            self._verdicts.keep_only(set(memory.numbers.tolist()))
        return replace(overlay, memory=with_names(memory, vocabulary, self._model))

    def _overruled(self, rows: dict[int, Feedback], vocabulary: Amended) -> set[Verdict]:
        names = list({tag for row in rows.values() for tag in (*row.accepted, *row.rejected, *row.known)})
        numbers = dict(zip(names, vocabulary.index.find_all(names).tolist(), strict=True))
        self._unknown.update(name for name in names if numbers[name] == UNKNOWN)
        overruled: set[Verdict] = set()
        for number, row in sorted(rows.items()):
            overruled |= self._verdicts.add(number, row, numbers.__getitem__)
        return overruled


def _without_log(model: Model) -> Standing:
    overlay = Overlay.of(model, Amended.of(model.vocabulary, model.edits)) if model.edits else None
    return Standing.of(model, overlay)


def _start(position: Position) -> int:
    """The number of the last row before the window."""
    return max(position.last - WINDOW, 0) // _STEP * _STEP
