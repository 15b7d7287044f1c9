"""GalaXC as a method: link a post to the graph, shortlist the nearest tags, and score those."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets, Stored
from tagwright.core.dataset import Dataset, split_known_tags
from tagwright.core.extras import require_extra
from tagwright.core.pytorch import Weights
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import centre_vectors
from tagwright.methods.base import CONTENT, Card, Footprint, Proposer
from tagwright.methods.proposals import Features, Proposal, rank_features
from tagwright.methods.published.galaxc.graph import MAX_KNOWN_EDGES, N_NEAREST, NO_NODE, choose_neighbours
from tagwright.methods.published.galaxc.reranker import (
    Links,
    Reranker,
    overlap_features,
    sigmoid,
)
from tagwright.methods.published.galaxc.search import Clusters, Search
from tagwright.methods.published.galaxc.settings import COSINE_SCALE, WIDTH, GalaxcSettings
from tagwright.methods.sources.vector_index import VectorIndex
from tagwright.methods.token_vectors import TokenSettings, TokenVectors

if TYPE_CHECKING:
    from tagwright.methods.published.galaxc.network import GalaxcNetwork

_HELD_OUT_SHORTLIST, _N_REVEALS = 100, 3


class _Batch(NamedTuple):
    """Queries that are ready to be scored."""

    links: Links
    neighbours: Ids
    """As the network takes them."""
    votes: Csr
    """(queries, tags)"""


@dataclass(frozen=True)
class Galaxc(Proposer):
    name = "galaxc"
    summary = (
        "A graph network over posts and tags with label-wise attention, in which known tags become edges."
    )
    card = Card(
        "Choose it for short posts such as titles, above all with very many tags, rare ones, or some that "
        "are already known. It needs no encoder, but adds the vectors of one to its own.",
        "Saini and others, 2021: GalaXC: graph neural networks with labelwise attention for extreme "
        "classification",
        (
            "The paper takes its token vectors from another trained model. Here they are learnt first, for "
            "words, and for the four-letter subwords of a post's first 256 characters, by a sampled softmax "
            "on the cosines of posts and tags. A tag's vector is that of its name plus one of its own, and "
            "its classifier starts from it.",
            "The network sees a training post's vector without half of what the post itself taught the token "
            "vectors. The post is linked as a query would be, so that it cannot read its tags from its "
            "edges. Half of the posts with several tags reveal some, which their loss then leaves out.",
            "A query is linked to its first eight known tags as well as its nearest nodes, not instead of "
            "them. Without an encoder, those nodes are all posts. Queries are not linked to each other, and "
            "no post shares a tag's node.",
            "`hints`, `votes` and `overlap` are not in the paper. The last two correct the network's logit "
            "through a linear model that is fitted to held-out posts, and they bring most of the gain from "
            "known tags. Tags with votes also enter the shortlist. A common tag's logit is always lowered a "
            "little.",
            "Each hop is scaled to a fixed length before its transformation, and starts with a weight of 50 "
            "on the post itself. Dropout follows only the second activation.",
            "It uses the trainer of the other networks, with far fewer epochs, a linear learning rate "
            "schedule and early stopping. The tags' vectors take sparse steps of Adagrad. The second phase "
            "has 32 hard negatives a post, not 500.",
            "From 10,000 vectors on, it searches the nearest k-means clusters instead of an HNSW index.",
        ),
    )
    Settings = GalaxcSettings
    views = ("tfidf", "dense")
    needs = (CONTENT,)
    reads_known_tags = True
    extra = "neural"

    settings: GalaxcSettings
    token_vectors: Annotated[TokenVectors | None, Stored("latent")]
    """None in an older model that has an encoder."""
    centre: Annotated[Floats, Stored("centre")]
    """What is subtracted from an encoder's vectors or, if there is none, from the sums of token vectors."""
    node_index: Annotated[VectorIndex, Stored("nodes")]
    """The input vectors of the tags and the training posts."""
    node_clusters: Annotated[Clusters | None, Stored("node_clusters")]
    tag_index: Annotated[VectorIndex, Stored("tags")]
    """The tags' convolved vectors, from which shortlists are drawn."""
    tag_clusters: Annotated[Clusters | None, Stored("tag_clusters")]
    weights: Annotated[Weights, Stored("weights")]
    reranker: Annotated[Reranker | None, Stored("reranker")]
    """None in an older model."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: GalaxcSettings, runtime: Runtime) -> Footprint:
        dense, n_columns = dataset.views.get("dense"), dataset.views["tfidf"].width
        n_vectors = 6 * len(dataset) + 14 * dataset.tags.width + 4 * n_columns
        n_floats = n_vectors * (dense.posts.shape[1] if dense else WIDTH)
        return Footprint(4 * n_floats, "use label-tree, or fewer posts")

    @classmethod
    def fit(cls, dataset: Dataset, settings: GalaxcSettings, runtime: Runtime) -> Self:
        # Imported here and below, because these modules import PyTorch.
        from tagwright.methods.published.galaxc.training import train_network
        from tagwright.methods.trainer.trainer import ValidationSplit
        from tagwright.methods.trainer.weights import export_weights

        split = ValidationSplit.from_dataset(dataset, runtime)
        centre, encoded = np.zeros(WIDTH, np.float32), None
        if dense := dataset.views.get("dense"):
            centre = dense.posts.sum(0) / np.float32(len(dataset) + 1)
            encoded = centre_vectors(dense.posts, centre), centre_vectors(dense.tag_vectors(), centre)
        tokens = TokenSettings(
            WIDTH,
            settings.token_passes,
            COSINE_SCALE,
            batch_size=256,
            n_characters=256,
            uses_names=settings.names,
        )
        token_vectors, trainer = TokenVectors.fit(dataset, split.train, encoded, tokens, runtime.spawn(0))
        vectors = trainer.node_vectors()
        del trainer  # It holds every token's vector in 32 bits.
        nodes = Search.build(np.vstack([vectors.tags, vectors.posts]), runtime)
        network, tags = train_network(dataset, split, vectors, nodes, settings, runtime)
        reranker = Reranker.untrained(dataset.tags)
        method = cls(settings, token_vectors, centre, *nodes, *tags, export_weights(network), reranker)
        return replace(method, reranker=method._fit_reranker(reranker, dataset, split.validation, runtime))

    @cached_property
    def network(self) -> "GalaxcNetwork":
        """The PyTorch module, which is built from the stored weights on first use."""
        require_extra("neural", "a galaxc model", "torch")
        from tagwright.methods.published.galaxc.network import GalaxcNetwork
        from tagwright.methods.trainer.weights import restore_module

        n_tags, width = self.tag_index.vectors.codes.shape
        network = restore_module(lambda: GalaxcNetwork(n_tags, width, self.settings), self.weights)
        network.node_vectors = network.bias.new_tensor(self.node_index.vectors.to_floats())
        return network

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        batch = self._link(queries, np.full(len(queries), NO_NODE, np.int32))
        shortlists = self._shortlist(batch, self.settings.shortlist)
        ranking = Ranking.sorted(shortlists, self._score(batch, shortlists))
        # The loss leaves out a post's known tags, so their scores mean nothing.
        ranking = ranking.drop(ranking.found_in(queries.known)).cut(k)

        def features(pairs: Pairs) -> Features:
            positions = np.arange(len(pairs.rows)) - pairs.indptr[pairs.rows]
            tag_ids = np.zeros((len(queries), positions.max(initial=0) + 1), np.int32)
            tag_ids[pairs.rows, positions] = pairs.columns
            scores = self._score(batch, tag_ids)
            return rank_features(ranking, pairs) | {"score": scores[pairs.rows, positions]}

        return Proposal(ranking, features)

    def _input_vectors(self, queries: Dataset) -> Floats:
        sums = self.token_vectors.sums(queries.views["tfidf"], queries.posts) if self.token_vectors else 0
        if dense := queries.views.get("dense"):
            return l2_normalise(sums + centre_vectors(dense.posts, self.centre))
        return centre_vectors(l2_normalise(sums), self.centre)

    def _link(self, queries: Dataset, own_nodes: Ids) -> _Batch:
        """Join the queries to their nearest nodes other than `own_nodes`, and to their known tags."""
        vectors, known = self._input_vectors(queries), queries.known.padded(MAX_KNOWN_EDGES)
        nearest = Search(self.node_index, self.node_clusters).nearest(vectors, N_NEAREST)
        nearest[nearest == own_nodes[:, None]] = NO_NODE
        links, votes = Links(vectors, nearest, known, own_nodes), Csr.empty(len(queries), queries.known.width)
        if self.reranker and self.settings.votes:
            votes = self.reranker.votes(links, self.node_index.vectors)
        return _Batch(links, np.hstack([choose_neighbours(nearest, queries), known]), votes)

    def _shortlist(self, batch: _Batch, n: int) -> Ids:
        """Return `n` tags a query, padded with -1: up to half by their votes, and the rest by nearness."""
        n, votes = min(n, len(self.tag_index.vectors.codes)), batch.votes
        vectors = self.network.shortlist_vectors(batch.links.vectors, batch.neighbours)
        nearest = Search(self.tag_index, self.tag_clusters).nearest(vectors, n)
        voted = Pairs(votes.indptr, votes.entry_rows(), votes.indices.view(np.int32))
        listed = np.hstack([voted.top_k(votes.values, (n + 1) // 2).ids, nearest])
        pairs = Pairs.distinct(listed)
        return pairs.top_k(-pairs.positions_in(listed).astype(np.float32), n).ids

    def _score(self, batch: _Batch, tag_ids: Ids) -> Floats:
        """Return the probabilities of (queries, n) tag ids. Those of the padding are arbitrary."""
        if self.reranker:
            features = self._features(self.reranker, batch, tag_ids)
            logits = self.reranker.logits(features, batch.links.known.max(1, initial=-1) >= 0)
        else:
            logits = self.network.score(batch.links.vectors, batch.neighbours, tag_ids)
        return sigmoid(logits).astype(np.float32)

    def _features(self, reranker: Reranker, batch: _Batch, tag_ids: Ids) -> Doubles:
        links = batch.links if self.settings.overlap else batch.links._replace(known=batch.links.known[:, :0])
        logits = self.network.score(links.vectors, batch.neighbours, tag_ids)
        return reranker.features(
            logits, batch.votes, overlap_features(links, self.node_index.vectors, tag_ids), tag_ids
        )

    def _fit_reranker(
        self, reranker: Reranker, dataset: Dataset, rows: Offsets, runtime: Runtime
    ) -> Reranker:
        """Fit its weights to held-out posts: first as they are, and then with some of their tags known."""
        random = runtime.random(4)
        warm_rows = rows[dataset.tags.lengths()[rows] > 1].repeat(_N_REVEALS)
        for is_warm, chosen in ((False, rows), (True, warm_rows)):
            if len(chosen):
                posts = dataset.take(chosen)
                n_known = is_warm * random.integers(1, posts.tags.lengths().clip(2))
                known, hidden = split_known_tags(posts.tags, n_known, random)
                batch = self._link(replace(posts, known=known), (known.width + chosen).astype(np.int32))
                tag_ids = self._shortlist(batch, _HELD_OUT_SHORTLIST)
                listed = Ranking(tag_ids, np.zeros(tag_ids.shape, np.float32))
                is_listed = (tag_ids >= 0) & ~listed.found_in(known)
                features, labels = self._features(reranker, batch, tag_ids), listed.found_in(hidden)
                with limit_blas_threads():
                    reranker = reranker.fit(is_warm, features, labels, is_listed)
        return reranker
