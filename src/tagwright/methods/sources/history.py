"""What the user has tagged with lately, and what others have tagged the item with."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import count_votes, normalise_weights, top_voted, voter_overlap
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import group_centroids, sort_indices
from tagwright.methods.base import Card, Proposer, any_field
from tagwright.methods.proposals import MISSING, Features, Proposal, TagEvidence
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.trail import Past, Trail

_TAGS_PER_ITEM = 32
_USER_DECAY = 0.5
"""A use fades as a power of its age, as in human memory (Anderson and Schooler, 1991)."""
_ITEM_DECAY = 0.1


class HistorySettings(Settings):
    length: Annotated[int, Between(8, 1024, log=True)] = Field(
        128, ge=1, le=4096, description="How many of the user's and of the item's latest posts count."
    )


@dataclass(frozen=True)
class History(Proposer):
    name = "history"
    summary = "The tags of the user's and the item's earlier posts, the recent ones weighing most."
    card = Card(
        "Choose it where people tag shared items, such as songs or bookmarks, and their habits drift.",
    )
    Settings = HistorySettings
    needs = (any_field("user", "item"),)

    settings: HistorySettings
    users: Annotated[Trail, Stored("users")]
    items: Annotated[Trail, Stored("items")]
    tags: Annotated[Csr, Stored("tags")]
    times: Annotated[Doubles, Stored("times")]
    item_of_post: Annotated[Ids, Stored("item_of_post")]
    profiles: Annotated[Csr, Stored("profiles")]
    """(items, tags): a unit vector along all that an item was tagged with, and a last empty one."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: HistorySettings, runtime: Runtime) -> Self:
        (users, _), (items, item_of_post) = (Trail.of(dataset.posts, field) for field in ("user", "item"))
        rows = np.flatnonzero(item_of_post >= 0)
        posts_of_item = Csr.from_pairs(item_of_post[rows], rows, len(items.index) + 1, len(dataset))
        profiles = sort_indices(group_centroids(dataset.tags, posts_of_item, _TAGS_PER_ITEM, runtime))
        return cls(settings, users, items, dataset.tags, dataset.posts.times(), item_of_post, profiles)

    def pasts(self, queries: Dataset) -> tuple[Past, Past]:
        """The user's and the item's."""
        posts, now = queries.posts, queries.posts.times()
        user, item = (
            trail.past(trail.index.find_all(posts.strings(field)), now, self.times, self._length(trail))
            for trail, field in ((self.users, "user"), (self.items, "item"))
        )
        return user, item

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        user, item = self.pasts(queries)
        by_user, by_item = (
            normalise_weights((1 + user.days) ** -_USER_DECAY),
            normalise_weights((1 + item.days) ** -_ITEM_DECAY),
        )
        voters = np.concatenate([user.posts, item.posts], axis=1)
        weights = normalise_weights(np.concatenate([by_user, by_item], axis=1))

        def evidence(pairs: Pairs) -> Features:
            found: Features = {"score": count_votes(voters, weights[None], self.tags, pairs)[0][0]}
            if len(self.users.index):
                ways = {"lately": by_user} | self._ways_of_user(queries, user)
                found |= self._count("user", user, ways, pairs)
            if len(self.items.index):
                present = (item.posts >= 0).astype(np.float32)
                found |= self._count("item", item, {"lately": by_item, "count": present}, pairs)
                found["item posts"] = present.sum(1)[pairs.rows]
            return found

        return Proposal(Ranking.of(top_voted(voters, weights, self.tags, k)), evidence)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_user, by_item = (
            self.tags.take(past.posts[past.posts >= 0]).column_counts()[tags].tolist()
            for past in self.pasts(query)
        )
        return [TagEvidence((), *uses) for uses in zip(by_user, by_item, strict=True)]

    def _length(self, trail: Trail) -> int:
        return self.settings.length if len(trail.index) else 1

    def _ways_of_user(self, queries: Dataset, past: Past) -> dict[str, Floats]:
        present = (past.posts >= 0).astype(np.float32)
        as_fresh = present * (past.days <= past.days[:, :1] + 1)
        ways: Features = {
            "last few": normalise_weights(present / np.arange(1, present.shape[1] + 1, dtype=np.float32)),
            "last day": normalise_weights(as_fresh),
            "this month": (1 + past.days / 30) ** -2,
        }
        if len(queries.known.indices):
            ways["with known tags"] = normalise_weights(
                voter_overlap(past.posts, self.tags, queries.known), 0.5
            )
        if len(self.items.index):
            items = self.items.index.find_all(queries.posts.strings("item"))
            theirs = np.where(past.posts < 0, np.int32(-1), self.item_of_post[past.posts])
            alike = (
                voter_overlap(theirs, self.profiles, self.profiles.take(items % self.profiles.height)) ** 2
            )
            ways["on similar items"] = normalise_weights(alike, 0.05)
            ways["on the most similar"] = normalise_weights(alike**3, 0.001)
            ways["lately on similar items"] = normalise_weights(alike * (1 + past.days) ** -_USER_DECAY, 0.01)
        return ways

    def _count(self, whose: str, past: Past, ways: dict[str, Floats], pairs: Pairs) -> Features:
        totals, last = count_votes(past.posts, np.array(list(ways.values())), self.tags, pairs)
        idle = past.days[:, 0][pairs.rows]
        found: Features = dict(zip(ways, totals, strict=True)) | {
            "posts since use": last,
            "days since use": np.where(last < 0, MISSING, past.days[pairs.rows, last]),
            "days idle": np.where(np.isinf(idle), MISSING, idle),
        }
        return {f"{whose} {name}": column for name, column in found.items()}
