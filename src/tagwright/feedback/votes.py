"""How rows of feedback vote on a post's tags, and what that does to the model's scores.

The voters are the rows most similar to the post, the latest rows of its user, and the latest of its item.
They move a score in two steps:

1. A tag's odds are boosted if the user or the item has had it lately, and more for a rare tag. They also
   follow the trend: how much more or less often the feedback has the tag than the training posts had.
   Multiplying the odds favours a tag only where the model finds it plausible.
2. The score becomes a weighted mean of itself, with weight 1, and the votes. A row votes 1 for the tags that
   it accepted, 0 for those that it rejected, and a weak 0 for the rest, unless it is only a correction.

The weights were chosen by replaying the training posts of four data sets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Doubles, Floats, Hashes, Ids, Offsets
from tagwright.core.duplicates import content_hashes
from tagwright.core.posts import Posts
from tagwright.feedback.window import NO_NAME, Window, hash_names, sketch_posts
from tagwright.kernels.tfidf import nearest_sketches
from tagwright.storage.model import Model

TAG_MASK = 0xFFFFFFFF
"""A pair is a post's row in the high 32 bits, and a tag's id in these."""

_MAX_VOTERS = 32
"""The most rows that vote for being similar, and likewise for being the user's or the item's."""
_SIMILAR_WEIGHT, _DUPLICATE_WEIGHT = 0.06, 20.0
"""A similar row weighs these, times the cosine to the powers 2 and 8."""
_OTHER_USER_FACTOR = 0.1
"""Those who tag items differ, so another user's row on an item gets only this share of the first term."""
_NEW_TAG_FACTOR = 48.0
"""For a tag that the model never saw, a similar row weighs this many times more; less, the more it saw."""
_REJECTION_FACTOR = 6.0
_OMISSION_FACTOR, _MAX_OMISSION_WEIGHT = 0.35, 1.0
"""A row that accepts only other tags weighs little against a tag, since it may be a single click."""
_HISTORY_WEIGHTS = {"user": 0.05, "item": 0.04}
_DECAY = 0.9 ** np.arange(_MAX_VOTERS)
"""By how many of the user's or the item's rows are later."""
_BOOSTS = {"user": 0.1 * _DECAY + 0.25 * 0.5 ** np.arange(_MAX_VOTERS), "item": 0.04 * _DECAY}
"""The odds are multiplied by the square of 1 + the rows' boost. A user's very last posts say the most."""
_RARITY_POWER = 0.25
"""A boost is divided by the tag's share of the training posts to this power."""
_BOOST_NORMALISER = 0.4
"""All of a post's odds are divided by 1 + this times the boost of all its voters."""
_TREND_SMOOTHING = 10
"""This is added to both the uses seen and those expected, so that a few uses change little."""
_TREND_POWER = 0.35
"""It is below 1 because a post's own words already show much of a trend."""


class TagFrequencies(NamedTuple):
    """How often the training posts had each tag of the edited vocabulary."""

    counts: Array
    total: int


class _Voters(NamedTuple):
    """The rows that vote on a batch. Each array has an entry for each (post, row of the window)."""

    posts: Offsets
    rows: Ids
    weights: Doubles
    is_similar: Array
    """1 if the row votes for being similar, and 0 if for its user or item."""
    boosts: Doubles


@dataclass(frozen=True)
class FeedbackVotes:
    """The summed votes on a batch of posts."""

    pairs: Offsets
    """The sorted (post, tag) pairs that some voter accepted or rejected."""
    weight_for: Array
    """By pair, like `weight_against` and `boost`."""
    weight_against: Array
    boost: Array
    total_weight: Array
    """By post: the weight of the voters that accepted any tag."""
    total_boost: Array
    """By post: the boost of those voters."""

    @classmethod
    def collect(cls, posts: Posts, window: Window, model: Model, frequencies: TagFrequencies) -> Self:
        voters = _Voters(*map(np.concatenate, zip(*_find_voters(posts, window, model), strict=True)))
        accepted, rejected = window.accepted.take(voters.rows), window.rejected.take(voters.rows)
        acceptors, rejectors = accepted.entry_rows(), rejected.entry_rows()
        pairs_for = voters.posts[acceptors] << 32 | accepted.indices
        pairs_against = voters.posts[rejectors] << 32 | rejected.indices
        pairs, positions = np.unique(np.concatenate([pairs_for, pairs_against]), return_inverse=True)
        at_for, at_against = positions[: len(pairs_for)], positions[len(pairs_for) :]

        n_seen, is_similar = frequencies.counts[accepted.indices], voters.is_similar
        weights = voters.weights[acceptors] * (1 + _NEW_TAG_FACTOR * is_similar[acceptors] / (1 + n_seen))
        boosts = voters.boosts[acceptors] * ((1 + model.n_posts) / (1 + n_seen)) ** _RARITY_POWER
        # That a user rejected a tag for one post says little of their other posts.
        against = (_REJECTION_FACTOR * is_similar + _OMISSION_FACTOR * (1 - is_similar)) * voters.weights
        accepts_any = accepted.lengths() > 0
        lists_all_tags = ~window.is_correction[voters.rows] | (is_similar == 0)
        return cls(
            pairs,
            weight_for=np.bincount(at_for, weights, len(pairs)),
            weight_against=np.bincount(at_against, against[rejectors], len(pairs)),
            boost=np.bincount(at_for, boosts, len(pairs)),
            total_weight=np.bincount(voters.posts, voters.weights * accepts_any * lists_all_tags, len(posts)),
            total_boost=np.bincount(voters.posts, voters.boosts * accepts_any, len(posts)),
        )

    def adjust_scores(self, pairs: Offsets, scores: Doubles, trends: Doubles) -> Floats:
        """Return the scores of any pairs after the vote. The three arguments have the same length."""
        weight_for, weight_against, boost = np.zeros((3, len(pairs)))
        if len(self.pairs):
            positions = np.minimum(self.pairs.searchsorted(pairs), len(self.pairs) - 1)
            has_votes = self.pairs[positions] == pairs
            weight_for = self.weight_for[positions] * has_votes
            weight_against = self.weight_against[positions] * has_votes
            boost = self.boost[positions] * has_votes
        posts = pairs >> 32
        boosted = scores * trends * (1 + boost) ** 2 / (1 + _BOOST_NORMALISER * self.total_boost[posts])
        scores = boosted / (boosted + (1 - scores))
        omitted = _OMISSION_FACTOR * np.maximum(self.total_weight[posts] - weight_for, 0)
        total = 1 + weight_for + weight_against + np.minimum(omitted, _MAX_OMISSION_WEIGHT)
        return np.asarray((scores + weight_for) / total, np.float32)


def compute_trends(tag_ids: Offsets, window: Window, frequencies: TagFrequencies) -> Doubles:
    """Return a factor for each tag's odds, above 1 if feedback has it more often than the training posts."""
    share = (frequencies.counts[tag_ids] + 0.5) / (frequencies.total + 0.5 * len(frequencies.counts))
    n_seen, n_expected = window.count_accepted(tag_ids), share * len(window.accepted.indices)
    return np.asarray(((n_seen + _TREND_SMOOTHING) / (n_expected + _TREND_SMOOTHING)) ** _TREND_POWER)


def _find_voters(posts: Posts, window: Window, model: Model) -> Iterator[_Voters]:
    """Yield the voters by similar text, by a training post's id, by user and by item."""
    users = hash_names(posts.strings("user"))
    nearest = nearest_sketches(window.sketches, sketch_posts(posts, model), _MAX_VOTERS)
    post, rank = np.nonzero(nearest.ids >= 0)
    rows, squares = nearest.ids[post, rank], nearest.scores[post, rank].astype(np.float64) ** 2
    by_other = (
        (window.items[rows] != NO_NAME) & (users[post] != NO_NAME) & (window.users[rows] != users[post])
    )
    full_weights = _SIMILAR_WEIGHT * squares + _DUPLICATE_WEIGHT * squares**4
    weights = np.where(by_other, _OTHER_USER_FACTOR * _SIMILAR_WEIGHT * squares, full_weights)
    yield _Voters(post, rows, weights, np.ones(len(post)), np.zeros(len(post)))

    if window.contents.any():  # These rows have no text, so they vote only on exact duplicates of their post.
        latest = _find_latest_rows(window.contents, content_hashes(posts))
        post, rank = np.nonzero(latest >= 0)
        ones = np.ones(len(post))
        yield _Voters(post, latest[post, rank], _DUPLICATE_WEIGHT * ones, ones, np.zeros(len(post)))

    for field, names in (("user", window.users), ("item", window.items)):
        if posts.has(field):
            latest = _find_latest_rows(names, hash_names(posts.strings(field)))
            post, rank = np.nonzero(latest >= 0)
            weights = _HISTORY_WEIGHTS[field] * _DECAY[rank]
            yield _Voters(post, latest[post, rank], weights, np.zeros(len(post)), _BOOSTS[field][rank])


def _find_latest_rows(hashes: Hashes, wanted: Hashes) -> Ids:
    """Return (wanted, voters): the last rows with each wanted hash, newest first, padded with -1."""
    latest = np.full((len(wanted), _MAX_VOTERS), -1, np.int32)
    for at in np.flatnonzero(wanted != NO_NAME):
        rows = np.flatnonzero(hashes == wanted[at])[::-1][:_MAX_VOTERS]
        latest[at, : len(rows)] = rows
    return latest
