"""Follow a feedback log that any process may write to, and give snapshots of the model with it applied.

A snapshot depends on the log alone, not on when the log was read, so every worker gives the same answer.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import FeedbackError
from tagwright.feedback.exclusions import Exclusions
from tagwright.feedback.judgements import Judgement, JudgementIndex
from tagwright.feedback.overlay import Overlay
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.feedback.window import Window
from tagwright.storage.feedback_rows import Feedback
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.transactions import LogPosition, ReadTransaction

logger = logging.getLogger(__name__)

WINDOW_ROWS = 4096
"""The latest rows vote: this many, and up to `WINDOW_STEP` more, since old ones leave in steps."""
WINDOW_STEP = 512
_EXAMPLES_PER_TAG, _MAX_EXAMPLES = 3, 1024
"""A tag that the model lacks keeps some older rows as its examples, or it would vanish with them."""
_RETRY_SECONDS = 1.0
"""The pause between tries at a log that could not be read, since failing may be slow."""
MAX_SCORED_PAIRS = 1 << 17
"""The most (post, tag) pairs that are scored at once. A method may gather a hundred numbers for each."""
_MAX_RANKED_PAIRS = 1 << 24
_MAX_DESCRIBED_TAGS = 4096
_LOG_START = LogPosition()


class Snapshot:
    """A model with its feedback and tag edits, as they are at one moment. A call uses one throughout.

    Attributes:
        model: The model as it was trained, less any erased users.
        overlay: Its feedback and tag edits, if it has any.
        vocabulary: Its tags, with the edits and the new tags.
        tag_counts: How many training posts have each of those.
        method: What ranks and scores those tags: the overlay, or else the model's own method.
        exclusions: Which of those tags must not be offered together.
        describe_tag: Returns a tag's label in a language and its identifier. It keeps the latest results.
    """

    def __init__(self, model: Model, overlay: Overlay | None = None) -> None:
        self.model, self.overlay = model, overlay
        self.vocabulary: Vocabulary = overlay.vocabulary if overlay else model.vocabulary
        self.tag_counts = overlay.tag_counts if overlay else model.tag_counts
        self.method = overlay or model.method
        self.exclusions = Exclusions(model, overlay)
        self.has_deprecated_tags = bool(self.vocabulary.deprecated.any())
        self.describe_tag = lru_cache(_MAX_DESCRIBED_TAGS)(partial(_describe_tag, self.vocabulary))

    def encode(self, posts: Posts, runtime: Runtime) -> Dataset:
        """Turn posts into queries, as `Views.encode` does, with the tags that feedback has added."""
        return self.model.views.encode(posts, self.vocabulary, runtime)

    def split_for_scoring(self, n_posts: int, n_scored_tags: int) -> list[range]:
        """Split posts into batches that are small enough for `method.score`."""
        # A method that cannot score chosen tags ranks all of them.
        step = max(1, min(MAX_SCORED_PAIRS // n_scored_tags, _MAX_RANKED_PAIRS // len(self.vocabulary)))
        return [range(start, min(start + step, n_posts)) for start in range(0, n_posts, step)]

    def score(self, posts: Posts, tag_ids: Ids, runtime: Runtime) -> Floats:
        """Return (posts, tags): the scores of the given tags, wherever they would rank."""
        batches = (posts.take(rows) for rows in self.split_for_scoring(len(posts), len(tag_ids)))
        scores = [self.method.score(self.encode(batch, runtime), tag_ids, runtime) for batch in batches]
        return np.concatenate(scores)


def _describe_tag(vocabulary: Vocabulary, tag_id: int, language: str | None) -> tuple[str, str]:
    return vocabulary.label(tag_id, language), vocabulary.identifier(tag_id)


class _Update(NamedTuple):
    """What was read from the log. Turning it into arrays is slow, and waits until the log is free again."""

    overlay: Overlay
    """With any new tags. It has no window if all the rows were read afresh."""
    rows: dict[int, Feedback]
    examples: list[int] | None = None
    """If the window has moved: the numbers of the rows before it that still vote."""
    corrections: Mapping[int, Feedback] = {}
    """Later rows about the examples' posts. They are too old to vote, but may overrule the examples."""


class LogReader:
    """Keeps up with a model's log, and reads only what is new. Threads may share it."""

    def __init__(self, log: ModelLog) -> None:
        self.log = log
        self._lock = threading.Lock()
        self._model = log.model
        self._position = LogPosition()
        self._judgements = JudgementIndex()
        self._unknown_tags: set[str] = set()  # Rows have rejected or known these, and none has accepted them.
        self._last_error, self._retry_at = "", 0.0
        self._snapshot = self._snapshot_without_log()

    def snapshot(self) -> Snapshot:
        """Return the model with the log as it is. If that is unreadable, warn and use it as it last was."""
        with self._lock:
            never_had_log = self._position == _LOG_START and self.log.is_absent()
            if not never_had_log and time.monotonic() >= self._retry_at:
                self._catch_up()
            return self._snapshot

    def count_pending(self) -> int | None:
        """Count the rows that the model has not been trained on, or return None if the log is unreadable."""
        try:
            with self.log.begin_read() as reader:
                return reader.count_pending() if reader else 0
        except FeedbackError as error:
            logger.warning(error)
            return None

    def _catch_up(self) -> None:
        try:
            with self.log.begin_read() as reader:
                position = reader.position() if reader else LogPosition()
                has_changed = position != self._position
                update = self._read_update(reader, position) if reader and has_changed else None
        except FeedbackError as error:
            if str(error) != self._last_error:
                logger.warning(f"Going on without the latest feedback: {error}")
            self._last_error, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            return
        if update:
            overlay = self._apply_update(update, _window_start(position))
            self._snapshot = Snapshot(overlay.model, overlay)
        elif has_changed:
            self._snapshot = self._snapshot_without_log()
        self._last_error, self._position = "", position

    def _read_update(self, reader: ReadTransaction, position: LogPosition) -> _Update:
        """Read as few rows as will do, since reading them all again would hold up a suggestion."""
        previous, overlay, start = self._position, self._snapshot.overlay, _window_start(position)
        if not overlay or position.epoch != previous.epoch or position.last_row < previous.last_row:
            self._model = model = self._model.with_erasures(reader.erasures())
            edits = model.with_edits(reader.edits()).edits
            overlay = Overlay.create(model, EditedVocabulary.from_edits(model.vocabulary, edits))
        elif start == _window_start(previous):
            rows = reader.voting_rows(previous.last_row)
            overlay = overlay.with_tags([tag for row in rows.values() for tag in sorted(row.accepted)])
            if self._can_extend(overlay):
                return _Update(overlay, rows)

        tags = reader.accepted_tags()
        overlay = overlay.with_tags(tags)
        new_tags = compress(tags, overlay.vocabulary.index.find_all(tags) >= len(self._model.vocabulary))
        examples = reader.find_examples(new_tags, start, _EXAMPLES_PER_TAG)[-_MAX_EXAMPLES:]
        # Rows that came and went unread might have overruled an example.
        has_examples = overlay.window and np.isin(examples, overlay.window.numbers).all()
        if previous.last_row >= start and has_examples and self._can_extend(overlay):
            return _Update(overlay, reader.voting_rows(previous.last_row), examples)

        rows = {number: reader.row(number) for number in examples} | reader.voting_rows(start)
        corrections = {number: reader.row(number) for number in reader.find_later_rows(examples, start)}
        return _Update(Overlay.create(overlay.model, overlay.vocabulary), rows, examples, corrections)

    def _can_extend(self, overlay: Overlay) -> bool:
        """Return False if a tag has come to exist whose earlier judgements were dropped for lack of it."""
        if overlay.vocabulary is self._snapshot.vocabulary:
            return True
        return len(overlay.vocabulary.find_missing([*self._unknown_tags])) == len(self._unknown_tags)

    def _apply_update(self, update: _Update, start: int) -> Overlay:
        window, vocabulary = update.overlay.window, update.overlay.vocabulary
        if window is None:
            self._judgements, self._unknown_tags = JudgementIndex(), set()
        if update.rows:
            added = Window.from_rows(update.rows, vocabulary, self._model)
            window = window.concatenate(added) if window else added
        if not window:
            return update.overlay
        if overruled := self._add_judgements({**update.rows, **update.corrections}, vocabulary):
            window = window.drop_judgements(overruled)
        if update.examples is not None:
            window = window.filter((window.numbers > start) | np.isin(window.numbers, update.examples))
            self._judgements.keep_only(set(window.numbers.tolist()))
        recent = update.overlay.recent.extend(update.rows, self._model)
        return replace(update.overlay, window=window.add_name_rows(vocabulary, self._model), recent=recent)

    def _add_judgements(self, rows: dict[int, Feedback], vocabulary: Vocabulary) -> set[Judgement]:
        """Index the rows' judgements, and return the earlier ones that they overrule."""
        tags = list({tag for row in rows.values() for tag in (*row.accepted, *row.rejected, *row.known)})
        tag_ids = dict(zip(tags, vocabulary.index.find_all(tags).tolist(), strict=True))
        self._unknown_tags.update(tag for tag in tags if tag_ids[tag] == UNKNOWN)
        overruled: set[Judgement] = set()
        for number, row in sorted(rows.items()):
            overruled |= self._judgements.add(number, row, tag_ids.__getitem__)
        return overruled

    def _snapshot_without_log(self) -> Snapshot:
        if not (model := self._model).edits:
            return Snapshot(model)
        vocabulary = EditedVocabulary.from_edits(model.vocabulary, model.edits)
        return Snapshot(model, Overlay.create(model, vocabulary))


class PendingTagCounter:
    """Counts how often the rows that a model has not learnt accept each tag. It reads only new rows."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._position = LogPosition()
        self._by_spelling: Counter[str] = Counter()
        self._cached_counts = lru_cache(1)(lambda snapshot, _position: self._count_by_id(snapshot))

    def count(self, snapshot: Snapshot, log: ModelLog) -> tuple[Counter[int], frozenset[int]]:
        """Return the counts by tag id, and the ids of all the tags that the log has used or edited."""
        with suppress(FeedbackError), log.begin_read() as reader:  # Taking the snapshot reported any error.
            previous, position = self._position, reader.position() if reader else LogPosition()
            if reader and position.epoch == previous.epoch and position.last_row >= previous.last_row:
                rows = reader.voting_rows(previous.last_row)
                self._by_spelling.update(tag for row in rows.values() for tag in set(row.accepted))
                self.n_rows += len(rows)
            else:
                self._by_spelling = Counter(reader.count_pending_tags() if reader else {})
                self.n_rows = reader.count_pending() if reader else 0
            self._position = position
        return self._cached_counts(snapshot, self._position)

    def _count_by_id(self, snapshot: Snapshot) -> tuple[Counter[int], frozenset[int]]:
        overlay, counts = snapshot.overlay, Counter[int]()
        tag_ids = snapshot.vocabulary.index.find_all(list(self._by_spelling)).tolist()
        for tag_id, count in zip(tag_ids, self._by_spelling.values(), strict=True):
            if tag_id != UNKNOWN:  # Or else it has arrived since the snapshot.
                counts[tag_id] += count
        if overlay and overlay.window:
            counts -= Counter(overlay.window.withdrawn.indices.tolist())
        return counts, frozenset(counts).union(overlay.vocabulary.edited_tag_ids() if overlay else ())


def _window_start(position: LogPosition) -> int:
    """Return the number of the last row before the window."""
    return max(position.last_row - WINDOW_ROWS, 0) // WINDOW_STEP * WINDOW_STEP
