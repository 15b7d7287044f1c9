"""Two small models of a post's terms: tag centroids and association rules."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import (
    RULE_FEATURES,
    Postings,
    build_inverted_index,
    rule_features,
    search_index,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import group_sums, tag_centroids
from tagwright.methods.base import CONTENT, Card, Method, Proposer, Role, is_small
from tagwright.methods.proposals import Features, Proposal, rank_in_chunks
from tagwright.methods.settings import Between, Settings

_QUERIES_PER_JOB = 2048

_RULE_PRIOR_POSTS = 3
"""A rule's confidence is smoothed as if its term were in this many more posts, without tags."""
_MIN_RULE_CONFIDENCE = 0.02
_UNLIMITED_BUDGET = 2**62


class CentroidSettings(Settings):
    budget: int = Field(
        40_000, ge=100, le=10**9, description="The most entries of the index that a search reads."
    )


@dataclass(frozen=True)
class Centroid(Method):
    """Rocchio's classifier: each tag is the centroid of its posts."""

    name = "centroid"
    summary = "Scores a tag by the cosine between the post and the sum of the tag's posts."
    card = Card(
        "Choose it to reach tags that have only a post or two. It is weak alone, because it ignores how "
        "common a tag is. Its search is approximate, like that of `neighbours`.",
    )
    Settings = CentroidSettings
    role = Role(n_candidates=25, weight=0.3, suits=is_small)
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: CentroidSettings
    index: Annotated[Csr, Stored("index")]
    """(features, tags): an inverted index of the centroids."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: CentroidSettings, runtime: Runtime) -> Self:
        centroids = tag_centroids(dataset.views["tfidf"], dataset.tags.transpose(), runtime)
        return cls(settings, build_inverted_index(centroids))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        search = partial(search_index, self.index, budget=self.settings.budget, k=k)
        return rank_in_chunks(search, queries.views["tfidf"], _QUERIES_PER_JOB, runtime)


class TriggersSettings(Settings):
    rules: Annotated[int, Between(4, 100, log=True)] = Field(
        24, ge=1, le=1000, description="The most tags that one word can vote for."
    )


@dataclass(frozen=True)
class Triggers(Proposer):
    """Association rules from single terms to tags."""

    name = "triggers"
    summary = "Lets each word vote for the tags that its posts usually had, so one telling word is enough."
    card = Card("Choose it where single words decide the tags, as the names of products or places do.")
    Settings = TriggersSettings
    role = Role(n_candidates=15, weight=0.3)
    views = ("tfidf",)
    needs = (CONTENT,)
    counts_features = True

    settings: TriggersSettings
    rules: Annotated[Postings, Stored("rules")]
    """(features, tags), unsorted: the square of the share of the feature's posts that have the tag."""
    support: Annotated[Floats, Stored("support")]
    """(features,): how many posts have each feature."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: TriggersSettings, runtime: Runtime) -> Self:
        posts_by_feature = dataset.views["tfidf"].transpose()
        support = posts_by_feature.lengths().astype(np.float32)
        counts = group_sums(dataset.tags, posts_by_feature, settings.rules, runtime, "Finding telling words")
        confidence = counts.values / (support + _RULE_PRIOR_POSTS).repeat(counts.lengths())
        rules = counts._replace(values=confidence * confidence).where(confidence > _MIN_RULE_CONFIDENCE)
        return cls(settings, Postings.pack(rules), support)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        terms = queries.views["tfidf"]

        def features(pairs: Pairs) -> Features:
            return {RULE_FEATURES: rule_features(self.rules, self.support, terms, pairs)}

        if not k:
            return Proposal.without_tags(queries, features)
        # A tag's score is the Euclidean norm of its rules' confidences, each times its term's weight.
        squares = Csr(terms.indptr, terms.indices, terms.values * terms.values, terms.width)
        best = Ranking.from_top_k(search_index(self.rules, squares, _UNLIMITED_BUDGET, k))
        return Proposal(Ranking(best.tags, np.sqrt(best.scores)), features)
