"""The tags of the most similar training posts."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.data.dataset import Dataset
from tagwright.data.ranking import Ranking
from tagwright.data.strings import KeyIndex, Strings
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.pairs import Pairs
from tagwright.kernels.postings import invert, nearest
from tagwright.kernels.sparse import Csr
from tagwright.kernels.votes import agreement, count_votes, elect, shares
from tagwright.methods.card import Card
from tagwright.methods.evidence import Advice, Evidence
from tagwright.methods.grounds import Grounds, SimilarPost
from tagwright.methods.groups import number_values
from tagwright.methods.needs import CONTENT
from tagwright.methods.protocol import Settings
from tagwright.methods.ranges import Between
from tagwright.methods.source import Source
from tagwright.methods.summaries import directions

_FEATURES_PER_POST = 128
_DOUBT = 0.01
"""The weight of a voter for no tag, which keeps the scores low where no post is similar."""
_YEAR = 365.25 * 86_400


class NeighboursSettings(Settings):
    neighbours: Annotated[int, Between(5, 200, log=True)] = Field(
        40, ge=1, le=1000, description="How many similar posts vote."
    )
    budget: Annotated[int, Between(10_000, 1_000_000, log=True)] = Field(
        400_000, ge=100, le=10**9, description="The most entries of the index that a search reads."
    )


@dataclass(frozen=True)
class Neighbours(Source):
    name = "neighbours"
    summary = "The most similar training posts vote for their tags."
    card = Card(
        "Choose it where posts repeat or closely resemble earlier ones, or as the kNN baseline. Its "
        "search reads a fixed `budget` of an inverted index, so it is approximate, and costs the same "
        "however many posts there are.",
    )
    Settings = NeighboursSettings
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: NeighboursSettings
    index: Csr
    tags: Csr
    ids: Strings
    """Of the training posts, whose texts are not kept."""
    users: KeyIndex
    authors: Ids
    times: Doubles

    @classmethod
    def fit(cls, dataset: Dataset, settings: NeighboursSettings, runtime: Runtime) -> Self:
        posts, rows = dataset.posts, np.arange(len(dataset))
        each_alone = Csr.counting(rows, rows, len(rows), len(rows))
        strongest = directions(
            dataset.views["tfidf"], each_alone, _FEATURES_PER_POST, runtime, "Indexing posts"
        )
        ids = Strings.build(posts.strings("id"))
        return cls(
            settings, invert(strongest), dataset.tags, ids, *number_values(posts, "user"), posts.times()
        )

    def similar_posts(self, queries: Dataset) -> Ranking:
        """Training posts in place of tags, with their cosines."""
        settings = self.settings
        return Ranking.of(nearest(self.index, queries.views["tfidf"], settings.budget, settings.neighbours))

    def consult(self, queries: Dataset, k: int, runtime: Runtime) -> Advice:
        similar = self.similar_posts(queries)
        voters, cosines = similar.tags, similar.scores
        squares = cosines * cosines
        weights = shares(squares, _DOUBT)

        def evidence(pairs: Pairs) -> Evidence:
            sharp = squares * squares * squares
            ways = {"score": weights, "votes": np.sign(cosines), "sharp": shares(sharp, 1e-20)}
            for name, kinship in self._kinships(queries, voters).items():
                ways[name] = shares(squares * kinship, _DOUBT)
            totals, first = count_votes(voters, np.array(list(ways.values())), self.tags, pairs)
            return (
                dict(zip(ways, totals, strict=True))
                | {
                    "first voter": np.where(first < 0, voters.shape[1], first),
                    "nearest voter": cosines[pairs.rows, first] * (first >= 0),
                    "nearest": cosines[:, 0][pairs.rows],
                    "farthest": cosines[:, -1][pairs.rows],
                    "tags a voter": (weights * self._tag_counts(voters)).sum(1)[pairs.rows],
                }
                | self._first_voters_age(queries, voters, first, pairs)
            )

        return Advice(Ranking.of(elect(voters, weights, self.tags, k)), evidence)

    def grounds(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[Grounds]:
        similar = self.similar_posts(query)
        found = zip(similar.tags[0].tolist(), similar.scores[0].tolist(), strict=True)
        voters = [SimilarPost(self.ids[row], row, cosine) for row, cosine in found if row >= 0]
        return [Grounds(tuple(post for post in voters if tag in self.tags.row(post.row))) for tag in tags]

    def _tag_counts(self, voters: Ids) -> Floats:
        counts: Floats = (self.tags.indptr[voters + 1] - self.tags.indptr[voters]).astype(np.float32)
        return counts

    def _kinships(self, queries: Dataset, voters: Ids) -> dict[str, Floats]:
        """What else than words each voter shares with its query."""
        posts, kinships = queries.posts, {}
        if len(queries.known.indices):
            kinships["with known tags"] = agreement(voters, self.tags, queries.known) ** 2
        if posts.has("user") and len(self.users):
            users = self.users.find_all(posts.strings("user"))[:, None]
            kinships["of the user"] = ((self.authors[voters] == users) & (users >= 0)).astype(np.float32)
        if posts.has("time"):
            years = np.abs(self.times[voters] - posts.times()[:, None]) / _YEAR
            kinships["of the time"] = np.fmax(1 / (1 + years), 0).astype(np.float32)
        return kinships

    def _first_voters_age(self, queries: Dataset, voters: Ids, first: Ids, pairs: Pairs) -> Evidence:
        if not queries.posts.has("time"):
            return {}
        apart = np.abs(self.times[voters[pairs.rows, first]] - queries.posts.times()[pairs.rows]) / _YEAR
        return {"years to first voter": np.where(first >= 0, np.fmax(apart + 1, 0), 0)}
