"""The `history` method: the tags of the user's and the item's latest posts, fading with age."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Doubles, Floats, Hashes, Ids, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.kernels.retrieval import count_votes, normalise_weights, top_voted, voter_overlap
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import group_centroids, sort_indices
from tagwright.methods.base import Card, Proposer, Role, any_field
from tagwright.methods.fields import find_hashes, index_field
from tagwright.methods.proposals import MISSING, Features, Proposal, TagEvidence
from tagwright.methods.settings import Between, Settings

_SECONDS_PER_DAY = 86_400
_TAGS_PER_ITEM = 32
_USER_DECAY = 0.5
"""A use fades as a power of its age, as in human memory (Anderson and Schooler, 1991)."""
_ITEM_DECAY = 0.1


class RecentPosts(NamedTuple):
    """The latest training posts of each query's user or item, newest first."""

    rows: Ids
    """(queries, length), padded with -1."""
    days: Floats
    """(queries, length): how long before the query each was written, or infinity for padding."""


@dataclass(frozen=True)
class Timelines:
    """The training posts of each value of a field, such as each user, newest first."""

    index: Annotated[KeyIndex, Stored("index")]
    starts: Annotated[Offsets, Stored("starts")]
    """(values + 2,): where each value's posts start in `rows`. An extra, empty run is for unknown values."""
    rows: Annotated[Ids, Stored("posts")]
    """The posts' rows, followed by a -1."""

    @classmethod
    def build(cls, posts: Posts, field: str) -> tuple[Self, Ids]:
        """Return the timelines and each post's value. Posts with equal or no times keep their given order."""
        index, values = index_field(posts, field)
        order = np.lexsort((-np.arange(len(posts)), -posts.times(), values))
        starts = to_offsets(np.bincount(values[values >= 0], minlength=len(index) + 1))
        return cls(index, starts, np.append(order[values[order] >= 0], -1).astype(np.int32)), values

    def without(self, hashes: Hashes) -> Self:
        """Return a copy that no longer finds the values with these hashes."""
        return replace(self, index=self.index.without(hashes))


class HistorySettings(Settings):
    length: Annotated[int, Between(8, 1024, log=True)] = Field(
        128, ge=1, le=4096, description="How many of the user's and of the item's latest posts count."
    )


@dataclass(frozen=True)
class History(Proposer):
    """Votes by earlier posts. It also tells `auto` what the user chose for similar items."""

    name = "history"
    summary = "Suggests the tags of the user's and the item's earlier posts, weighing recent ones most."
    card = Card("Choose it where people tag shared items, such as songs or bookmarks, and habits drift.")
    Settings = HistorySettings
    role = Role(n_candidates=50, weight=0.4)
    needs = (any_field("user", "item"),)

    settings: HistorySettings
    users: Annotated[Timelines, Stored("users")]
    items: Annotated[Timelines, Stored("items")]
    tags: Annotated[Csr, Stored("tags")]
    times: Annotated[Doubles, Stored("times")]
    item_of_post: Annotated[Ids, Stored("item_of_post")]
    item_profiles: Annotated[Csr, Stored("profiles")]
    """(items + 1, tags): the centroid of each item's tags. The last row is empty, for unknown items."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: HistorySettings, runtime: Runtime) -> Self:
        users, _ = Timelines.build(dataset.posts, "user")
        items, item_of_post = Timelines.build(dataset.posts, "item")
        rows = np.flatnonzero(item_of_post >= 0)
        posts_by_item = Csr.from_pairs(item_of_post[rows], rows, len(items.index) + 1, len(dataset))
        profiles = sort_indices(group_centroids(dataset.tags, posts_by_item, _TAGS_PER_ITEM, runtime))
        return cls(settings, users, items, dataset.tags, dataset.posts.times(), item_of_post, profiles)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        user, item = self._find_recent(queries)
        by_user, by_item = (
            normalise_weights((1 + user.days) ** -_USER_DECAY),
            normalise_weights((1 + item.days) ** -_ITEM_DECAY),
        )
        rows = np.concatenate([user.rows, item.rows], axis=1)
        weights = normalise_weights(np.concatenate([by_user, by_item], axis=1))

        def features(pairs: Pairs) -> Features:
            found: Features = {"score": count_votes(rows, weights[None], self.tags, pairs)[0][0]}
            if len(self.users.index):
                weightings = {"lately": by_user} | self._weigh_user_posts(queries, user)
                found |= self._count_uses("user", user, weightings, pairs)
            if len(self.items.index):
                present = (item.rows >= 0).astype(np.float32)
                found |= self._count_uses("item", item, {"lately": by_item, "count": present}, pairs)
                found["item posts"] = present.sum(1)[pairs.rows]
            return found

        return Proposal(Ranking.from_top_k(top_voted(rows, weights, self.tags, k)), features)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        by_user, by_item = (
            self.tags.take(recent.rows[recent.rows >= 0]).column_counts()[tags].tolist()
            for recent in self._find_recent(query)
        )
        return [TagEvidence((), *uses) for uses in zip(by_user, by_item, strict=True)]

    def erase_posts(self, users: Hashes) -> Self:
        erased, starts = np.zeros(self.tags.height, np.bool_), self.users.starts
        for user in find_hashes(self.users.index, users):
            erased[self.users.rows[starts[user] : starts[user + 1]]] = True
        return replace(self, tags=self.tags.where(~erased[self.tags.entry_rows()]))

    def _find_recent(self, queries: Dataset) -> list[RecentPosts]:
        """Return the latest posts of the queries' users, and then of their items."""
        found, query_times = [], queries.posts.times()
        for timelines, field in ((self.users, "user"), (self.items, "item")):
            values = timelines.index.find_all(queries.posts.strings(field))
            values = np.where(values < 0, len(timelines.index), values)
            length = self.settings.length if len(timelines.index) else 1
            places = timelines.starts[values][:, None] + np.arange(length)
            rows = timelines.rows[np.where(places < timelines.starts[values + 1][:, None], places, -1)]
            # A query without a time counts as written together with the newest of these posts.
            written = self.times[rows]
            now = np.where(np.isnan(query_times), written[:, 0], query_times)
            days = np.fmax(np.abs(now[:, None] - written) / _SECONDS_PER_DAY, 0)
            found.append(RecentPosts(rows, np.where(rows < 0, np.inf, days).astype(np.float32)))
        return found

    def _weigh_user_posts(self, queries: Dataset, recent: RecentPosts) -> dict[str, Array]:
        """Return further (queries, length) weightings of a user's posts: by recency, tags and item."""
        present = (recent.rows >= 0).astype(np.float32)
        weightings: dict[str, Array] = {
            "last few": normalise_weights(present / np.arange(1, present.shape[1] + 1, dtype=np.float32)),
            "last day": normalise_weights(present * (recent.days <= recent.days[:, :1] + 1)),
            "this month": (1 + recent.days / 30) ** -2,
        }
        if len(queries.known.indices):
            weightings["with known tags"] = normalise_weights(
                voter_overlap(recent.rows, self.tags, queries.known), 0.5
            )
        if len(self.items.index):
            query_items = self.items.index.find_all(queries.posts.strings("item"))
            query_profiles = self.item_profiles.take(query_items % self.item_profiles.height)
            past_items = np.where(recent.rows < 0, np.int32(-1), self.item_of_post[recent.rows])
            similarity = voter_overlap(past_items, self.item_profiles, query_profiles) ** 2
            fading = (1 + recent.days) ** -_USER_DECAY
            weightings["on similar items"] = normalise_weights(similarity, 0.05)
            weightings["on the most similar"] = normalise_weights(similarity**3, 0.001)
            weightings["lately on similar items"] = normalise_weights(similarity * fading, 0.01)
        return weightings

    def _count_uses(
        self, field: str, recent: RecentPosts, weightings: dict[str, Array], pairs: Pairs
    ) -> Features:
        """Return each tag's votes under each weighting, and how long ago it was last used."""
        votes, last = count_votes(recent.rows, np.array(list(weightings.values())), self.tags, pairs)
        idle = recent.days[:, 0][pairs.rows]
        found = dict(zip(weightings, votes, strict=True)) | {
            "posts since use": last,
            "days since use": np.where(last < 0, MISSING, recent.days[pairs.rows, last]),
            "days idle": np.where(np.isinf(idle), MISSING, idle),
        }
        return {f"{field} {name}": values for name, values in found.items()}
