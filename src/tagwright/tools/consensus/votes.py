"""Users' answers as arrays, which every consensus method takes, and the simplest such method.

An answer is one user's tags for one item, and a vote is one tag of an answer. A candidate is an item with a
tag that got a vote there. Only candidates are scored, so nothing has the size of items x tags.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Array, Doubles, Mask, Offsets
from tagwright.kernels.sparse import Csr


class TagPairs(NamedTuple):
    """The distinct (item, tag) or (user, tag) pairs among the votes, in order."""

    owner_ids: Offsets
    """(n_pairs,) The item or the user."""
    tag_ids: Offsets
    """(n_pairs,)"""
    of_vote: Offsets
    """(n_votes,) The pair that each vote is for."""


class Estimate(NamedTuple):
    """What a consensus method returns. All values lie between 0 and 1."""

    scores: Doubles
    """(n_candidates,) Over a half means agreed."""
    reliability: Doubles
    """(n_users,)"""


@dataclass(frozen=True, eq=False)
class Votes:
    """All the answers. Items and users are numbered from 0 without gaps, and nobody answers an item twice."""

    item_ids: Offsets
    """(n_answers,)"""
    user_ids: Offsets
    """(n_answers,)"""
    tags: Csr
    """(n_answers, n_tags)"""

    @property
    def n_tags(self) -> int:
        return self.tags.width

    @cached_property
    def answers_per_item(self) -> Offsets:
        return np.bincount(self.item_ids)

    @cached_property
    def answers_per_user(self) -> Offsets:
        return np.bincount(self.user_ids)

    @cached_property
    def n_shared_items(self) -> int:
        """The number of items that several users answered."""
        return int((self.answers_per_item > 1).sum())

    @cached_property
    def voter_ids(self) -> Offsets:
        """(n_votes,) The user of each vote."""
        return self.user_ids[self.tags.entry_rows()]

    @cached_property
    def candidates(self) -> TagPairs:
        return self.pair_tags_with(self.item_ids[self.tags.entry_rows()])

    @cached_property
    def vote_shares(self) -> Doubles:
        """(n_candidates,) The share of the item's answers that have the tag."""
        return np.bincount(self.candidates.of_vote) / self.answers_per_item[self.candidates.owner_ids]

    def pair_tags_with(self, owner_ids: Offsets) -> TagPairs:
        """Group the votes by their tag and by the item or user that is given for each."""
        keys, of_vote = np.unique(owner_ids << 32 | self.tags.indices, return_inverse=True)
        return TagPairs(keys >> 32, keys & 0xFFFFFFFF, of_vote)

    def sum_by_user(self, of_votes: Array) -> Doubles:
        return sum_by(self.voter_ids, of_votes, len(self.answers_per_user))

    def sum_by_item(self, of_candidates: Array) -> Doubles:
        return sum_by(self.candidates.owner_ids, of_candidates, len(self.answers_per_item))

    def count_hits(self, is_agreed: Mask) -> tuple[Doubles, Doubles, Doubles]:
        """Count each user's votes for agreed candidates, all their votes, and their items' agreed tags."""
        return (
            self.sum_by_user(is_agreed[self.candidates.of_vote]),
            self.sum_by_user(np.ones(len(self.voter_ids))),
            sum_by(self.user_ids, self.sum_by_item(is_agreed)[self.item_ids]),
        )


def take_majority(votes: Votes) -> Estimate:
    """Score a tag by its share of the item's answers. A user's reliability is their F1 against the result."""
    n_hits, n_given, n_agreed = votes.count_hits(votes.vote_shares > 0.5)
    return Estimate(votes.vote_shares, safe_divide(2 * n_hits, n_given + n_agreed, 1.0))


def sum_by(group_ids: Any, values: Any, n_groups: int = 0) -> Doubles:
    return np.bincount(group_ids, values, n_groups).astype(np.float64, copy=False)


def safe_divide(numerators: Any, denominators: Any, default: float = 0.0) -> Doubles:
    quotients: Doubles = np.full(np.shape(numerators), default)
    np.divide(numerators, denominators, out=quotients, where=denominators > 0)
    return quotients
