"""Training posts that resemble a query vote for their tags."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import ROW
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex, Strings
from tagwright.kernels.retrieval import count_votes, normalise_weights, top_voted, voter_overlap
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import index_field
from tagwright.methods.base import Proposer
from tagwright.methods.proposals import Features, Proposal, SimilarPost, TagEvidence

_DOUBT = 0.01
"""The weight of a voter for no tag, which keeps the scores low where no post is similar."""
_YEAR = 365.25 * 86_400


@dataclass(frozen=True)
class Voting(Proposer):
    tags: Annotated[Csr, Stored("tags")]
    ids: Annotated[Strings, Stored("ids")]
    """Of the training posts, whose texts are not kept."""
    users: Annotated[KeyIndex, Stored("users")]
    authors: Annotated[Ids, Stored("authors")]
    times: Annotated[Doubles, Stored("times")]
    rows: Annotated[Ids | None, Stored("rows")]
    """Each one's row among the tagged posts as they were given, if some of those were left out."""

    @staticmethod
    def voters_in(dataset: Dataset) -> dict[str, Any]:
        """The fields above."""
        posts, (users, authors) = dataset.posts, index_field(dataset.posts, "user")
        return {
            "tags": dataset.tags,
            "ids": Strings.build(posts.strings("id")),
            "users": users,
            "authors": authors,
            "times": posts.times(),
            "rows": np.array(posts.columns[ROW], np.int32) if posts.has(ROW) else None,
        }

    @abstractmethod
    def similar_posts(self, queries: Dataset) -> Ranking:
        """Training posts in place of tags, with their cosines."""

    def says(self, cosines: Floats) -> Floats:
        """How much each voter has to say."""
        return cosines * cosines

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        similar = self.similar_posts(queries)
        voters, cosines = similar.tags, similar.scores
        says = self.says(cosines)
        weights = normalise_weights(says, _DOUBT)

        def evidence(pairs: Pairs) -> Features:
            sharp = says * says * says
            ways = {"score": weights, "votes": np.sign(cosines), "sharp": normalise_weights(sharp, 1e-20)}
            for name, kinship in self._kinships(queries, voters).items():
                ways[name] = normalise_weights(says * kinship, _DOUBT)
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

        return Proposal(Ranking.of(top_voted(voters, weights, self.tags, k)), evidence)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        similar = self.similar_posts(query)
        found = zip(similar.tags[0].tolist(), similar.scores[0].tolist(), strict=True)
        voters = {
            row: SimilarPost(self.ids[row], row if self.rows is None else int(self.rows[row]), cosine)
            for row, cosine in found
            if row >= 0
        }
        return [
            TagEvidence(tuple(voters[row] for row in voters if tag in self.tags.row(row))) for tag in tags
        ]

    def _tag_counts(self, voters: Ids) -> Floats:
        counts: Floats = (self.tags.indptr[voters + 1] - self.tags.indptr[voters]).astype(np.float32)
        return counts

    def _kinships(self, queries: Dataset, voters: Ids) -> dict[str, Floats]:
        """What else than content each voter shares with its query."""
        posts, kinships = queries.posts, {}
        if len(queries.known.indices):
            kinships["with known tags"] = voter_overlap(voters, self.tags, queries.known) ** 2
        if posts.has("user") and len(self.users):
            users = self.users.find_all(posts.strings("user"))[:, None]
            kinships["of the user"] = ((self.authors[voters] == users) & (users >= 0)).astype(np.float32)
        if posts.has("time"):
            years = np.abs(self.times[voters] - posts.times()[:, None]) / _YEAR
            kinships["of the time"] = np.fmax(1 / (1 + years), 0).astype(np.float32)
        return kinships

    def _first_voters_age(self, queries: Dataset, voters: Ids, first: Ids, pairs: Pairs) -> Features:
        if not queries.posts.has("time"):
            return {}
        apart = np.abs(self.times[voters[pairs.rows, first]] - queries.posts.times()[pairs.rows]) / _YEAR
        return {"years to first voter": np.where(first >= 0, np.fmax(apart + 1, 0), 0)}
