"""Methods on a text encoder's vectors, which match by meaning where the words differ."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.features.encoders.base import post_texts, tag_texts
from tagwright.features.encoders.view import DenseFeatures
from tagwright.kernels.linalg import dense_matmul, l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.token_vectors import AFFINITY_FEATURES, compare_tag_vectors
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.algebra import centre_vectors, matmul
from tagwright.methods.base import (
    ENCODER,
    Card,
    ExhaustiveMethod,
    Footprint,
    Need,
    Proposer,
    Role,
    ScoreTables,
    is_small,
)
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.neighbours import NeighbourVoting, VotingSettings
from tagwright.methods.sources.softmax import suits_softmax
from tagwright.methods.sources.two_tower import train_two_tower
from tagwright.methods.sources.vector_index import VectorIndex, limit_blas_for
from tagwright.methods.sources.whitening import Whitening, fit_whitening, whiten
from tagwright.methods.trainer.settings import DescentSettings, Dropout

_SOFTMAX_TAGS = 100
"""`dense-classifier` normalises its scores over this many of the best tags."""
_RIDGE = 2.5
_NAME_WEIGHT = 1.3
"""With no posts, a tag's score is this times its name's cosine."""
_FAR_BEHIND = np.float32(4)
_PRIOR_POSTS = 10
"""A mean over a few posts shrinks towards zero, as if there were this many more."""
_NEIGHBOUR_DIMENSIONS = 256
_TAG_FACTS = ("name spread", "centre spread", "usual", "cohesion", "name to centre", "log posts")
_PRIOR_USES = 2
"""A tag's usual cosine shrinks towards that of all tags, as if it had this many more posts."""
_NAME_AFFINITY_FEATURES = tuple(f"name {feature}" for feature in AFFINITY_FEATURES)
_TOKEN_SUMS = "token sums"


@dataclass(frozen=True)
class DenseNeighbours(NeighbourVoting):
    """Nearest-neighbour voting by the cosine between an encoder's vectors."""

    name = "dense-neighbours"
    summary = "Lets the training posts that are nearest by an encoder's vectors vote for their tags."
    card = Card(
        "Choose it where posts say the same in other words or in another language. The search is exact up "
        "to 200,000 posts, and uses an HNSW graph beyond that.",
    )
    Settings = VotingSettings
    role = Role(n_candidates=25, weight=0.4)
    views = ("dense",)
    needs = (ENCODER,)

    settings: VotingSettings
    index: Annotated[VectorIndex, Stored("index")]
    whitening: Annotated[Whitening | None, Stored("whitening")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: VotingSettings, runtime: Runtime) -> Self:
        whitening, posts, _ = fit_whitening(dataset.views["dense"], _NEIGHBOUR_DIMENSIONS)
        index = VectorIndex.build(posts, runtime)
        return cls(settings, index=index, whitening=whitening, **cls.describe_posts(dataset))

    def find_neighbours(self, queries: Dataset) -> Ranking:
        vectors = QuantisedVectors.from_floats(whiten(queries.views["dense"].posts, self.whitening))
        return Ranking.from_top_k(self.index.nearest(vectors, self.settings.neighbours))

    def vote_weights(self, cosines: Floats) -> Floats:
        # These cosines lie closer together than those of words, so the power is higher. Whitening parts them.
        squares: Floats = cosines * cosines
        return squares * squares * (1 if self.whitening else squares)


@dataclass(frozen=True)
class DenseNames(Proposer):
    """Zero-shot matching of a post's vector against those of the tags' names."""

    name = "dense-names"
    summary = "Scores a tag by the cosine between an encoder's vectors for the post and for the tag's name."
    card = Card(
        "Choose it for tags that have no posts yet, or with a vocabulary alone. A tag's description counts "
        "along with its name. With a multilingual encoder, the post may be in another language than the "
        "tags. Its scores are not probabilities, and are high even for unrelated tags, so feedback needs "
        "more or closer posts to raise a new tag above them.",
    )
    role = Role(n_candidates=20, weight=0.2)
    views = ("dense",)
    needs = (ENCODER,)
    needs_posts = False

    settings: Settings
    names: Annotated[VectorIndex, Stored("names")]
    centroids: Annotated[QuantisedVectors, Stored("centres")]
    """The centroid of each tag's posts, with its name counted as one more. Only `auto` reads these."""
    whitening: Annotated[Whitening | None, Stored("whitening")]
    facts: Annotated[Floats | None, Stored("facts")]
    """(facts, tags): the `_TAG_FACTS`, by which `auto` judges a cosine. `None` if the posts were few."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        whitening, posts, names = fit_whitening(dataset.views["dense"])
        sums = matmul(dataset.tags.transpose(), posts, runtime)
        centroids = QuantisedVectors.from_floats(l2_normalise(names + sums))
        facts = _describe_tags(posts, names, sums, dataset.tags.column_counts()) if whitening else None
        return cls(settings, VectorIndex.build(names, runtime), centroids, whitening, facts)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        vectors = QuantisedVectors.from_floats(whiten(queries.views["dense"].posts, self.whitening))
        ranking = Ranking.from_top_k(self.names.nearest(vectors, k))
        names, facts = self.names.vectors, self.facts

        def features(pairs: Pairs) -> Features:
            ranks, to_name = rank_features(ranking, pairs), names.dot_pairs(vectors, pairs)
            to_centroid = self.centroids.dot_pairs(vectors, pairs)
            result: Features = {
                "score": to_name.clip(0, 1),
                "place": ranks["place"],
                "best": ranks["best"],
                "behind best": ranks["best"] - to_name,
                "centre": to_centroid,
                "behind best centre": pairs.top_k(to_centroid, 1).scores[:, 0][pairs.rows] - to_centroid,
            }
            if facts is not None:
                result[_TAG_FACTS] = own = facts.take(pairs.columns, axis=1)
                name_spread, centre_spread, usual = own[:3]
                result["name z-score"] = to_name / name_spread
                result["centre z-score"] = to_centroid / centre_spread
                result["above usual"] = to_name - usual
            return result

        def affinity(given: Ids, weights: Floats, pairs: Pairs) -> Features:
            table = np.zeros((len(AFFINITY_FEATURES), len(pairs.columns)), np.float32)
            no_priors = np.zeros(len(names.scales), np.float32)
            compare_tag_vectors(vectors, names, 1, no_priors, given.copy(), weights.copy(), pairs, table)
            return {_NAME_AFFINITY_FEATURES: table}

        ranked = ranking.drop(np.equal(ranking.scores, 0))
        return Proposal(ranked, features, None if facts is None else affinity)


def _describe_tags(posts: Floats, names: Floats, sums: Floats, counts: Offsets) -> Floats:
    """Return the (facts, tags) `_TAG_FACTS`, from whitened vectors and the sums of each tag's posts.

    A spread is that of the cosines with all posts, and "usual" is the mean cosine of a name with its own.
    """
    centroids, totals = l2_normalise(names + sums), np.vecdot(names, sums)
    with limit_blas_threads():
        covariance = posts.T @ posts / len(posts)
        spreads = [np.sqrt(np.vecdot(each @ covariance, each).clip(1e-8)) for each in (names, centroids)]
    usual = (totals + _PRIOR_USES * totals.sum() / max(counts.sum(), 1)) / (counts + _PRIOR_USES)
    cohesion = np.vecdot(centroids, names + sums) / (counts + 1)
    return np.array([*spreads, usual, cohesion, np.vecdot(centroids, names), np.log1p(counts)], np.float32)


@dataclass(frozen=True)
class DenseRidge(ExhaustiveMethod):
    """Ridge regression from a post's vector to its tags, whose weights shrink towards the tags' names.

    Its features are standard scores, so they mean the same with any encoder, however close its cosines lie.
    """

    name = "dense-ridge"
    summary = "Fits a linear model to an encoder's vectors, starting from the tags' names. It needs no posts."
    card = Card(
        "Choose it for an encoder and up to a few thousand tagged posts, or none. It trains in a moment. "
        "`auto` uses it on up to 10,000 tagged posts.",
    )
    role = Role(n_candidates=20, weight=0.4, suits=is_small)
    views = ("dense",)
    needs = (ENCODER,)
    needs_posts = False

    settings: Settings
    mean_post: Annotated[Floats, Stored("mean_post")]
    """(dimensions,): of the tagged and the untagged posts."""
    names: Annotated[QuantisedVectors, Stored("names")]
    weights: Annotated[QuantisedVectors, Stored("weights")]
    shares: Annotated[Floats, Stored("shares")]
    """(tags,): the share of the posts that have each tag, which is its intercept."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        dense = dataset.views["dense"]
        seen = dense.posts if dense.background is None else np.concatenate([dense.posts, dense.background])
        mean_post = seen.sum(0) / np.float32(seen.any(1).sum() + _PRIOR_POSTS)
        names, posts = dense.tag_vectors(), centre_vectors(dense.posts, mean_post)
        shares = (dataset.tags.column_counts() / (len(dataset) + _PRIOR_POSTS)).astype(np.float32)
        products = matmul(dataset.tags.transpose(), posts, runtime) - np.outer(shares, posts.sum(0))
        with limit_blas_threads():
            gram = posts.T @ posts + _RIDGE * np.eye(len(mean_post), dtype=np.float32)
            weights = (products + _RIDGE * _NAME_WEIGHT * names) @ np.linalg.inv(gram)
        quantised_names, quantised_weights = map(QuantisedVectors.from_floats, (names, weights))
        return cls(settings, mean_post, quantised_names, quantised_weights, shares)

    def score_tables(self, queries: Dataset) -> ScoreTables:
        posts = queries.views["dense"].posts
        vectors = QuantisedVectors.from_floats(centre_vectors(posts, self.mean_post))
        with limit_blas_for(vectors):
            cosines, margins = self.names.dot_all(vectors), self.weights.dot_all(vectors)
        has_text = posts.any(1, keepdims=True)
        tables = {"score": (margins + self.shares).clip(0, 1) * has_text}
        for name, table in (("name", cosines), ("margin", margins), ("total", margins + self.shares)):
            spread = table.std(1, keepdims=True) + np.float32(1e-6)
            tables[f"{name} z-score"] = (table - table.mean(1, keepdims=True)) / spread
            tables[f"{name} behind best"] = np.where(
                has_text, (table.max(1, keepdims=True) - table) / spread, _FAR_BEHIND
            )
        return tables

    def embed(self, queries: Dataset) -> dict[str, Floats]:
        return {"text vectors": queries.views["dense"].posts}


class DenseClassifierSettings(DescentSettings):
    width: Annotated[int, Between(128, 2048, log=True)] = Field(
        384, ge=1, le=8192, description="The number of hidden units."
    )
    dropout: Dropout = 0.5

    def batch_size(self, n_posts: int) -> int:
        return self.batch or min(max(n_posts // 64, 16), 256)


@dataclass(frozen=True)
class DenseClassifier(Proposer):
    """A two-tower network, which `two_tower.py` trains.

    A post's vector is whitened and centred, goes through the network, and is then compared with the tags'.
    """

    name = "dense-classifier"
    summary = "Trains a small network to move a post's vector near its tags', which start at their names."
    card = Card(
        "Choose it for the best accuracy from an encoder's vectors alone. A rare tag stays near its name, "
        "and a common one moves towards its posts.",
    )
    Settings = DenseClassifierSettings
    role = Role(n_candidates=30, weight=0.5)
    views = ("dense",)
    needs: ClassVar[tuple[Need, ...]] = (ENCODER,)

    settings: DenseClassifierSettings
    centre: Annotated[Floats, Stored("centre")]
    hidden: Annotated[Floats, Stored("inward")]
    output: Annotated[Floats, Stored("outward")]
    logit_scale: Annotated[float, Stored("sharpness")]
    """A tag's logit is its cosine times this."""
    tags: Annotated[VectorIndex, Stored("tags")]
    whitening: Annotated[Whitening | None, Stored("whitening")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: DenseClassifierSettings, runtime: Runtime) -> Footprint:
        n_floats = dataset.views["dense"].posts.shape[1] * (2 * len(dataset) + 5 * dataset.tags.width)
        return Footprint(4 * n_floats, "use an encoder with shorter vectors")

    @classmethod
    def fit(cls, dataset: Dataset, settings: DenseClassifierSettings, runtime: Runtime) -> Self:
        whitening, posts, names = fit_whitening(cls._training_vectors(dataset, runtime))
        network = train_two_tower(posts, names, dataset.tags, settings.width, settings, runtime)
        logit_scale, tags = float(np.exp(network.log_scale[0])), VectorIndex.build(network.tags, runtime)
        return cls(settings, network.centre, network.hidden, network.output, logit_scale, tags, whitening)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        centred = l2_normalise(whiten(self._query_vectors(queries, runtime), self.whitening) - self.centre)
        residual = dense_matmul(np.maximum(dense_matmul(centred, self.hidden), 0), self.output)
        vectors = QuantisedVectors.from_floats(l2_normalise(centred + residual))
        nearest = self.tags.nearest(vectors, max(k, _SOFTMAX_TAGS))
        best = np.maximum(nearest.scores[:, :1], -1)
        odds = np.exp(self.logit_scale * (nearest.scores - best))
        totals = np.maximum(odds[:, :_SOFTMAX_TAGS].sum(1), 1)
        ranking = Ranking.from_top_k(TopK(nearest.ids, odds / totals[:, None])).cut(k)

        def features(pairs: Pairs) -> Features:
            cosines = self.tags.vectors.dot_pairs(vectors, pairs)
            share = np.exp(self.logit_scale * np.minimum(cosines - best[pairs.rows, 0], 0))
            exact = {"score": share / totals[pairs.rows], "share of best": share, "cosine": cosines}
            return rank_features(ranking, pairs) | exact

        return Proposal(ranking, features)

    @classmethod
    def _training_vectors(cls, dataset: Dataset, runtime: Runtime) -> DenseFeatures:
        dense: DenseFeatures = dataset.views["dense"]
        return dense

    def _query_vectors(self, queries: Dataset, runtime: Runtime) -> Floats:
        posts: Floats = queries.views["dense"].posts
        return posts


_TOKEN_TABLE = Need(
    "an encoder with a table of token embeddings",
    lambda dataset: "dense" in dataset.views and dataset.views["dense"].sum_tokens is not None,
    "give --encoder auto, without the setting static",
)


class DenseTokens(DenseClassifier):
    """The same network on the sum of a text's token embeddings, which are the encoder's first layer."""

    name = "dense-tokens"
    summary = "Trains the same network as dense-classifier on the sum of the encoder's token embeddings."
    card = Card(
        "Choose it as a source for `auto`, where an encoder has time for only the start of each post. It "
        "reads 256 tokens, but not their order. `auto` uses it on over 10,000 posts where `softmax` suits.",
    )
    role = Role(
        n_candidates=10, weight=0.0, suits=lambda dataset: not is_small(dataset) and suits_softmax(dataset)
    )
    needs = (ENCODER, _TOKEN_TABLE)

    @classmethod
    def prepare(cls, dataset: Dataset, runtime: Runtime) -> Dataset:
        return replace(dataset, views={**dataset.views, _TOKEN_SUMS: cls._training_vectors(dataset, runtime)})

    @classmethod
    def _training_vectors(cls, dataset: Dataset, runtime: Runtime) -> DenseFeatures:
        prepared: DenseFeatures | None = dataset.views.get(_TOKEN_SUMS)
        dense = dataset.views["dense"]
        return prepared or replace(
            dense,
            posts=dense.sum_tokens(post_texts(dataset.posts), runtime),
            tags=dense.sum_tokens(tag_texts(dataset.vocabulary), runtime),
        )

    def _query_vectors(self, queries: Dataset, runtime: Runtime) -> Floats:
        posts: Floats = queries.views["dense"].sum_tokens(post_texts(queries.posts), runtime)
        return posts
