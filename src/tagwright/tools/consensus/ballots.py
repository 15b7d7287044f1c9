"""Answers as numbers, and what a method makes of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Array, Doubles, Offsets
from tagwright.kernels.sparse import Csr


class Pairs(NamedTuple):
    """The distinct pairs of a tag and an item or user that occur among the votes, in order."""

    owner: Offsets
    tag: Offsets
    of_vote: Offsets


@dataclass(frozen=True, eq=False)
class Ballots:
    """An answer is one user's tags for one item, and a vote is one tag of an answer.

    Items and users are numbered from 0 without gaps, and no user answers an item twice.
    """

    item: Offsets
    user: Offsets
    chosen: Csr
    """(answers, tags)."""

    @property
    def tags(self) -> int:
        return self.chosen.width

    @cached_property
    def answers_of_item(self) -> Offsets:
        return np.bincount(self.item)

    @cached_property
    def answers_of_user(self) -> Offsets:
        return np.bincount(self.user)

    @cached_property
    def voter(self) -> Offsets:
        return self.user[self.chosen.entry_rows()]

    @cached_property
    def candidates(self) -> Pairs:
        """Each item's tags that somebody chose. No others are scored, so nothing takes items x tags."""
        return self.paired_with(self.item[self.chosen.entry_rows()])

    def paired_with(self, owner_of_vote: Offsets) -> Pairs:
        cells, of_vote = np.unique(owner_of_vote << 32 | self.chosen.indices, return_inverse=True)
        return Pairs(cells >> 32, cells & 0xFFFFFFFF, of_vote)

    def shares(self) -> Doubles:
        """For each candidate, the share of its item's answers that have it."""
        return np.bincount(self.candidates.of_vote) / self.answers_of_item[self.candidates.owner]

    def per_user(self, of_votes: Array) -> Doubles:
        return summed(self.voter, of_votes, len(self.answers_of_user))

    def per_item(self, of_candidates: Array) -> Doubles:
        return summed(self.candidates.owner, of_candidates, len(self.answers_of_item))

    def overlap(self, agreed: Array) -> tuple[Doubles, Doubles, Doubles]:
        """For each user: votes for agreed candidates, all votes, and agreed tags of the items answered."""
        return (
            self.per_user(agreed[self.candidates.of_vote]),
            self.per_user(np.ones(len(self.voter))),
            summed(self.user, self.per_item(agreed)[self.item]),
        )


class Verdict(NamedTuple):
    scores: Doubles
    """In [0, 1], for each candidate. Over a half means agreed."""
    reliability: Doubles
    """In [0, 1], for each user."""


def summed(groups: Any, values: Any, size: int = 0) -> Doubles:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def ratio(above: Any, below: Any, otherwise: float = 0.0) -> Doubles:
    quotient: Doubles = np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 0)
    return quotient
