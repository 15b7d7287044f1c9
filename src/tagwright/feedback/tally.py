"""How often feedback has accepted each tag."""

from collections import Counter
from contextlib import suppress
from functools import lru_cache

from tagwright.engine.standing import Standing
from tagwright.errors import FeedbackError
from tagwright.feedback.amended import Amended
from tagwright.storage.feedback_rows import Position
from tagwright.storage.model_log import ModelLog


class Tally:
    """Of the rows that the model has not learnt. It reads only those that it has not yet counted."""

    def __init__(self) -> None:
        self.rows = 0
        self._position = Position()
        self._spellings: Counter[str] = Counter()
        self._by_tag = lru_cache(1)(self._number)

    def of(self, standing: Standing, log: ModelLog) -> tuple[Counter[int], frozenset[int]]:
        """The counts, and the tags that are counted or edited."""
        with suppress(FeedbackError), log.reading() as reader:  # The follower has reported any error.
            was, now = self._position, reader.position() if reader else Position()
            if reader and now.epoch == was.epoch and now.last >= was.last:
                rows = reader.rows(was.last)
                self._spellings.update(tag for row in rows.values() for tag in set(row.accepted))
                self.rows += len(rows)
            else:
                self._spellings = Counter(reader.uses() if reader else {})
                self.rows = reader.count() if reader else 0
            self._position = now
        return self._by_tag(standing, self._position)

    def _number(self, standing: Standing, _: Position) -> tuple[Counter[int], frozenset[int]]:
        vocabulary, uses = standing.model.vocabulary, Counter[int]()
        numbers = vocabulary.index.find_all(list(self._spellings)).tolist()
        for tag, count in zip(numbers, self._spellings.values(), strict=True):
            if tag >= 0:  # Or else it has arrived since this vocabulary was made.
                uses[tag] += count
        if standing.overlay and standing.overlay.memory:
            uses -= Counter(standing.overlay.memory.withdrawn.indices.tolist())
        return uses, frozenset(uses).union(vocabulary.edited() if isinstance(vocabulary, Amended) else ())
