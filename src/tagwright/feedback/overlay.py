"""Any method's results, with tags merged and feedback counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import PADDING, Ranking, pack_dense_pairs
from tagwright.core.runtime import Runtime
from tagwright.feedback.amended import Amended
from tagwright.feedback.memory import NOBODY, Memory, hashes_of
from tagwright.feedback.trend import Trained, trend
from tagwright.feedback.votes import TAG_BITS, Votes
from tagwright.methods.proposals import TagEvidence
from tagwright.storage.model import Model

_DEPTH = 32
"""The method ranks this many tags at least, since votes may raise any of them. Further ones start at 0."""
_POSTS_AT_ONCE = 2048


@dataclass(frozen=True)
class Overlay:
    """It answers as a method does, in the numbers of the amended vocabulary."""

    model: Model
    vocabulary: Amended
    trained: Trained
    memory: Memory | None = None

    @classmethod
    def of(cls, model: Model, vocabulary: Amended) -> Self:
        counts = np.pad(model.tag_counts, (0, len(vocabulary) - len(model.vocabulary)))
        for tag, into in vocabulary.index.merged.items():
            counts[into], counts[tag] = counts[into] + counts[tag], 0
        return cls(model, vocabulary, Trained(counts, int(counts.sum()), model.posts))

    def with_tags(self, tags: Sequence[str]) -> Self:
        vocabulary = self.vocabulary.with_tags(tags)
        if vocabulary is self.vocabulary:
            return self
        return replace(self.of(self.model, vocabulary), memory=self.memory)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        rows = range(len(queries))
        parts = (queries.slice(rows[start : start + _POSTS_AT_ONCE]) for start in rows[::_POSTS_AT_ONCE])
        return Ranking.stack([self._rank(part, k, runtime) for part in parts])

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        own = self._members(tags)
        wanted = pack_dense_pairs(np.broadcast_to(tags, (len(queries), len(tags)))).ravel()
        cells, scores = wanted[:0], np.empty(0, np.float32)
        if len(own):
            scores = self.model.method.score(self._for_method(queries), own, runtime)
            cells = pack_dense_pairs(np.broadcast_to(self.vocabulary.index.after_merges(own), scores.shape))
        distinct, pooled = _pooled(cells.ravel(), scores.ravel(), wanted)
        voted = self._voted(self._votes(queries), distinct, pooled)
        return voted[distinct.searchsorted(wanted)].reshape(len(queries), len(tags))

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        own = tags[tags < len(self.model.vocabulary)]
        found = self.model.method.explain(self._for_method(query), own, runtime) if len(own) else []
        by_tag = dict(zip(own.tolist(), found, strict=True))
        return [self._with_habits(by_tag.get(tag, TagEvidence()), query, tag) for tag in tags.tolist()]

    def _rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        depth = min(max(k + len(self.vocabulary.index.merged), _DEPTH), len(self.model.vocabulary))
        ranking = self.model.method.rank(self._for_method(queries), depth, runtime)
        filled, votes = ranking.tags != PADDING, self._votes(queries)
        ranked = pack_dense_pairs(self.vocabulary.index.after_merges(ranking.tags))[filled]
        proposed = ranked[:0] if votes is None else votes.cells[votes.accepted > 0]
        cells, scores = _pooled(ranked, ranking.scores[filled], proposed)
        return _best(cells, self._voted(votes, cells, scores), len(queries), k)

    def _for_method(self, queries: Dataset) -> Dataset:
        size = len(self.model.vocabulary)
        known = queries.known.where(queries.known.indices < size)._replace(width=size)
        tags = queries.tags._replace(width=size)
        return replace(queries, vocabulary=self.model.vocabulary, tags=tags, known=known)

    def _members(self, tags: Ids) -> Ids:
        """The model's own tags among these, and those that were merged into them."""
        wanted = set(tags.tolist())
        wanted |= {tag for tag, into in self.vocabulary.index.merged.items() if into in wanted}
        return np.array(sorted(tag for tag in wanted if tag < len(self.model.vocabulary)), np.int32)

    def _votes(self, queries: Dataset) -> Votes | None:
        return Votes.on(queries.posts, self.memory, self.model, self.trained) if self.memory else None

    def _voted(self, votes: Votes | None, cells: Offsets, scores: Doubles) -> Floats:
        if votes is None or self.memory is None:
            return scores.astype(np.float32)
        return votes.applied(cells, scores, trend(cells & TAG_BITS, self.memory, self.trained))

    def _with_habits(self, grounds: TagEvidence, query: Dataset, tag: int) -> TagEvidence:
        if not self.memory:
            return grounds
        rows = self.memory.accepted.entry_rows()[self.memory.accepted.indices == tag]
        user, item = hashes_of([query.posts.strings(field)[0] for field in ("user", "item")])
        return replace(
            grounds,
            user_uses=grounds.user_uses + int(user != NOBODY and (self.memory.users[rows] == user).sum()),
            item_uses=grounds.item_uses + int(item != NOBODY and (self.memory.items[rows] == item).sum()),
        )


def _pooled(cells: Offsets, scores: Floats, unscored: Offsets) -> tuple[Offsets, Doubles]:
    """Each cell once, rising. Merged tags share a cell, which gets the chance that any of them is right."""
    distinct, places = np.unique(np.concatenate([cells, unscored]), return_inverse=True)
    none_right = np.ones(len(distinct))
    np.multiply.at(none_right, places[: len(cells)], 1 - scores.astype(np.float64))
    highest = np.zeros(len(distinct))  # A tiny score is lost in the product.
    np.maximum.at(highest, places[: len(cells)], scores.astype(np.float64))
    return distinct, np.maximum(1 - none_right, highest)


def _best(cells: Offsets, scores: Floats, height: int, k: int) -> Ranking:
    rows = cells >> 32
    order = np.lexsort((-scores, rows))
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    kept = places < k
    ranking = Ranking.empty(height, k)
    ranking.tags[rows[kept], places[kept]] = cells[order[kept]] & TAG_BITS
    ranking.scores[rows[kept], places[kept]] = scores[order[kept]]
    return ranking
