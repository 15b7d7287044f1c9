"""Clusters of posts, cut from their graph of words and tags (Song and others, 2008)."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Ids, Mask, Offsets, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import sparse_matmul
from tagwright.kernels.sparse import Csr
from tagwright.methods import base
from tagwright.methods.base import Card, Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.published.content.counting import joint_counts, summing_to
from tagwright.methods.published.content.lexicon import Lexicon
from tagwright.methods.published.content.naive_bayes import NaiveBayes
from tagwright.methods.settings import Between, Settings

_TAG_SHARE = 0.5
"""Of the weight of a post's edges."""
_ITERATIONS = 30
_PRIOR_POSTS = 1
"""Added to each word's and tag's degree, or the best cut would be around a few odd posts."""
_SMOOTHING_POSTS = 100
_WITNESSES = 20
_PRIOR_USES = 20
"""Added to each tag's count, or a tag of one post would lead its cluster."""


class SpectralClusterSettings(Settings):
    clusters: Annotated[int, Between(20, 2000, log=True)] = Field(
        500, ge=1, le=100_000, description="The most clusters that the posts are cut into."
    )


@dataclass(frozen=True)
class SpectralCluster(ExhaustiveMethod):
    name = "spectral-cluster"
    summary = "Cuts the posts into clusters by words and tags, and suggests the tags of a text's clusters."
    card = Card(
        "Choose it to compare with published work. All the posts of a cluster share their tags, so it is "
        "well behind the other methods for text.",
        "Song and others, 2008: Real-time automatic tag recommendation",
        (
            "The cuts and the ranking of a cluster's tags are our own completion. A cut follows the sign of "
            "the second singular vector, approximated by power iteration, with smoothed degrees.",
            "A post's words and its tags weigh the same in the graph, however many there are.",
            "The largest clusters are cut first, several at once. A very small one is left whole.",
            "A tag's importance is its squared count in the cluster over its smoothed count in all.",
            "Each word has one Poisson rate in each cluster, in proportion to the text's length. The "
            "clusters' odds are tempered, so that several contribute.",
        ),
    )
    Settings = SpectralClusterSettings
    views = ("counts",)
    needs = (base.CONTENT,)

    settings: SpectralClusterSettings
    lexicon: Annotated[Lexicon, Stored("lexicon")]
    mixture: Annotated[NaiveBayes, Stored("mixture")]
    """Poisson rates in proportion to a text's length give the same chances as naive Bayes."""
    importance: Annotated[Csr, Stored("importance")]
    """(clusters, tags), each row summing to 1."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: SpectralClusterSettings, runtime: Runtime) -> Footprint:
        entries = len(dataset.views["counts"].indices) + len(dataset.tags.indices)
        return Footprint(80 * entries, "use label-tree, or fewer posts")

    @classmethod
    def fit(cls, dataset: Dataset, settings: SpectralClusterSettings, runtime: Runtime) -> Self:
        lexicon = Lexicon.of(dataset.views["counts"])
        counts = lexicon.counts(dataset.views["counts"])
        labels = cluster_posts(counts, dataset.tags, settings.clusters, runtime)
        members = Csr.from_pairs(np.arange(len(labels)), labels, len(labels), int(labels.max()) + 1)
        smoothing = min(_SMOOTHING_POSTS, 1 + len(dataset) / 10)
        mixture = NaiveBayes.of(counts, members, smoothing, runtime)
        return cls(settings, lexicon, mixture, _importance(members, dataset.tags, runtime))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        chances = self.mixture.chances(self.lexicon.counts(queries.views["counts"]), _WITNESSES)
        rows, clusters = chances.shape
        starts, columns = np.arange(rows + 1) * clusters, np.tile(np.arange(clusters, dtype=np.uint32), rows)
        return {"score": sparse_matmul(Csr(starts, columns, chances.ravel(), clusters), self.importance)}


def cluster_posts(counts: Csr, tags: Csr, most: int, runtime: Runtime) -> Ids:
    """Each post's cluster. Those over half the size of the largest are cut side by side."""
    graph = _graph(counts, tags)
    open_clusters, closed = [np.arange(tags.height)], list[Offsets]()

    def cut(rows: Offsets) -> Mask:
        if len(rows) ** 3 <= tags.height:
            return np.zeros(len(rows), np.bool_)
        return _positive_side(graph[rows], runtime.random(int(rows[0]), len(rows)))

    with runtime.progress("Cutting clusters", None):
        while open_clusters and (room := most - len(open_clusters) - len(closed)):
            open_clusters.sort(key=len, reverse=True)
            large = [rows for rows in open_clusters[:room] if 2 * len(rows) > len(open_clusters[0])]
            del open_clusters[: len(large)]
            for rows, side in zip(large, runtime.map(cut, large), strict=True):
                if side.any() and not side.all():
                    open_clusters += rows[side], rows[~side]
                else:
                    closed.append(rows)
    labels = np.empty(tags.height, np.int32)
    for number, rows in enumerate(open_clusters + closed):
        labels[rows] = number
    return labels


def _graph(counts: Csr, tags: Csr) -> Any:
    """(posts, words and tags)"""
    from scipy import sparse

    blocks = summing_to(1 - _TAG_SHARE, counts), summing_to(_TAG_SHARE, tags)
    return sparse.hstack([block.to_scipy() for block in blocks], format="csr", dtype=np.float64)


def _positive_side(edges: Any, random: np.random.Generator) -> Mask:
    """The sign of the second left singular vector of the normalised graph, by power iteration."""
    edges = edges[:, np.unique(edges.indices)]
    of_posts, back = edges.sum(1) + 1e-12, edges.T
    of_columns = edges.sum(0) + _PRIOR_POSTS
    # In these coordinates the first singular vector is constant, so centring removes it.
    places = random.standard_normal(len(of_posts))
    for _ in range(_ITERATIONS):
        places = edges @ (back @ places / of_columns) / of_posts
        places -= np.average(places, weights=of_posts)
        places /= np.abs(places).max() or 1
    side: Mask = places > 0
    return side


def _importance(members: Csr, tags: Csr, runtime: Runtime) -> Csr:
    joint = joint_counts(members, tags, runtime, "Ranking each cluster's tags")
    exclusive = joint.values / (tags.column_counts() + _PRIOR_USES)[joint.indices]
    return summing_to(1, joint._replace(values=(joint.values * exclusive).astype(np.float32)))
