"""Sparse local embeddings for extreme classification (SLEEC; Bhatia, Jain, Kar, Varma and Jain, 2015).

Each of several learners clusters the posts. Within a cluster, it embeds the posts so that each stays near
those with similar tags, and regresses the embeddings on the features. A query is mapped into its nearest
cluster, where the nearest training posts vote. Here the regression has no L1 term, so the embeddings are
dense and quantised, and nearer voters weigh more.
"""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.clustering import spherical_kmeans
from tagwright.kernels.embeddings import LocalEmbeddings
from tagwright.kernels.lanes import LANES
from tagwright.kernels.linalg import l2_normalise, sampled_gram, to_blocks
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.retrieval import (
    build_inverted_index,
    count_votes,
    normalise_weights,
    search_index,
    top_voted,
)
from tagwright.kernels.shards import RowReader
from tagwright.kernels.sparse import Csr, Indices, normalise_rows
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.algebra import CentredMatrix, eigendecompose, matmul, orthonormalise, take_columns
from tagwright.methods.base import CONTENT, Card, Footprint, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.published.embeddings.linear import Rank, Ridge
from tagwright.methods.settings import Between, Settings

_UNLIMITED_BUDGET = 2**60
_MAX_CG_STEPS = 12


class SleecSettings(Settings):
    learners: int = Field(
        5, ge=1, le=64, description="How many models to average, each with its own clusters."
    )
    cluster_size: Annotated[int, Between(1000, 20_000, log=True)] = Field(
        6000, ge=10, description="A cluster has this many posts, or up to twice as many."
    )
    rank: Rank = 96
    tag_neighbours: Annotated[int, Between(15, 300, log=True)] = Field(
        100, ge=1, le=2000, description="How many posts with the most similar tags a post is embedded near."
    )
    neighbours: Annotated[int, Between(10, 300, log=True)] = Field(
        100, ge=1, le=1000, description="How many of the nearest posts vote, in each learner."
    )
    sharpness: Annotated[float, Between(0.0, 40.0)] = Field(
        20.0, ge=0, le=1000, description="A vote weighs exp(sharpness x cosine). With 0, votes are equal."
    )
    ridge: Ridge = 1.0
    passes: int = Field(12, ge=1, le=200, description="How often the posts' embeddings are improved.")
    features: int = Field(
        20_000, ge=1, description="How many of its commonest features a cluster reads. Size grows with this."
    )


@dataclass(frozen=True)
class Sleec(Proposer):
    name = "sleec"
    summary = "Lets the nearest training posts vote, in embeddings that keep similarly tagged posts close."
    card = Card(
        when_to_use="Choose it for posts with many tags each, or with few features, where it is more "
        "accurate than the linear methods. On text with a few tags a post, `label-tree` is more accurate, "
        "smaller and faster. The model keeps every training post once for each learner.",
        paper="Bhatia, Jain, Kar, Varma and Jain, 2015: Sparse local embeddings for extreme multi-label "
        "classification",
        departures=(
            "There are 5 learners of 96 dimensions, where the paper has 15 of 50 or 100. Clusters are "
            "balanced, and come from spherical k-means.",
            "Two posts' tags are compared by cosine, not by dot product, and the relation of being a "
            "neighbour is made symmetric. The numbers of neighbours are our own.",
            "Each pass of singular value projection takes one step of subspace iteration.",
            "The map from features is a ridge regression with an intercept, to embeddings of unit length. "
            "It has no L1 term, so the stored embeddings are dense. They and the map are quantised to 8 "
            "bits.",
            "A cluster reads only its commonest `features`.",
            "Voters are found by cosine, and nearer ones weigh more. `sharpness=0` gives the paper's equal "
            "votes.",
        ),
    )
    Settings = SleecSettings
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: SleecSettings
    learners: Annotated[tuple[LocalEmbeddings, ...], Stored("learners")]
    tags: Annotated[Csr, Stored("tags")]
    """(n_posts, n_tags), the tags of the training posts."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: SleecSettings, runtime: Runtime) -> Self:
        features, n_clusters = dataset.views["tfidf"], _count_clusters(dataset, settings)
        clusterings = runtime.map(
            lambda learner: _cluster_posts(features, n_clusters, runtime.random(learner)),
            range(settings.learners),
            "Clustering posts",
        )
        clusters = [posts for clustering in clusterings for posts in clustering]
        threads_per_job = max(runtime.threads // len(clusters), 1)

        def fit_cluster(job: int) -> _ClusterModel:
            posts, job_runtime = clusters[job], replace(runtime.spawn(job), threads=threads_per_job)
            graph = build_neighbour_graph(dataset.tags.take(posts), settings.tag_neighbours)
            embeddings = complete_matrix(graph, settings.rank, settings.passes, job_runtime)
            return _regress_embeddings(features.take(posts), embeddings, settings, job_runtime)

        with limit_blas_threads():
            models = iter(runtime.map(fit_cluster, range(len(clusters)), "Embedding clusters"))
        learners = (
            _merge_clusters([next(models) for _ in clustering], clustering, features.width)
            for clustering in clusterings
        )
        return cls(settings, tuple(learners), dataset.tags)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        voters, weights = self.find_voters(queries.views["tfidf"])
        ranking = Ranking.from_top_k(top_voted(voters, weights, self.tags, k))

        def features(pairs: Pairs) -> Features:
            totals, _ = count_votes(voters, weights[None], self.tags, pairs)
            return rank_features(ranking, pairs) | {"score": np.minimum(totals[0], 1)}

        return Proposal(ranking, features)

    def find_voters(self, queries: Csr) -> tuple[Ids, Floats]:
        """Return every learner's nearest training posts for each query, and their weights, which sum to 1."""
        found = [learner.nearest(queries, self.settings.neighbours) for learner in self.learners]
        weights = [_weigh_votes(top, self.settings.sharpness) / np.float32(len(found)) for top in found]
        return np.hstack([top.ids for top in found]), np.hstack(weights)

    @classmethod
    def footprint(cls, dataset: Dataset, settings: SleecSettings, runtime: Runtime) -> Footprint:
        view, n_clusters = dataset.views["tfidf"], _count_clusters(dataset, settings)
        # These three are for one cluster.
        n_posts, n_entries = len(dataset) / n_clusters, len(view.indices) / n_clusters
        n_features = min(settings.features, view.width, n_entries)
        n_jobs = settings.learners * n_clusters
        model = n_jobs * (n_posts + n_features) * (settings.rank + 12) + 8 * settings.learners * view.width
        n_floats = settings.rank * (9 * n_posts + 2 * n_features + 8 * settings.rank)
        job = 4 * n_floats + 32 * n_entries + 50 * n_posts * min(settings.tag_neighbours, n_posts)
        clustering = 4 * (n_clusters + LANES) * (view.width + len(dataset)) + 8 * len(view.indices)
        size = max(
            min(runtime.threads, settings.learners) * clustering,
            model + max(min(runtime.threads, n_jobs) * job, model * (1 + 2 / settings.learners)),
        )
        return Footprint(size, "lower the settings learners, rank or features, or use label-tree")


class _ClusterModel(NamedTuple):
    """One cluster's part of `LocalEmbeddings`. The centroid and the encoder have a row for each feature."""

    feature_ids: Indices
    centroid: Floats
    encoder: QuantisedVectors
    intercept: Floats
    embeddings: QuantisedVectors


def build_neighbour_graph(tags: Csr, k: int) -> Csr:
    """Return the (n_posts, n_posts) cosines of the posts' tags, where either is among the other's top k."""
    vectors = normalise_rows(tags, tags.width)
    index = build_inverted_index(vectors)
    ids, cosines = search_index(index, vectors, _UNLIMITED_BUDGET, min(k, tags.height))
    found = ids >= 0
    unsorted = Csr(to_offsets(found.sum(1)), ids[found].astype(np.uint32), cosines[found], tags.height)
    directed = unsorted.transpose().to_scipy()
    return Csr.from_scipy(directed.maximum(directed.T))


def complete_matrix(observed: Csr, rank: int, passes: int, runtime: Runtime) -> Floats:
    """Return an (n_rows, rank) matrix Z, such that Z Z' is near a symmetric matrix in its `observed` entries.

    This is singular value projection: correct those entries, and project onto the top eigenvectors. These
    change little in a pass, so one step of subspace iteration from the last ones stands for a decomposition.
    """
    basis = runtime.random().standard_normal((observed.height, rank), np.float32)
    z, estimates = np.zeros_like(basis), np.empty_like(observed.values)
    for _ in range(passes):
        sampled_gram(observed, to_blocks(z), estimates)
        errors = observed._replace(values=observed.values - estimates)
        basis = orthonormalise(matmul(errors, basis, runtime) + z @ (z.T @ basis))
        projected = basis.T @ z
        values, rotation = eigendecompose(basis.T @ matmul(errors, basis, runtime) + projected @ projected.T)
        z = basis @ (rotation * np.sqrt(np.maximum(values, 0)))
    return z


def _count_clusters(dataset: Dataset, settings: SleecSettings) -> int:
    return max(len(dataset) // settings.cluster_size, 1)


def _cluster_posts(features: Csr, n_clusters: int, random: np.random.Generator) -> list[Ids]:
    posts = np.arange(features.height, dtype=np.int32)
    if n_clusters == 1:
        return [posts]
    labels = spherical_kmeans(
        RowReader(RowExtractor(features), posts), n_clusters, balanced=True, random=random
    )
    return [posts[labels == label] for label in np.unique(labels)]


def _regress_embeddings(
    rows: Csr, embeddings: Floats, settings: SleecSettings, runtime: Runtime
) -> _ClusterModel:
    """Learn to predict the directions of a cluster's embeddings from its commonest features."""
    counts = rows.column_counts()
    commonest = np.argsort(-counts, kind="stable")[: min(settings.features, np.count_nonzero(counts))]
    feature_ids = np.sort(commonest).astype(np.uint32)
    features = CentredMatrix.from_csr(take_columns(rows, feature_ids))
    targets = l2_normalise(embeddings)
    encoder = features.regress(targets, settings.ridge, _MAX_CG_STEPS, runtime)
    mean = targets.sum(0) / max(rows.height, 1)
    return _ClusterModel(
        feature_ids=feature_ids,
        centroid=l2_normalise(features.means),
        encoder=QuantisedVectors.from_floats(encoder),
        intercept=mean - features.means @ encoder,
        embeddings=QuantisedVectors.from_floats(l2_normalise(features.dot(encoder, runtime) + mean)),
    )


def _merge_clusters(models: list[_ClusterModel], clusters: list[Ids], n_features: int) -> LocalEmbeddings:
    feature_ids = np.concatenate([model.feature_ids for model in models])
    indptr = to_offsets([len(model.feature_ids) for model in models])
    centroids = Csr(indptr, feature_ids, np.concatenate([model.centroid for model in models]), n_features)
    by_feature = np.argsort(feature_ids, kind="stable")
    encoder = _stack([model.encoder for model in models])
    embeddings = _stack([model.embeddings for model in models])
    return LocalEmbeddings(
        centroids=centroids.transpose(),
        encoder=QuantisedVectors(encoder.codes[by_feature], encoder.scales[by_feature]),
        intercepts=np.array([model.intercept for model in models]),
        indptr=to_offsets([len(posts) for posts in clusters]),
        codes=embeddings.codes.T.copy(),
        scales=embeddings.scales,
        post_ids=np.concatenate(clusters),
    )


def _stack(parts: list[QuantisedVectors]) -> QuantisedVectors:
    return QuantisedVectors(*map(np.concatenate, zip(*parts, strict=True)))


def _weigh_votes(neighbours: TopK, sharpness: float) -> Floats:
    cosines = np.maximum(neighbours.scores, -1)
    weights = np.exp(np.float32(sharpness) * (cosines - cosines[:, :1]))
    return normalise_weights(weights * (neighbours.ids >= 0))
