"""Nearest-neighbour voting: the training posts that resemble a query vote for their tags."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Hashes, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import ROW
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex, Strings
from tagwright.kernels.retrieval import (
    NEIGHBOUR_FEATURES,
    Postings,
    build_inverted_index,
    count_votes,
    neighbour_features,
    normalise_weights,
    search_index,
    top_voted,
    voter_overlap,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import group_centroids
from tagwright.methods.base import CONTENT, Card, Proposer, Role
from tagwright.methods.fields import find_hashes, index_field
from tagwright.methods.proposals import Features, Neighbour, Proposal, TagEvidence
from tagwright.methods.settings import Between, Settings

_NO_TAG_WEIGHT = 0.01
"""The weight of an extra vote for no tag, which keeps the scores low when no post is similar."""
_SECONDS_PER_YEAR = 365.25 * 86_400


class VotingSettings(Settings):
    neighbours: Annotated[int, Between(5, 200, log=True)] = Field(
        40, ge=1, le=1000, description="How many similar posts vote."
    )


@dataclass(frozen=True)
class NeighbourVoting(Proposer):
    """The base of the nearest-neighbour methods. A subclass supplies the search, in `find_neighbours`.

    The fields describe the training posts, whose texts are not kept.
    """

    tags: Annotated[Csr, Stored("tags")]
    ids: Annotated[Strings, Stored("ids")]
    users: Annotated[KeyIndex, Stored("users")]
    user_of_post: Annotated[Ids, Stored("authors")]
    times: Annotated[Doubles, Stored("times")]
    rows: Annotated[Ids | None, Stored("rows")]
    """Each post's position among the tagged posts as they were given, if training left some out."""

    @staticmethod
    def describe_posts(dataset: Dataset) -> dict[str, Any]:
        """Return the values of this class's fields, for a subclass's `fit`."""
        posts, (users, user_of_post) = dataset.posts, index_field(dataset.posts, "user")
        return {
            "tags": dataset.tags,
            "ids": Strings.build(posts.strings("id")),
            "users": users,
            "user_of_post": user_of_post,
            "times": posts.times(),
            "rows": np.array(posts.columns[ROW], np.int32) if posts.has(ROW) else None,
        }

    @abstractmethod
    def find_neighbours(self, queries: Dataset) -> Ranking:
        """Return each query's nearest training posts, as a ranking of rows by their cosines."""

    def vote_weights(self, cosines: Floats) -> Floats:
        """Return the weight of each neighbour's vote."""
        return cosines * cosines

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        found = self.find_neighbours(queries)
        neighbours, cosines = found.tags, found.scores
        weights = self.vote_weights(cosines)

        def features(pairs: Pairs) -> Features:
            table = neighbour_features(neighbours, cosines, weights, _NO_TAG_WEIGHT, self.tags, pairs)
            result: Features = {NEIGHBOUR_FEATURES: table}
            if similarities := self._compare_context(queries, neighbours):
                weightings = normalise_weights(weights * list(similarities.values()), _NO_TAG_WEIGHT)
                # `first` is the place of the nearest neighbour that has the tag, or -1.
                votes, first = count_votes(neighbours, weightings, self.tags, pairs)
                result[tuple(similarities)] = votes
                if queries.posts.has("time"):
                    seconds = self.times[neighbours[pairs.rows, first]] - queries.posts.times()[pairs.rows]
                    years = np.abs(seconds) / _SECONDS_PER_YEAR
                    result["years to first voter"] = np.where(first >= 0, np.fmax(years + 1, 0), 0)
            return result

        if not k:
            return Proposal.without_tags(queries, features)
        shares = normalise_weights(weights, _NO_TAG_WEIGHT)
        return Proposal(Ranking.from_top_k(top_voted(neighbours, shares, self.tags, k)), features)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        found = self.find_neighbours(query)
        posts = {
            row: Neighbour(self.ids[row], row if self.rows is None else int(self.rows[row]), cosine)
            for row, cosine in zip(found.tags[0].tolist(), found.scores[0].tolist(), strict=True)
            if row >= 0
        }
        return [TagEvidence(tuple(posts[row] for row in posts if tag in self.tags.row(row))) for tag in tags]

    def erase_posts(self, users: Hashes) -> Self:
        erased = np.isin(self.user_of_post, find_hashes(self.users, users))
        ids = Strings.build("" if gone else name for gone, name in zip(erased, self.ids, strict=True))
        return replace(self, tags=self.tags.where(~erased[self.tags.entry_rows()]), ids=ids)

    def _compare_context(self, queries: Dataset, neighbours: Ids) -> dict[str, Floats]:
        """Return how far each of the (queries, n) neighbours shares its query's known tags, user and time."""
        posts, similarities = queries.posts, {}
        if len(queries.known.indices):
            similarities["with known tags"] = voter_overlap(neighbours, self.tags, queries.known) ** 2
        if posts.has("user") and len(self.users):
            users = self.users.find_all(posts.strings("user"))[:, None]
            same_user = (self.user_of_post[neighbours] == users) & (users >= 0)
            similarities["of the user"] = same_user.astype(np.float32)
        if posts.has("time"):
            years = np.abs(self.times[neighbours] - posts.times()[:, None]) / _SECONDS_PER_YEAR
            similarities["of the time"] = np.fmax(1 / (1 + years), 0).astype(np.float32)
        return similarities


class NeighboursSettings(VotingSettings):
    budget: Annotated[int, Between(10_000, 1_000_000, log=True)] = Field(
        400_000, ge=100, le=10**9, description="The most entries of the index that a search reads."
    )
    terms: int = Field(128, ge=1, description="How many of each training post's strongest terms are indexed.")


@dataclass(frozen=True)
class Neighbours(NeighbourVoting):
    """Nearest-neighbour voting by the cosine between TF-IDF vectors."""

    name = "neighbours"
    summary = "Lets the training posts with the most similar words vote for their tags."
    card = Card(
        "Choose it where posts repeat or closely resemble earlier ones, or as the kNN baseline. Its "
        "search reads a fixed `budget` of an inverted index, so it is approximate, and costs the same "
        "however many posts there are.",
    )
    Settings = NeighboursSettings
    role = Role(n_candidates=40, weight=0.4, settings={"budget": 20_000, "terms": 64}, tuned=True)
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: NeighboursSettings
    index: Annotated[Postings, Stored("index")]
    """(features, posts): an inverted index of each post's strongest features."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: NeighboursSettings, runtime: Runtime) -> Self:
        rows, features = np.arange(len(dataset)), dataset.views["tfidf"]
        identity = Csr.from_pairs(rows, rows, len(rows), len(rows))
        strongest = group_centroids(features, identity, settings.terms, runtime, "Indexing posts")
        return cls(
            settings, index=Postings.pack(build_inverted_index(strongest)), **cls.describe_posts(dataset)
        )

    def find_neighbours(self, queries: Dataset) -> Ranking:
        settings = self.settings
        return Ranking.from_top_k(
            search_index(self.index, queries.views["tfidf"], settings.budget, settings.neighbours)
        )
