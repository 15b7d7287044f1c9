"""Sparse local embeddings for extreme classification (Bhatia, Jain, Kar, Varma and Jain, 2015)."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.clustering import run_serially, spherical_kmeans
from tagwright.kernels.embeddings import LocalEmbeddings
from tagwright.kernels.lanes import LANES
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.retrieval import count_votes, normalise_weights, top_voted
from tagwright.kernels.solver import RowExtractor
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.base import CONTENT, Card, Footprint, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.published.embeddings.linear import Rank, Ridge
from tagwright.methods.published.embeddings.local_embedding import Chart, chart_of, complete, tag_neighbours
from tagwright.methods.settings import Between, Settings


class SleecSettings(Settings):
    learners: int = Field(5, ge=1, le=64, description="How many models to average, each clustered anew.")
    cluster_size: Annotated[int, Between(1000, 20_000, log=True)] = Field(
        6000, ge=10, description="A cluster has this many posts, or up to twice as many."
    )
    rank: Rank = 96
    tag_neighbours: Annotated[int, Between(15, 300, log=True)] = Field(
        100, ge=1, le=2000, description="How many posts with the most similar tags a post is placed near."
    )
    neighbours: Annotated[int, Between(10, 300, log=True)] = Field(
        100, ge=1, le=1000, description="How many of the nearest posts vote, in each learner."
    )
    sharpness: Annotated[float, Between(0.0, 40.0)] = Field(
        20.0, ge=0, le=1000, description="A vote weighs exp(sharpness x cosine). With 0, votes are equal."
    )
    ridge: Ridge = 1.0
    passes: int = Field(12, ge=1, le=200, description="How often the places of the posts are improved.")
    features: int = Field(
        20_000, ge=1, description="A cluster reads its commonest so many features. Size grows with them."
    )


@dataclass(frozen=True)
class Sleec(Proposer):
    name = "sleec"
    summary = "The nearest training posts vote, in spaces learnt so that posts with like tags lie together."
    card = Card(
        "For posts with many tags each, or with few features, where it is more accurate than the linear "
        "methods. On text with a few tags a post, `label-tree` is more accurate, smaller and faster. The "
        "model keeps every training post once for each learner.",
        "Bhatia, Jain, Kar, Varma and Jain, 2015: Sparse local embeddings for extreme multi-label "
        "classification",
        (
            "There are 5 learners of 96 dimensions, where the paper has 15 of 50 or 100. Clusters are "
            "balanced, by spherical k-means.",
            "Two posts' tags are compared by cosine, not by dot product, and the relation of being a "
            "neighbour is made symmetric. The numbers of neighbours are our own.",
            "Each pass of singular value projection takes one step of subspace iteration.",
            "The map from features is plain ridge regression with an intercept, to places scaled to unit "
            "length. It has no L1 term, so the stored points are dense: they and the map take a byte for "
            "each number.",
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
    """Of the training posts."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: SleecSettings, runtime: Runtime) -> Footprint:
        view, count = dataset.views["tfidf"], _cluster_count(dataset, settings)
        posts, entries = len(dataset) / count, len(view.indices) / count
        features, jobs = min(settings.features, view.width, entries), settings.learners * count
        model = jobs * (posts + features) * (settings.rank + 12) + 8 * settings.learners * view.width
        numbers = settings.rank * (9 * posts + 2 * features + 8 * settings.rank)
        job = 4 * numbers + 32 * entries + 50 * posts * min(settings.tag_neighbours, posts)
        clustering = 4 * (count + LANES) * (view.width + len(dataset)) + 8 * len(view.indices)
        return Footprint(
            max(
                min(runtime.threads, settings.learners) * clustering,
                model + max(min(runtime.threads, jobs) * job, model * (1 + 2 / settings.learners)),
            ),
            "lower the settings learners, rank or features, or use label-tree",
        )

    @classmethod
    def fit(cls, dataset: Dataset, settings: SleecSettings, runtime: Runtime) -> Self:
        features, count = dataset.views["tfidf"], _cluster_count(dataset, settings)
        learners = range(settings.learners)
        clusterings = runtime.map(
            lambda learner: _clusters(features, count, runtime.random(learner)), learners, "Clustering posts"
        )
        clusters = [posts for clustering in clusterings for posts in clustering]
        threads = max(runtime.threads // len(clusters), 1)

        def embed(job: int) -> Chart:
            posts, own = clusters[job], replace(runtime.spawn(job), threads=threads)
            known = tag_neighbours(dataset.tags.take(posts), settings.tag_neighbours)
            places = complete(known, settings.rank, settings.passes, own)
            return chart_of(features.take(posts), places, settings.features, settings.ridge, own)

        with limit_blas_threads():
            charts = iter(runtime.map(embed, range(len(clusters)), "Embedding clusters"))
        atlases = (_atlas([next(charts) for _ in each], each, features.width) for each in clusterings)
        return cls(settings, tuple(atlases), dataset.tags)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        voters, weights = self.voters(queries.views["tfidf"])
        ranking = Ranking.of(top_voted(voters, weights, self.tags, k))

        def evidence(pairs: Pairs) -> Features:
            totals, _ = count_votes(voters, weights[None], self.tags, pairs)
            return rank_features(ranking, pairs) | {"score": np.minimum(totals[0], 1)}

        return Proposal(ranking, evidence)

    def voters(self, queries: Csr) -> tuple[Ids, Floats]:
        """For each query, every learner's nearest training posts, and their weights, which sum to 1."""
        found = [learner.nearest(queries, self.settings.neighbours) for learner in self.learners]
        weights = [_weights(each, self.settings.sharpness) / np.float32(len(found)) for each in found]
        return np.hstack([each.ids for each in found]), np.hstack(weights)


def _weights(nearest: TopK, sharpness: float) -> Floats:
    cosines = np.maximum(nearest.scores, -1)
    return normalise_weights(np.exp(np.float32(sharpness) * (cosines - cosines[:, :1])) * (nearest.ids >= 0))


def _cluster_count(dataset: Dataset, settings: SleecSettings) -> int:
    return max(len(dataset) // settings.cluster_size, 1)


def _clusters(features: Csr, count: int, random: np.random.Generator) -> list[Ids]:
    posts = np.arange(features.height, dtype=np.int32)
    if count == 1:
        return [posts]
    local = RowExtractor(features).extract(posts)
    chosen = spherical_kmeans(local, count, balanced=True, random=random)
    return [posts[chosen == each] for each in np.unique(chosen)]


def _atlas(charts: list[Chart], clusters: list[Ids], width: int) -> LocalEmbeddings:
    features = np.concatenate([chart.features for chart in charts])
    by_cluster = Csr(
        to_offsets([len(chart.features) for chart in charts]),
        features,
        np.concatenate([chart.centre for chart in charts]),
        width,
    )
    by_feature = np.argsort(features, kind="stable")
    encoder, points = (
        QuantisedVectors(*map(np.concatenate, zip(*parts, strict=True)))
        for parts in ([chart.encoder for chart in charts], [chart.points for chart in charts])
    )
    return LocalEmbeddings(
        by_cluster.transpose(),
        QuantisedVectors(encoder.codes[by_feature], encoder.scales[by_feature]),
        np.array([chart.origin for chart in charts]),
        to_offsets([len(posts) for posts in clusters]),
        points.codes.T.copy(),
        points.scales,
        np.concatenate(clusters),
    )
