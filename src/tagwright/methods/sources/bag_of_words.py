"""Three small models of a post's terms: tag centroids, association rules and a shallow network."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.mlp import Mlp, train_mlp
from tagwright.kernels.retrieval import RULE_FEATURES, build_inverted_index, rule_features, search_index
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import group_sums, tag_centroids, take_columns
from tagwright.methods.base import CONTENT, Card, Method, Proposer, Role
from tagwright.methods.fields import FieldColumns
from tagwright.methods.proposals import Features, Proposal, rank_in_chunks
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.popularity import Popularity

_QUERIES_PER_JOB = 2048

_RULE_PRIOR_POSTS = 3
"""A rule's confidence is smoothed as if its term were in this many more posts, without tags."""
_MIN_RULE_CONFIDENCE = 0.02
_UNLIMITED_BUDGET = 2**62

_SOFTMAX_TAGS = 1024
_MIN_SOFTMAX_COVERAGE = 0.95
_MAX_SOFTMAX_POSTS = 200_000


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
    role = Role(n_candidates=25, weight=0.3)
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
    rules: Annotated[Csr, Stored("rules")]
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
        return cls(settings, rules, support)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        terms = queries.views["tfidf"]

        def features(pairs: Pairs) -> Features:
            values = rule_features(self.rules, self.support, terms, pairs)
            found = dict(zip(RULE_FEATURES, values, strict=True))
            score = np.sqrt(np.minimum(found.pop("square"), 1))
            return found | {"score": score}

        # A tag's score is the Euclidean norm of its rules' confidences, each times its term's weight.
        squares = terms._replace(values=terms.values**2)
        best = Ranking.from_top_k(search_index(self.rules, squares, _UNLIMITED_BUDGET, k))
        return Proposal(Ranking(best.tags, np.sqrt(best.scores)), features)


class SoftmaxSettings(Settings):
    width: Annotated[int, Between(32, 512, log=True)] = Field(
        128, ge=1, le=1024, description="The number of hidden units."
    )
    passes: Annotated[int, Between(2, 20, log=True)] = Field(
        4, ge=1, le=200, description="How many times training visits each post."
    )
    tags: int = Field(
        _SOFTMAX_TAGS, ge=1, description="How many of the commonest tags it learns. More take longer."
    )


def _suits_softmax(dataset: Dataset) -> bool:
    """Return whether its tags cover nearly all uses, and the posts are few enough for its one thread."""
    uses = np.sort(dataset.tags.column_counts())
    covered = uses[-_SOFTMAX_TAGS:].sum() >= _MIN_SOFTMAX_COVERAGE * uses.sum()
    return bool(covered) and len(dataset) <= _MAX_SOFTMAX_POSTS


@dataclass(frozen=True)
class Softmax(Method):
    """A network with one hidden layer, in which the tags share what they learn and compete for a post."""

    name = "softmax"
    summary = "Learns the commonest tags with one hidden layer over the words, user, category and item."
    card = Card(
        "Choose it for up to about a thousand tags that depend on each other or on the user. It trains on "
        "one thread. `auto` uses it where its tags make up 95% of all uses, on at most 200,000 posts.",
    )
    Settings = SoftmaxSettings
    role = Role(n_candidates=25, weight=0.4, suits=_suits_softmax)
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: SoftmaxSettings
    columns: Annotated[FieldColumns, Stored("columns")]
    network: Annotated[Mlp, Stored("network")]
    tags: Annotated[Ids, Stored("tags")]
    """(classes,): the tag of each of the network's outputs."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: SoftmaxSettings, runtime: Runtime) -> Self:
        columns, popularity, random = FieldColumns.fit(dataset), Popularity.fit(dataset), runtime.random()
        features, tags = columns.features(dataset), popularity.commonest[: settings.tags].copy()
        classes = take_columns(dataset.tags, tags)
        rows = np.flatnonzero(classes.lengths()).astype(np.int32)
        order = random.permuted(np.tile(rows, (settings.passes, 1)), axis=1).ravel()
        network = Mlp.initialise(features.width, settings.width, popularity.shares[tags], random)
        seeds = random.integers(2**64, size=len(order), dtype=np.uint64)
        with runtime.progress("Training the network", None):
            train_mlp(network, features, classes, order, seeds)
        return cls(settings, columns, network.quantise(), tags)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features = self.columns.features(queries)
        return rank_in_chunks(
            lambda rows: self.network.top_k(rows, self.tags, k), features, _QUERIES_PER_JOB, runtime
        )
