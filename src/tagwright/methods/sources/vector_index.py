"""Nearest-neighbour search over dense vectors: exact for small collections, through a graph for large."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.extras import require_extra
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.quantised import MIN_QUERIES_FOR_BLAS, QuantisedVectors
from tagwright.kernels.top_k import Pairs, TopK

_MAX_EXACT = 200_000
"""With more vectors, a graph repays the time that it takes to build."""
_LINKS_PER_NODE = 16
_EF_CONSTRUCTION = 64
_EF_SEARCH = 128
_VECTORS_PER_ADD = 4096

# usearch's Python binding does not promise that searches may overlap.
_search_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class VectorIndex:
    """Vectors that can be searched by cosine similarity."""

    vectors: Annotated[QuantisedVectors, Stored("vectors")]
    """Each has length 1, or is zero."""
    graph: Annotated[NDArray[np.uint8] | None, Stored("graph")]
    """An HNSW graph (Malkov and Yashunin, 2018) as usearch serialises it, or `None` for exact search."""

    @classmethod
    def build(cls, rows: Floats, runtime: Runtime, max_exact: int = _MAX_EXACT) -> Self:
        """Index the (vectors, dimensions) rows, with a graph if more than `max_exact` are not zero."""
        vectors = QuantisedVectors.from_floats(l2_normalise(rows))
        present = np.flatnonzero(vectors.scales)
        if len(present) <= max_exact:
            return cls(vectors, None)
        graph = _create_graph(rows.shape[1])
        with runtime.progress("Indexing vectors", len(present)) as advance:
            for batch in np.array_split(present, -(-len(present) // _VECTORS_PER_ADD)):
                graph.add(batch, vectors.codes[batch], threads=1)  # More would make the graph vary by run.
                advance(len(batch))
        return cls(vectors, np.frombuffer(graph.save(), np.uint8))

    def nearest(self, queries: QuantisedVectors, k: int) -> TopK:
        """Return the `k` nearest vectors to each query, with their dot products. A zero query finds none."""
        if self.graph is None or k > len(self.vectors.codes) // 10:
            with limit_blas_for(queries):
                return self.vectors.nearest(queries, k)
        pairs = Pairs.distinct(self._search_graph(queries, k))
        return pairs.top_k(self.vectors.dot_pairs(queries, pairs), k)

    def _search_graph(self, queries: QuantisedVectors, k: int) -> Ids:
        # Asking for as many whatever a small k is makes its result the start of a larger k's.
        count = max(k, _EF_SEARCH)
        found = np.full((len(queries.codes), count), -1, np.int32)
        for row in np.flatnonzero(queries.scales):
            with _search_lock:
                keys = self._loaded_graph.search(queries.codes[row], count, threads=1).keys
            found[row, : len(keys)] = keys
        return found

    @cached_property
    def _loaded_graph(self) -> Any:
        graph = _create_graph(self.vectors.codes.shape[1])
        graph.view(self.graph)
        return graph


def limit_blas_for(queries: QuantisedVectors) -> AbstractContextManager[None]:
    """Keep BLAS to one thread if these queries will use it, since batches already run side by side."""
    return limit_blas_threads() if len(queries.codes) >= MIN_QUERIES_FOR_BLAS else nullcontext()


def _create_graph(n_dimensions: int) -> Any:
    require_extra("encoders", "an index of vectors", "usearch")
    from usearch.index import Index

    return Index(
        ndim=n_dimensions,
        metric="cos",
        dtype="i8",
        connectivity=_LINKS_PER_NODE,
        expansion_add=_EF_CONSTRUCTION,
        expansion_search=_EF_SEARCH,
        enable_key_lookups=False,
    )
