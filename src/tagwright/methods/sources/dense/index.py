"""Finding the nearest of many vectors."""

import threading
from contextlib import nullcontext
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

_MOST_SEARCHED_WHOLE = 200_000
"""With more vectors, a graph repays the time of building it."""
_LINKS, _BUILDING_BREADTH, _SEARCHING_BREADTH = 16, 64, 128
_ADDED_AT_ONCE = 4096

# usearch's Python binding does not promise that searches may overlap.
_searching = threading.Lock()


@dataclass(frozen=True, eq=False)
class VectorIndex:
    vectors: Annotated[QuantisedVectors, Stored("vectors")]
    """Of length 1, or 0."""
    graph: Annotated[NDArray[np.uint8] | None, Stored("graph")]
    """A hierarchical navigable small world (Malkov and Yashunin, 2018), as usearch writes it."""

    @classmethod
    def of(cls, rows: Floats, runtime: Runtime, most_searched_whole: int = _MOST_SEARCHED_WHOLE) -> Self:
        vectors = QuantisedVectors.of(l2_normalise(rows))
        present = np.flatnonzero(vectors.scales)
        if len(present) <= most_searched_whole:
            return cls(vectors, None)
        graph = _empty_graph(rows.shape[1])
        with runtime.progress("Indexing vectors", len(present)) as advance:
            for some in np.array_split(present, -(-len(present) // _ADDED_AT_ONCE)):
                graph.add(some, vectors.codes[some], threads=1)  # Several would make each graph different.
                advance(len(some))
        return cls(vectors, np.frombuffer(graph.save(), np.uint8))

    def nearest(self, queries: QuantisedVectors, k: int) -> TopK:
        """With the products. A zero vector finds nothing."""
        if self.graph is None or k > len(self.vectors.codes) // 10:
            with limit_blas_threads() if len(queries.codes) >= MIN_QUERIES_FOR_BLAS else nullcontext():
                return self.vectors.nearest(queries, k)
        pairs = Pairs.distinct(self._proposed(queries, k))
        return pairs.top_k(self.vectors.dot_pairs(queries, pairs), k)

    def _proposed(self, queries: QuantisedVectors, k: int) -> Ids:
        # Always as many, so that a small k gives the start of a larger one.
        count = max(k, _SEARCHING_BREADTH)
        proposed = np.full((len(queries.codes), count), -1, np.int32)
        for row in np.flatnonzero(queries.scales):
            with _searching:
                keys = self._opened.search(queries.codes[row], count, threads=1).keys
            proposed[row, : len(keys)] = keys
        return proposed

    @cached_property
    def _opened(self) -> Any:
        graph = _empty_graph(self.vectors.codes.shape[1])
        graph.view(self.graph)
        return graph


def _empty_graph(width: int) -> Any:
    require_extra("neural", "an index of vectors", "usearch")
    from usearch.index import Index

    breadths = {"expansion_add": _BUILDING_BREADTH, "expansion_search": _SEARCHING_BREADTH}
    return Index(
        ndim=width, metric="cos", dtype="i8", connectivity=_LINKS, enable_key_lookups=False, **breadths
    )
