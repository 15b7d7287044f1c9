"""GalaXC as a method."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.extras import require_extra
from tagwright.core.pytorch import Weights
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import matmul
from tagwright.methods.base import CONTENT, Card, Footprint, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.published.galaxc import latent
from tagwright.methods.published.galaxc.graph import (
    LINKS,
    MOST_KNOWN,
    NONE,
    cold_links,
    first_linked,
    nodes_of,
)
from tagwright.methods.published.galaxc.latent import Latent
from tagwright.methods.published.galaxc.settings import GalaxcSettings
from tagwright.methods.sources.dense.index import VectorIndex

if TYPE_CHECKING:
    from tagwright.methods.published.galaxc.network import GalaxcNetwork


@dataclass(frozen=True)
class Galaxc(Proposer):
    name = "galaxc"
    summary = "Graph convolutions over posts and tags, with attention for each tag. Known tags become edges."
    card = Card(
        "Choose it for short posts such as titles, above all where some tags are known already. Give it an "
        "`--encoder`: without one it falls back on the 300 main directions of the words, and is far weaker.",
        "Saini and others, 2021: GalaXC: graph neural networks with labelwise attention for extreme "
        "classification",
        (
            "A query's first eight known tags are linked beside its nearest nodes, and each adds a learnt "
            "vector to the sums. Linked in their place, they gave worse results than a cold start.",
            "A training post is linked as a query would be. Half of those with several tags reveal some, "
            "which they are then not asked for. Linked to all of its tags, a post would learn to read them "
            "back.",
            "Queries are not linked to each other.",
            "Input vectors are centred, and each hop's sum is scaled to one length before its "
            "transformation.",
            "The schedule is that of our other networks: fewer passes, a rate that falls evenly, early "
            "stopping, and dropout after the second activation only.",
            "The search for nodes is exact up to 200,000, and for the shortlist up to 20,000 tags. Beyond, "
            "each goes through an HNSW graph of 16 links a node.",
        ),
    )
    Settings = GalaxcSettings
    views = ("tfidf", "dense")
    needs = (CONTENT,)
    extra = "neural"

    settings: GalaxcSettings
    latent: Annotated[Latent | None, Stored("latent")]
    centre: Annotated[Floats, Stored("centre")]
    nodes: Annotated[VectorIndex, Stored("nodes")]
    tags: Annotated[VectorIndex, Stored("tags")]
    weights: Annotated[Weights, Stored("weights")]

    @classmethod
    def views_for(cls, settings: GalaxcSettings) -> tuple[str, ...]:
        return ("dense",) if settings.encoder else cls.views

    @classmethod
    def footprint(cls, dataset: Dataset, settings: GalaxcSettings, runtime: Runtime) -> Footprint:
        dense = dataset.views.get("dense")
        rows = 5 * len(dataset) + 10 * dataset.tags.width + (0 if dense else 8 * dataset.views["tfidf"].width)
        lists = len(dataset) * settings.shortlist * bool(settings.refining_passes)
        cells = rows * (dense.posts.shape[1] if dense else latent.WIDTH) + lists
        return Footprint(4 * cells, "use an encoder with shorter vectors, or label-tree")

    @classmethod
    def fit(cls, dataset: Dataset, settings: GalaxcSettings, runtime: Runtime) -> Self:
        # Imported here, because they bring in PyTorch.
        from tagwright.methods.published.galaxc.course import trained
        from tagwright.methods.published.neural.trainer import Split
        from tagwright.methods.published.neural.weights import export_weights

        split, dense = Split.of(dataset, runtime), dataset.views.get("dense")
        fallback = None if dense else Latent.of(dataset.views["tfidf"], runtime)
        posts = _vectors(dataset, fallback)
        tags = (
            dense.of_tags()
            if dense
            else l2_normalise(matmul(split.learnt_tags(dataset).transpose(), posts, runtime))
        )
        centre = posts.sum(0) / np.float32(len(posts) + 1)
        posts, linked = _centred(posts, centre), np.zeros(len(posts), np.bool_)
        linked[split.learnt] = nodes_of(dataset)[split.learnt] >= len(tags)
        nodes = VectorIndex.of(np.vstack([_centred(tags, centre), posts * linked[:, None]]), runtime)
        network, index = trained(dataset, posts, nodes, split, settings, runtime)
        return cls(settings, fallback, centre, nodes, index, export_weights(network))

    @cached_property
    def network(self) -> "GalaxcNetwork":
        require_extra("neural", "a galaxc model", "torch")
        from tagwright.methods.published.galaxc.network import GalaxcNetwork
        from tagwright.methods.published.neural.weights import restore_module

        network = restore_module(
            lambda: GalaxcNetwork(self.settings, *self.tags.vectors.codes.shape), self.weights
        )
        network.vectors = network.bias.new_tensor(self.nodes.vectors.to_floats())
        return network

    def shortlists(self, queries: Dataset) -> Ids:
        """(queries, tags), the nearest first."""
        return self._shortlists(*self._placed(queries))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        vectors, links = self._placed(queries)
        listed = self._shortlists(vectors, links)
        ranking = Ranking.sorted(listed, self._scores(vectors, links, listed))
        # Training does not ask for a post's known tags, so their scores mean nothing.
        ranking = ranking.drop(ranking.found_in(queries.known)).cut(k)

        def evidence(pairs: Pairs) -> Features:
            places = np.arange(len(pairs.rows)) - pairs.indptr[pairs.rows]
            asked = np.zeros((len(queries), places.max(initial=0) + 1), np.int32)
            asked[pairs.rows, places] = pairs.columns
            return rank_features(ranking, pairs) | {
                "score": self._scores(vectors, links, asked)[pairs.rows, places]
            }

        return Proposal(ranking, evidence)

    def _placed(self, queries: Dataset) -> tuple[Floats, Ids]:
        """The queries' vectors, and their links: to the nearest nodes, and to their known tags."""
        vectors = _centred(_vectors(queries, self.latent), self.centre)
        if not self.settings.graph:
            return vectors, np.full((len(queries), LINKS), NONE, np.int32)
        cold = cold_links(self.nodes, vectors, first_linked(queries))
        return vectors, np.hstack([cold, queries.known.padded(MOST_KNOWN)])

    def _shortlists(self, vectors: Floats, links: Ids) -> Ids:
        network = self.network
        from tagwright.methods.published.galaxc.shortlist import Shortlister

        return Shortlister(network, self.tags).tags(vectors, links, self.settings.shortlist)

    def _scores(self, vectors: Floats, links: Ids, tags: Ids) -> Floats:
        from tagwright.methods.published.neural.weights import inference

        network, scores = self.network, np.zeros(tags.shape, np.float32)
        with inference():
            hops = network.hops(network.bias.new_tensor(vectors), network.links.new_tensor(links).long())
            asked = network.links.new_tensor(np.where(tags == PADDING, 0, tags)).long()
            for start in range(0, len(tags), 32):
                some = slice(start, start + 32)
                scores[some] = network.listed_logits(hops[some], asked[some]).sigmoid().numpy()
        return scores


def _vectors(posts: Dataset, fallback: Latent | None) -> Floats:
    return fallback.vectors(posts.views["tfidf"]) if fallback else posts.views["dense"].posts


def _centred(vectors: Floats, centre: Floats) -> Floats:
    """Zeros stay zeros."""
    return l2_normalise((vectors - centre) * vectors.any(1, keepdims=True))
