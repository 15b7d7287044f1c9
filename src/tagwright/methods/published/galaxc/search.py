"""An inverted file index, which is quick enough to build and to search for every training post."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.cluster_search import push_members
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import TopK, sort_top_k
from tagwright.methods.sources.vector_index import VectorIndex

_MIN_VECTORS = 10_000
_MIN_PROBES, _COMPARISONS_PER_RESULT = 12, 40
_ITERATIONS, _SAMPLES_PER_CLUSTER = 4, 30
_ROWS_PER_JOB = 4096


@dataclass(frozen=True, eq=False)
class Clusters:
    """Spherical k-means clusters of some vectors. Those that are zero belong to none."""

    centroids: Annotated[QuantisedVectors, Stored("centroids")]
    members: Annotated[Csr, Stored("members")]
    """(clusters, vectors)"""

    @classmethod
    def fit(cls, vectors: QuantisedVectors, runtime: Runtime) -> Self:
        rows = runtime.random().permutation(np.flatnonzero(vectors.scales))
        n_clusters = min(round(2 * len(rows) ** 0.5), len(rows))

        def assign(rows: Ids, centroids: QuantisedVectors) -> Csr:
            jobs = np.array_split(rows, -(-len(rows) // _ROWS_PER_JOB))
            with limit_blas_threads():
                best = runtime.map(lambda job: centroids.dot_all(take(vectors, job)).argmax(1), jobs)
            return Csr.from_pairs(np.concatenate(best), rows, n_clusters, len(vectors.codes))

        centroids = take(vectors, rows[:n_clusters])
        for _ in range(_ITERATIONS):
            sums = vectors.weighted_sums(assign(rows[: n_clusters * _SAMPLES_PER_CLUSTER], centroids))
            centroids = QuantisedVectors.from_floats(l2_normalise(sums))
        return cls(centroids, assign(rows, centroids))


class Search(NamedTuple):
    """Vectors, with the clusters by which they are searched if there are many."""

    vector_index: VectorIndex
    clusters: Clusters | None

    @classmethod
    def build(cls, rows: Floats, runtime: Runtime) -> Self:
        """Index (vectors, width) rows of length 1 or 0."""
        vectors = QuantisedVectors.from_floats(rows)
        is_large = np.count_nonzero(vectors.scales) >= _MIN_VECTORS
        return cls(VectorIndex(vectors, None), Clusters.fit(vectors, runtime) if is_large else None)

    def nearest(self, vectors: Floats, k: int) -> Ids:
        """Return the (vectors, k) nearest rows by cosine, the nearest first, padded with -1."""
        queries, indexed = QuantisedVectors.from_floats(vectors), self.vector_index.vectors
        share = k * _COMPARISONS_PER_RESULT / len(indexed.codes)
        if self.clusters is None or share > 0.3:  # One matrix product with all the rows is then quicker.
            return self.vector_index.nearest(queries, k).ids
        members = self.clusters.members
        n_probes = max(round(share * members.height), _MIN_PROBES)
        probed = VectorIndex(self.clusters.centroids, None).nearest(queries, n_probes).ids
        probes = Csr.from_pairs(probed[probed >= 0], np.nonzero(probed >= 0)[0], members.height, len(probed))
        top = TopK.empty(len(probed), k)
        push_members(queries, indexed, members, probes, top)
        sort_top_k(top)
        return top.ids


def take(vectors: QuantisedVectors, rows: Ids) -> QuantisedVectors:
    return QuantisedVectors(vectors.codes[rows], vectors.scales[rows])
