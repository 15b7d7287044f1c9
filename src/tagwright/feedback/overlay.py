"""Lay feedback over any method: merge the scores of merged tags, and then count the votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import PADDING, Ranking, pack_dense_pairs
from tagwright.core.runtime import Runtime
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.feedback.votes import TAG_MASK, FeedbackVotes, TagFrequencies, compute_trends
from tagwright.feedback.window import NO_NAME, Window, hash_names
from tagwright.methods.proposals import TagEvidence
from tagwright.storage.model import Model

_MIN_CANDIDATES = 32
"""The method ranks this many tags at least, since votes may raise any of them. Further ones start at 0."""
_BATCH_POSTS = 2048


@dataclass(frozen=True)
class Overlay:
    """Has the `rank`, `score` and `explain` of a `Method`, in the tag ids of the edited vocabulary."""

    model: Model
    vocabulary: EditedVocabulary
    frequencies: TagFrequencies
    window: Window | None = None

    @classmethod
    def create(cls, model: Model, vocabulary: EditedVocabulary, window: Window | None = None) -> Self:
        counts = np.pad(model.tag_counts, (0, len(vocabulary) - len(model.vocabulary)))
        for tag_id, target_id in vocabulary.index.merged.items():
            counts[target_id], counts[tag_id] = counts[target_id] + counts[tag_id], 0
        return cls(model, vocabulary, TagFrequencies(counts, int(counts.sum())), window)

    def with_tags(self, tags: Sequence[str]) -> Self:
        vocabulary = self.vocabulary.with_tags(tags)
        return self if vocabulary is self.vocabulary else self.create(self.model, vocabulary, self.window)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        rows = range(len(queries))
        batches = (queries.slice(rows[start : start + _BATCH_POSTS]) for start in rows[::_BATCH_POSTS])
        return Ranking.stack([self._rank_batch(batch, k, runtime) for batch in batches])

    def score(self, queries: Dataset, tag_ids: Ids, runtime: Runtime) -> Floats:
        wanted = pack_dense_pairs(np.broadcast_to(tag_ids, (len(queries), len(tag_ids)))).ravel()
        scored, scores = wanted[:0], np.empty(0, np.float32)
        if len(trained_ids := self._expand_merges(tag_ids)):
            scores = self.model.method.score(self._drop_new_tags(queries), trained_ids, runtime)
            merged_ids = self.vocabulary.index.apply_merges(trained_ids)
            scored = pack_dense_pairs(np.broadcast_to(merged_ids, scores.shape))
        pairs, merged_scores = _merge_scores(scored.ravel(), scores.ravel(), wanted)
        adjusted = self._apply_votes(self._collect_votes(queries), pairs, merged_scores)
        return adjusted[pairs.searchsorted(wanted)].reshape(len(queries), len(tag_ids))

    def explain(self, query: Dataset, tag_ids: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_tag: dict[int, TagEvidence] = {}
        if len(trained_ids := tag_ids[tag_ids < len(self.model.vocabulary)]):
            found = self.model.method.explain(self._drop_new_tags(query), trained_ids, runtime)
            by_tag = dict(zip(trained_ids.tolist(), found, strict=True))
        return [self._add_uses(by_tag.get(tag, TagEvidence()), query, tag) for tag in tag_ids.tolist()]

    def _rank_batch(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        depth = min(max(k + len(self.vocabulary.index.merged), _MIN_CANDIDATES), len(self.model.vocabulary))
        ranking = self.model.method.rank(self._drop_new_tags(queries), depth, runtime)
        is_ranked, votes = ranking.tags != PADDING, self._collect_votes(queries)
        ranked = pack_dense_pairs(self.vocabulary.index.apply_merges(ranking.tags))[is_ranked]
        voted_for = ranked[:0] if votes is None else votes.pairs[votes.weight_for > 0]
        pairs, scores = _merge_scores(ranked, ranking.scores[is_ranked], voted_for)
        return _select_top_k(pairs, self._apply_votes(votes, pairs, scores), len(queries), k)

    def _drop_new_tags(self, queries: Dataset) -> Dataset:
        """Return the queries in the model's own vocabulary, which is all that its method knows."""
        n_tags = len(self.model.vocabulary)
        known = queries.known.where(queries.known.indices < n_tags)._replace(width=n_tags)
        tags = queries.tags._replace(width=n_tags)
        return replace(queries, vocabulary=self.model.vocabulary, tags=tags, known=known)

    def _expand_merges(self, tag_ids: Ids) -> Ids:
        """Return the model's own tags among these, and those that were merged into them."""
        wanted = set(tag_ids.tolist())
        wanted |= {tag_id for tag_id, target in self.vocabulary.index.merged.items() if target in wanted}
        return np.array(sorted(tag_id for tag_id in wanted if tag_id < len(self.model.vocabulary)), np.int32)

    def _collect_votes(self, queries: Dataset) -> FeedbackVotes | None:
        if not self.window:
            return None
        return FeedbackVotes.collect(queries.posts, self.window, self.model, self.frequencies)

    def _apply_votes(self, votes: FeedbackVotes | None, pairs: Offsets, scores: Doubles) -> Floats:
        if votes is None or self.window is None:
            return scores.astype(np.float32)
        trends = compute_trends(pairs & TAG_MASK, self.window, self.frequencies)
        return votes.adjust_scores(pairs, scores, trends)

    def _add_uses(self, evidence: TagEvidence, query: Dataset, tag_id: int) -> TagEvidence:
        """Add the rows in which the query's user, and its item, had this tag."""
        if not (window := self.window):
            return evidence
        rows = window.accepted.entry_rows()[window.accepted.indices == tag_id]
        user, item = hash_names([query.posts.strings(field)[0] for field in ("user", "item")])
        return replace(
            evidence,
            user_uses=evidence.user_uses + int(user != NO_NAME and (window.users[rows] == user).sum()),
            item_uses=evidence.item_uses + int(item != NO_NAME and (window.items[rows] == item).sum()),
        )


def _merge_scores(scored: Offsets, scores: Floats, unscored: Offsets) -> tuple[Offsets, Doubles]:
    """Return each pair once, sorted, and its score. Merged tags get the chance that any of them is right."""
    pairs, positions = np.unique(np.concatenate([scored, unscored]), return_inverse=True)
    none_right = np.ones(len(pairs))
    np.multiply.at(none_right, positions[: len(scored)], 1 - scores.astype(np.float64))
    highest = np.zeros(len(pairs))  # A tiny score is lost in the product.
    np.maximum.at(highest, positions[: len(scored)], scores.astype(np.float64))
    return pairs, np.maximum(1 - none_right, highest)


def _select_top_k(pairs: Offsets, scores: Floats, n_rows: int, k: int) -> Ranking:
    rows = pairs >> 32
    order = np.lexsort((-scores, rows))
    ranks = np.arange(len(rows)) - rows.searchsorted(rows)
    kept = ranks < k
    ranking = Ranking.empty(n_rows, k)
    ranking.tags[rows[kept], ranks[kept]] = pairs[order[kept]] & TAG_MASK
    ranking.scores[rows[kept], ranks[kept]] = scores[order[kept]]
    return ranking
