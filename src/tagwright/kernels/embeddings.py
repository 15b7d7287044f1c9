"""Prediction for the embedding methods, which map a sparse query to a short dense vector and rank there."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets, Stored
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.linalg import add_scaled
from tagwright.kernels.quantised import Int8s, QuantisedVectors
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import TopK, push, sort_top_k

_CLIP_SMOOTHING = 1e-3


class LowRankModel(NamedTuple):
    """The linear model `query @ encoder @ decoder + intercepts`, softly clipped to [0, 1].

    Attributes:
        encoder: (n_features, rank).
        decoder: (rank, n_outputs) float32.
        intercepts: (n_outputs,) float32.
    """

    encoder: Annotated[QuantisedVectors, Stored("encoder")]
    decoder: Annotated[Floats, Stored("decoder")]
    intercepts: Annotated[Floats, Stored("intercepts")]

    def top_k(self, queries: Csr, tag_ids: Ids, k: int) -> TopK:
        """Return the `k` tags with the highest outputs for each query, best first.

        Args:
            queries: (n_queries, n_features).
            tag_ids: (n_outputs,) int32, the tag of each output.
            k: How many tags to return for each query.
        """
        top = TopK.empty(queries.height, k)
        _push_outputs(self, queries, tag_ids, top)
        sort_top_k(top)
        return top


class LocalEmbeddings(NamedTuple):
    """One SLEEC learner: clusters of posts, each with its own linear map from features to embeddings.

    Attributes:
        centroids: (n_features, n_clusters), with columns of unit length.
        encoder: (n_entries, rank). For each entry of `centroids`, what its feature adds in its cluster.
        intercepts: (n_clusters, rank) float32, the embedding of an empty query.
        indptr: (n_clusters + 1,) int64, where each cluster's posts start in the arrays below.
        codes: (rank, n_posts) int8, the posts' quantised embeddings.
        scales: (n_posts,) float32, which brings each embedding to unit length.
        post_ids: (n_posts,) int32.
    """

    centroids: Annotated[Csr, Stored("centres")]
    encoder: Annotated[QuantisedVectors, Stored("encoder")]
    intercepts: Annotated[Floats, Stored("origins")]
    indptr: Annotated[Offsets, Stored("starts")]
    codes: Annotated[Int8s, Stored("points")]
    scales: Annotated[Floats, Stored("scales")]
    post_ids: Annotated[Ids, Stored("names")]

    def nearest(self, queries: Csr, k: int) -> TopK:
        """Return the `k` posts with the highest cosines, best first, within each query's nearest cluster."""
        top = TopK.empty(queries.height, k)
        _push_neighbours(self, queries, top)
        sort_top_k(top)
        return top


@kernel
def _push_outputs(model: LowRankModel, queries: Csr, tag_ids: Ids, top: TopK) -> None:
    """Compute every output of each query, and push them to `top`."""
    encoder = model.encoder
    embedding, outputs = np.empty(len(model.decoder), np.float32), np.empty(len(tag_ids), np.float32)
    for query in range(len(queries.indptr) - 1):
        embedding[:] = 0
        for entry in span(queries.indptr, query):
            feature = queries.indices[entry]
            add_scaled(embedding, queries.values[entry] * encoder.scales[feature], encoder.codes[feature])
        outputs[:] = 0
        for dim in range(len(embedding)):
            add_scaled(outputs, embedding[dim], model.decoder[dim])
        for at in range(len(tag_ids)):
            outputs[at] = _soft_clip(np.float64(outputs[at] + model.intercepts[at]))
        for at in range(len(tag_ids)):
            push(top, query, tag_ids[at], outputs[at])


@inline
def _soft_clip(x: Any) -> Any:
    """Clip to [0, 1] with round corners, so that a higher value always gives a higher score."""
    return (1 + np.sqrt(x * x + _CLIP_SMOOTHING) - np.sqrt((x - 1) * (x - 1) + _CLIP_SMOOTHING)) / 2


@kernel
def _push_neighbours(model: LocalEmbeddings, queries: Csr, top: TopK) -> None:
    """Embed each query in its nearest cluster, and push that cluster's posts to `top`."""
    centroids, encoder = model.centroids, model.encoder
    embedding, scratch = np.empty(len(model.codes), np.float32), np.empty(len(model.post_ids), np.float32)
    for query in range(len(queries.indptr) - 1):
        cluster = _nearest_cluster(centroids, queries, query)
        for dim in range(len(embedding)):
            embedding[dim] = model.intercepts[cluster, dim]
        for entry in span(queries.indptr, query):
            for at in span(centroids.indptr, queries.indices[entry]):
                if centroids.indices[at] == cluster:
                    add_scaled(embedding, queries.values[entry] * encoder.scales[at], encoder.codes[at])
        start, stop = model.indptr[cluster], model.indptr[cluster + 1]
        products, squared_norm = scratch[: stop - start], np.float32(1e-30)
        products[:] = 0
        for dim in range(len(embedding)):
            add_scaled(products, embedding[dim], model.codes[dim][start:stop])
            squared_norm += embedding[dim] * embedding[dim]
        scales, post_ids = model.scales[start:stop], model.post_ids[start:stop]
        inverse_norm = np.float32(squared_norm**-0.5)
        for at in range(len(products)):
            cosine = products[at] * scales[at] * inverse_norm
            if cosine >= top.scores[query, 0]:
                push(top, query, post_ids[at], cosine)


@helper
def _nearest_cluster(centroids: Csr, queries: Csr, query: int) -> int:
    products, nearest = np.zeros(centroids.width, np.float32), 0
    for entry in span(queries.indptr, query):
        for at in span(centroids.indptr, queries.indices[entry]):
            products[centroids.indices[at]] += queries.values[entry] * centroids.values[at]
    for cluster in range(centroids.width):
        nearest = cluster if products[cluster] > products[nearest] else nearest
    return nearest
