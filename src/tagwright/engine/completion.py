"""The commonest tags that begin as the author has begun."""

import heapq
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from tagwright.core.vocabulary import Vocabulary
from tagwright.engine.labels import Labels
from tagwright.engine.name_search import NameSearch
from tagwright.engine.standing import Standing
from tagwright.feedback.amended import Amended
from tagwright.feedback.tally import Tally
from tagwright.storage.model import Model
from tagwright.storage.model_log import ModelLog


class Completer:
    """The model's names are indexed once, on first use. The few tags that the log touches are kept apart."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._of_model = lru_cache(4)(self._index_model)
        self._of_log = lru_cache(4)(self._index_log)
        self._tally = Tally()

    def commonest(
        self, standing: Standing, log: ModelLog, prefix: str, k: int, language: str | None
    ) -> tuple[dict[int, int], int]:
        """How many posts have each of the tags that fit, and how many there are in all."""
        vocabulary = standing.model.vocabulary
        with self._lock:
            uses, touched = self._tally.of(standing, log)
            untouched = (
                tag
                for tag in self._of_model(language).matches(prefix)
                if tag not in touched and not vocabulary.deprecated[tag]
            )
            of_log = self._of_log(vocabulary, touched, language).matches(prefix)
        found = (*islice(untouched, k), *of_log)
        counts = {tag: int(standing.model.tag_counts[tag]) + uses[tag] for tag in found}
        # A tag that only an edit has named is not in use.
        real = (tag for tag, count in counts.items() if count or tag < len(self._model.vocabulary))
        best = heapq.nsmallest(k, real, key=lambda tag: (-counts[tag], tag))
        return {tag: counts[tag] for tag in best}, self._model.posts + self._tally.rows

    def _index_model(self, language: str | None) -> NameSearch:
        vocabulary = self._model.vocabulary
        labels, names = Labels(vocabulary), vocabulary.names
        return NameSearch(
            (tag, name)
            for tag in np.argsort(-self._model.tag_counts, kind="stable").tolist()
            for name in (
                _names(vocabulary, labels, tag, language) if tag < vocabulary.n_listed else [names[tag]]
            )
        )

    def _index_log(self, vocabulary: Vocabulary, tags: frozenset[int], language: str | None) -> NameSearch:
        """A tag is also found by the names that it had, and those of the tags that were merged into it."""
        base, merged = (
            self._model.vocabulary,
            vocabulary.index.merged if isinstance(vocabulary, Amended) else {},
        )
        labels = Labels(vocabulary)
        return NameSearch(
            (merged.get(tag, tag), name)
            for tag in tags
            if not vocabulary.deprecated[merged.get(tag, tag)]
            for name in (
                *_names(vocabulary, labels, tag, language),
                base.name(tag) if tag < len(base) else "",
            )
        )


def _names(vocabulary: Vocabulary, labels: Labels, tag: int, language: str | None) -> Iterator[str]:
    yield from {vocabulary.name(tag), labels.shown(tag, language), *vocabulary.aliases(tag)}
