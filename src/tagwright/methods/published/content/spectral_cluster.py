"""Tag recommendation by spectral clustering (Song and others, 2008).

The paper clusters the graph that links posts to their words and tags, ranks the tags within each cluster,
and classifies a new text into the clusters by a Poisson mixture. The formulas here are our own completion:
recursive cuts by the second singular vector, and one Poisson rate for each word and cluster.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Ids, Mask, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import sparse_matmul
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import CONTENT, Card, ExhaustiveMethod, Footprint, ScoreTables
from tagwright.methods.published.content.word_counts import (
    NaiveBayes,
    WordIndex,
    count_by_class,
    l1_normalise,
)
from tagwright.methods.settings import Between, Settings

_TAG_SHARE = 0.5
"""The tags' share of the weight of a post's edges. Its words have the rest."""
_POWER_ITERATIONS = 30
_DEGREE_SMOOTHING = 1
"""This is added to each word's and tag's degree, or the best cut would be around a few odd posts."""
_TAG_COUNT_SMOOTHING = 20
"""This is added to each tag's count, or a tag of one post would lead its cluster."""
_EFFECTIVE_LENGTH = 20


class SpectralClusterSettings(Settings):
    clusters: Annotated[int, Between(20, 2000, log=True)] = Field(
        500, ge=1, le=100_000, description="How many clusters the posts are cut into, at most."
    )


@dataclass(frozen=True)
class SpectralCluster(ExhaustiveMethod):
    name = "spectral-cluster"
    summary = "Clusters the posts by their words and tags, and suggests the tags of a text's clusters."
    card = Card(
        when_to_use="Choose it to compare with published work. All the posts of a cluster share their tags, "
        "so it is much less accurate than the other methods for text.",
        paper="Song and others, 2008: Real-time automatic tag recommendation",
        departures=(
            "The cuts and the ranking of a cluster's tags are our own completion. A cut follows the sign of "
            "the second singular vector, approximated by power iteration, with smoothed degrees.",
            "A post's words and its tags weigh the same in the graph, however many there are.",
            "The largest clusters are cut first, several at once. A very small one is left whole.",
            "A tag's importance is its squared count in the cluster, over its smoothed count in all posts.",
            "Each word has one Poisson rate in each cluster, in proportion to the text's length. The "
            "clusters' odds are tempered, so that several contribute.",
        ),
    )
    Settings = SpectralClusterSettings
    views = ("counts",)
    needs = (CONTENT,)

    settings: SpectralClusterSettings
    words: Annotated[WordIndex, Stored("lexicon")]
    classifier: Annotated[NaiveBayes, Stored("mixture")]
    """Poisson rates in proportion to a text's length give the same probabilities as naive Bayes."""
    importance: Annotated[Csr, Stored("importance")]
    """(n_clusters, n_tags), with rows that sum to 1."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: SpectralClusterSettings, runtime: Runtime) -> Self:
        words = WordIndex.fit(dataset.views["counts"])
        counts = words.count(dataset.views["counts"])
        labels = cluster_posts(counts, dataset.tags, settings.clusters, runtime)
        members = Csr.from_pairs(np.arange(len(labels)), labels, len(labels), int(labels.max()) + 1)
        classifier = NaiveBayes.fit(counts, members, runtime)
        return cls(settings, words, classifier, _weigh_cluster_tags(members, dataset.tags, runtime))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        dense = self.classifier.predict_proba(self.words.count(queries.views["counts"]), _EFFECTIVE_LENGTH)
        n_queries, n_clusters = dense.shape
        indptr = np.arange(n_queries + 1) * n_clusters
        clusters = np.tile(np.arange(n_clusters, dtype=np.uint32), n_queries)
        return {"score": sparse_matmul(Csr(indptr, clusters, dense.ravel(), n_clusters), self.importance)}

    @classmethod
    def footprint(cls, dataset: Dataset, settings: SpectralClusterSettings, runtime: Runtime) -> Footprint:
        n_edges = len(dataset.views["counts"].indices) + len(dataset.tags.indices)
        return Footprint(80 * n_edges, "use label-tree, or fewer posts")


def cluster_posts(counts: Csr, tags: Csr, max_clusters: int, runtime: Runtime) -> Ids:
    """Return each post's cluster. Each round bisects all the clusters over half the size of the largest."""
    graph = _build_graph(counts, tags)
    pending, finished = [np.arange(tags.height)], list[Offsets]()

    def bisect(posts: Offsets) -> Mask:
        if len(posts) ** 3 <= tags.height:
            return np.zeros(len(posts), np.bool_)
        return _spectral_cut(graph[posts], runtime.random(int(posts[0]), len(posts)))

    with runtime.progress("Cutting clusters", None):
        while pending and (n_cuts_left := max_clusters - len(pending) - len(finished)):
            pending.sort(key=len, reverse=True)
            largest = [posts for posts in pending[:n_cuts_left] if 2 * len(posts) > len(pending[0])]
            del pending[: len(largest)]
            for posts, side in zip(largest, runtime.map(bisect, largest), strict=True):
                if side.any() and not side.all():
                    pending += posts[side], posts[~side]
                else:
                    finished.append(posts)
    labels = np.empty(tags.height, np.int32)
    for label, posts in enumerate(pending + finished):
        labels[posts] = label
    return labels


def _build_graph(counts: Csr, tags: Csr) -> Any:
    """Return the (n_posts, n_words + n_tags) weights of the edges, as a SciPy matrix."""
    from scipy import sparse

    blocks = l1_normalise(counts, 1 - _TAG_SHARE), l1_normalise(tags, _TAG_SHARE)
    return sparse.hstack([block.to_scipy() for block in blocks], format="csr", dtype=np.float64)


def _spectral_cut(edges: Any, random: np.random.Generator) -> Mask:
    """Return the sign of the normalised graph's second left singular vector, by power iteration."""
    edges = edges[:, np.unique(edges.indices)]
    transposed = edges.T
    row_degrees, column_degrees = edges.sum(1) + 1e-12, edges.sum(0) + _DEGREE_SMOOTHING
    # In these coordinates the first singular vector is constant, so centring removes it.
    vector = random.standard_normal(len(row_degrees))
    for _ in range(_POWER_ITERATIONS):
        vector = edges @ (transposed @ vector / column_degrees) / row_degrees
        vector -= np.average(vector, weights=row_degrees)
        vector /= np.abs(vector).max() or 1
    side: Mask = vector > 0
    return side


def _weigh_cluster_tags(members: Csr, tags: Csr, runtime: Runtime) -> Csr:
    joint = count_by_class(members, tags, runtime, "Ranking each cluster's tags")
    share_in_cluster = joint.values / (tags.column_counts() + _TAG_COUNT_SMOOTHING)[joint.indices]
    return l1_normalise(joint._replace(values=(joint.values * share_in_cluster).astype(np.float32)))
