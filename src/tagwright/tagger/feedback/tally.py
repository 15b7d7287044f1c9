"""How often feedback has accepted each tag."""

from collections import Counter
from contextlib import suppress
from functools import lru_cache

from tagwright.data.vocabulary import Vocabulary
from tagwright.errors import FeedbackError
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Position
from tagwright.tagger.feedback.amended import Amended


class Tally:
    """Of the rows after the watermark. It reads only those that it has not yet counted."""

    def __init__(self, watermark: int) -> None:
        self.rows = 0
        self._watermark = watermark
        self._position = Position()
        self._spellings: Counter[str] = Counter()
        self._by_tag = lru_cache(1)(self._number)

    def of(self, vocabulary: Vocabulary, log: FeedbackLog) -> tuple[Counter[int], frozenset[int]]:
        """The counts, and the tags that are counted or edited."""
        with suppress(FeedbackError), log.reading() as reader:  # The follower has reported any error.
            was, now = self._position, reader.position() if reader else Position()
            if reader and now.epoch == was.epoch and now.last >= was.last:
                rows = reader.rows(was.last, self._watermark)
                self._spellings.update(tag for row in rows.values() for tag in set(row.accepted))
                self.rows += len(rows)
            else:
                self._spellings = Counter(reader.uses(self._watermark) if reader else {})
                self.rows = reader.count(self._watermark) if reader else 0
            self._position = now
        return self._by_tag(vocabulary, self._position)

    def _number(self, vocabulary: Vocabulary, _: Position) -> tuple[Counter[int], frozenset[int]]:
        uses: Counter[int] = Counter()
        numbers = vocabulary.index.find_all(list(self._spellings)).tolist()
        for tag, count in zip(numbers, self._spellings.values(), strict=True):
            if tag >= 0:  # Or else it has arrived since this vocabulary was made.
                uses[tag] += count
        return uses, frozenset(uses).union(vocabulary.edited() if isinstance(vocabulary, Amended) else ())
