"""The latest posts of each user, or of each item."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets, Stored, to_offsets
from tagwright.core.posts import Posts
from tagwright.core.strings import KeyIndex
from tagwright.methods.aggregates import index_field

_DAY = 86_400


class Past(NamedTuple):
    """(queries, length): earlier posts, newest first."""

    posts: Ids
    """-1 for none."""
    days: Floats
    """How long before the query each was written. Infinite for none."""


@dataclass(frozen=True)
class Trail:
    index: Annotated[KeyIndex, Stored("index")]
    starts: Annotated[Offsets, Stored("starts")]
    """By value: where its posts start; then their number, twice, so that an unknown value has none."""
    posts: Annotated[Ids, Stored("posts")]
    """With a last -1."""

    @classmethod
    def of(cls, posts: Posts, field: str) -> tuple[Self, Ids]:
        """And each post's value by number. Posts of equal or unknown time count as written in their order."""
        index, numbers = index_field(posts, field)
        order = np.lexsort((-np.arange(len(posts)), -posts.times(), numbers))
        starts = to_offsets(np.bincount(numbers[numbers >= 0], minlength=len(index) + 1))
        return cls(index, starts, np.append(order[numbers[order] >= 0], -1).astype(np.int32)), numbers

    def past(self, values: Ids, now: Doubles, times: Doubles, length: int) -> Past:
        """A query without a time counts as written with the newest post of its trail."""
        values = np.where(values < 0, len(self.index), values)
        places = self.starts[values][:, None] + np.arange(length)
        posts = self.posts[np.where(places < self.starts[values + 1][:, None], places, -1)]
        written = times[posts]
        now = np.where(np.isnan(now), written[:, 0], now)
        days = np.fmax(np.abs(now[:, None] - written) / _DAY, 0)
        return Past(posts, np.where(posts < 0, np.inf, days).astype(np.float32))
