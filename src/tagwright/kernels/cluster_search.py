"""Nearest-neighbour search among the members of a few clusters."""

import numpy as np

from tagwright.kernels.jit import kernel
from tagwright.kernels.quantised import QuantisedVectors, dot_codes
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import TopK, push


@kernel
def push_members(
    queries: QuantisedVectors, vectors: QuantisedVectors, members: Csr, probes: Csr, top: TopK
) -> None:
    """Push the dot products of each query with the members of the clusters that it probes.

    It works a cluster at a time, so that the members stay in the processor's cache.

    Args:
        queries: (n_queries, n_dims).
        vectors: (n_vectors, n_dims).
        members: (n_clusters, n_vectors).
        probes: (n_clusters, n_queries).
        top: (n_queries, k), which it changes.
    """
    for cluster in range(len(members.indptr) - 1):
        for probe in span(probes.indptr, cluster):
            query = np.uint64(probes.indices[probe])
            scale, threshold = queries.scales[query], top.scores[query, 0]
            for member in span(members.indptr, cluster):
                row = np.uint64(members.indices[member])
                product = dot_codes(queries.codes, query, vectors.codes, row) * scale * vectors.scales[row]
                if product >= threshold:
                    push(top, query, np.int64(row), product)
                    threshold = top.scores[query, 0]
