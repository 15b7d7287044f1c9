"""What the recent rows of feedback say about a post's tags, as features that mean the same on any collection.

The voters are the rows most similar to the post, the latest rows of its user, and the latest of its item.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from tagwright.arrays import Array, Floats, Hashes, Ids
from tagwright.core.duplicates import content_hashes
from tagwright.core.ranking import PADDING, Ranking, pack_dense_pairs
from tagwright.core.vocabulary import Vocabulary
from tagwright.feedback.context import Context, RankedPosts
from tagwright.feedback.window import (
    NO_NAME,
    Window,
    count_model_posts,
    hash_names,
    sketch_names,
    sketch_posts,
)
from tagwright.kernels.retrieval import count_votes, normalise_weights, search_index, top_voted
from tagwright.kernels.sketches import (
    count_mentions,
    measure_name_shares,
    measure_triggers,
    solve_local_ridge,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.auto.ranker import name_columns
from tagwright.methods.proposals import PlainFeatures
from tagwright.storage.model import Model

_N_SIMILAR = 40
_N_LATEST = 32
"""The most rows that vote for being the user's, and likewise the item's."""
_N_CANDIDATES = 24
"""How many tags each kind of voter proposes."""
_N_COMMONEST = 8
_PRIOR_POSTS = 20
"""A word that all of the first few rows have is their topic, and must not pass for a common one."""
_RIDGE = 1.0
_UNLIMITED_BUDGET = 2**62
_DECAYS = np.array([[0.9], [0.5]], np.float32) ** np.arange(_N_LATEST, dtype=np.float32)
"""A slow and a fast decay of a row's weight, by how many of the user's or the item's rows are later."""
_RECENT_ROWS = 32


@dataclass(frozen=True)
class WindowIndex:
    """A window made ready for searching. Each part is computed when a query first needs it."""

    window: Window
    model: Model
    vocabulary: Vocabulary
    model_counts: Array
    """(tags,): how many training posts have each tag of the edited vocabulary."""

    @cached_property
    def frequencies(self) -> Floats:
        """(buckets,): how many rows have each term. So a model of no posts learns which words are common."""
        return self.window.sketches.terms.column_counts().astype(np.float32)

    @cached_property
    def n_counted(self) -> float:
        return count_model_posts(self.model) + len(self.window) + _PRIOR_POSTS

    @cached_property
    def rows(self) -> Csr:
        return self.window.sketches.weigh(self.frequencies, self.n_counted)

    @cached_property
    def postings(self) -> Csr:
        return self.rows.transpose()

    @cached_property
    def examples(self) -> Csr:
        """(examples, tags): the accepted tags of the rows that have any, and do not stand for a name."""
        return self.window.accepted.take(np.flatnonzero(self.is_example))

    @cached_property
    def is_example(self) -> Array:
        return (self.window.accepted.lengths() > 0) & (self.window.numbers >= 0)

    @cached_property
    def uses(self) -> tuple[Ids, Floats, Floats]:
        """The accepted tags in rising order, how many rows have each, and how many of the latest few do.

        Each array ends with an entry for any other tag.
        """
        tags, positions, counts = np.unique(self.examples.indices, return_inverse=True, return_counts=True)
        age = self.examples.height - 1 - self.examples.entry_rows()
        recent = np.bincount(positions, np.exp(-age / _RECENT_ROWS), len(tags) + 1)
        all_tags = np.append(tags, len(self.vocabulary)).astype(np.int32)
        return all_tags, np.append(counts, 0).astype(np.float32), recent.astype(np.float32)

    @cached_property
    def commonest(self) -> Ids:
        tags, counts, _ = self.uses
        return tags[np.argsort(-counts[:-1], kind="stable")[:_N_COMMONEST]]

    @cached_property
    def facts(self) -> dict[str, float]:
        """The features that are the same for every post and tag."""
        (tags, counts, _), n_rows, n_posts = self.uses, self.examples.height, self.model.n_posts
        return {
            "rows": n_rows,
            "posts": n_posts,
            "share of rows": n_rows / max(n_rows + n_posts, 1),
            "tags a row": counts.sum() / max(n_rows, 1),
            "uses a tag": counts.sum() / len(tags),
        }


@dataclass(frozen=True)
class Evidence:
    """The rows that vote on a batch of posts."""

    index: WindowIndex
    batch: RankedPosts
    queries: Csr
    """The posts' terms, each with the number of the model's training posts that have it."""
    similar: Ranking
    """The most similar rows and their cosines, including any that only reject."""
    latest: dict[str, Ids]
    """For the user and the item, if the posts have them: (posts, voters), newest first."""
    context: Context | None
    context_weights: dict[str, Floats]

    @classmethod
    def collect(cls, batch: RankedPosts, index: WindowIndex, context: Context | None = None) -> Self:
        window, posts = index.window, batch.posts
        sketches = sketch_posts(posts, index.model)
        queries = sketches.weigh(index.frequencies, index.n_counted)
        similar = Ranking.from_top_k(search_index(index.postings, queries, _UNLIMITED_BUDGET, _N_SIMILAR))
        if window.contents.any():  # These rows have no text, so only a copy of their post finds them.
            same = _find_latest_rows(window.contents, content_hashes(posts))
            cosines = np.hstack([same >= 0, similar.scores], dtype=np.float32)
            similar = Ranking.sorted(np.hstack([same, similar.tags]), cosines).cut(_N_SIMILAR)
        latest = {
            field: _find_latest_rows(names * index.is_example, hash_names(posts.strings(field)))
            for field, names in (("user", window.users), ("item", window.items))
            if posts.has(field)
        }
        return cls(
            index,
            batch,
            sketches.frequencies,
            similar,
            latest,
            context,
            context.weigh(batch) if context else {},
        )

    def list_candidates(self) -> Ids:
        """Return (posts, tags), with repeats: the model's ranking, and the best of each kind of voter."""
        voters, n_posts = [(self.similar.tags, self.similar.scores**2)], len(self.similar)
        voters += [(rows, _DECAYS[0] * (rows >= 0)) for rows in self.latest.values()]
        if self.context:
            total = reduce(np.add, self.context_weights.values())
            voters.append((self.context.tile_rows(n_posts), np.maximum(total, 0)))
        voted = [top_voted(*voter, self.index.window.accepted, _N_CANDIDATES).ids for voter in voters]
        return np.hstack([self.batch.ranking.tags, *voted, np.tile(self.index.commonest, (n_posts, 1))])

    def describe_candidates(self) -> tuple[Pairs, PlainFeatures]:
        pairs = Pairs.distinct(self.list_candidates())
        return pairs, self.describe(pairs, merge_scores(self.batch.ranking, pairs))

    def describe(self, pairs: Pairs, scores: Floats) -> PlainFeatures:
        """Return the features of any (post, tag) pairs, given the model's scores for them."""
        index, ones = self.index, np.ones(len(pairs.rows), np.float32)
        tags, counts, recent = index.uses
        at = tags.searchsorted(pairs.columns)
        at[tags[at] != pairs.columns] = -1
        uses, model_uses = counts[at], index.model_counts[pairs.columns]
        n_rows, n_posts = index.examples.height, index.model.n_posts
        share, model_share = uses / max(n_rows, 1), (model_uses + 0.5) / (n_posts + 1)
        overall = (uses + model_uses + 0.1) / (n_rows + n_posts + 1)
        features: PlainFeatures = {name: value * ones for name, value in index.facts.items()}
        features |= {
            "score": scores,
            "uses": uses,
            "share": share,
            "model uses": model_uses,
            "overall share": overall,
            "trend": (uses + 2) / (model_share * n_rows + 2),
            "recent trend": (recent[at] + 0.5) / (overall * min(n_rows, _RECENT_ROWS) + 0.5),
        }
        features |= self._describe_similar(pairs, uses, share) | self._describe_names(pairs)
        if self.context:
            features["surprise"] = self.context.surprises[pairs.columns]
            weights = np.array(list(self.context_weights.values()))
            votes, _ = count_votes(
                self.context.tile_rows(len(self.similar)), weights, index.window.accepted, pairs
            )
            lifts = votes - share.astype(np.float32) * weights.sum(2)[:, pairs.rows]
            features |= name_columns("context", dict(zip(self.context_weights, lifts, strict=True)))
        return features | self._describe_history(pairs)

    def _describe_history(self, pairs: Pairs) -> PlainFeatures:
        """Measure how far the latest rows of the post's user, and of its item, had each tag."""
        features: PlainFeatures = {}
        for field, rows in self.latest.items():
            weights = (_DECAYS[:, None] * (rows >= 0)).astype(np.float32)
            (lately, last_few), _ = count_votes(rows, weights, self.index.window.accepted, pairs)
            total = weights[0].sum(1)[pairs.rows]
            features |= {
                f"{field} rows": total,
                f"{field} last few": last_few,
                f"{field} surprise": lately / (total + 1),
            }
        if "user" in self.latest and (history := self.index.model.method.user_history()):
            # A habit that the model knows of already is no news.
            uses, n_posts = history(self.batch.posts.strings("user"), pairs)
            features |= {"user posts": n_posts, "user model share": uses / (n_posts + 1)}
            features["user surprise"] -= features["user model share"]
        return features

    def _describe_similar(self, pairs: Pairs, uses: Array, share: Array) -> PlainFeatures:
        accepted = self.index.window.accepted
        accepts = (self.similar.tags >= 0) & (accepted.lengths()[self.similar.tags] > 0)
        rows, cosines = np.where(accepts, self.similar.tags, np.int32(PADDING)), self.similar.scores * accepts
        ridge, squares = solve_local_ridge(self.index.rows, rows, cosines, _RIDGE), cosines * cosines
        weightings = np.array(
            [ridge, cosines, normalise_weights(squares, 0.01), normalise_weights(squares**3)]
        )
        (by_ridge, total, votes, sharp), first = count_votes(rows, weightings, accepted, pairs)
        best_trigger, triggers = measure_triggers(self.queries, self.index.postings, accepted, pairs)
        return {
            "best trigger": best_trigger,
            "triggers": triggers,
            "ridge": by_ridge,
            "ridge with share": by_ridge + share * (1 - ridge.sum(1)[pairs.rows]),
            "ridge over share": by_ridge - share * ridge.sum(1)[pairs.rows],
            "centroid": total / np.sqrt(np.maximum(uses, 1)),
            "votes": votes,
            "sharp": sharp,
            "nearest voter": cosines[pairs.rows, first] * (first >= 0),
            "first voter": np.where(first < 0, _N_SIMILAR, first),
            "nearest": cosines.max(1)[pairs.rows],
        }

    def _describe_names(self, pairs: Pairs) -> PlainFeatures:
        """Measure whether the post mentions each tag, and how often a row that did so accepted it."""
        index, (tags, positions) = self.index, np.unique(pairs.columns, return_inverse=True)
        names = sketch_names(map(index.vocabulary.name, tags.tolist()), index.vocabulary.folding)
        mentions, right = count_mentions(names, tags, index.rows, index.postings, index.window.accepted)
        named = measure_name_shares(names, self.queries, pairs._replace(columns=positions.astype(np.int32)))
        return {
            "named": named,
            "words": names.lengths()[positions],
            "wrong mentions": (mentions - right)[positions],
            "right mentions": right[positions],
            "trust": ((right + 0.4) / (mentions + 2))[positions],
        }


def merge_scores(ranking: Ranking, pairs: Pairs) -> Floats:
    """Return each pair's score in a ranking. Merged tags, which repeat, get the chance that any is right."""
    ranked, scores = ranking.tags != PADDING, ranking.scores.astype(np.float64)
    at = (pairs.rows.astype(np.int64) << 32 | pairs.columns).searchsorted(
        pack_dense_pairs(ranking.tags)[ranked]
    )
    none_right, highest = np.ones(len(pairs.rows)), np.zeros(len(pairs.rows))
    np.multiply.at(none_right, at, 1 - scores[ranked])
    np.maximum.at(highest, at, scores[ranked])  # A tiny score is lost in the product.
    return np.maximum(1 - none_right, highest).astype(np.float32)


def _find_latest_rows(hashes: Hashes, wanted: Hashes) -> Ids:
    """Return (wanted, voters): the last rows with each wanted hash, newest first, padded with -1."""
    latest = np.full((len(wanted), _N_LATEST), -1, np.int32)
    for at in np.flatnonzero(wanted != NO_NAME):
        rows = np.flatnonzero(hashes == wanted[at])[::-1][:_N_LATEST]
        latest[at, : len(rows)] = rows
    return latest
