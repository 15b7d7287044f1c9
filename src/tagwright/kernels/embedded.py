"""Queries mapped into a space of few dimensions, and the tags or the stored points that they meet there."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Offsets, Stored
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best

Steps = NDArray[np.int8]

_ROUNDNESS = 1e-3


class Packed(NamedTuple):
    """A dense matrix with a byte for each number, and a scale for each row."""

    steps: Annotated[Steps, Stored("steps")]
    scales: Annotated[Floats, Stored("scales")]

    @classmethod
    def of(cls, dense: Floats) -> Self:
        scales = np.maximum(dense.max(1, initial=0), -dense.min(1, initial=0)) / np.float32(127)
        steps = dense / np.maximum(scales, np.finfo(np.float32).tiny)[:, None]
        return cls(np.rint(steps, out=steps).astype(np.int8, order="C"), scales)


class Factors(NamedTuple):
    """A linear model of low rank: `row @ encoder @ decoder + intercepts`, bent into [0, 1]."""

    encoder: Annotated[Packed, Stored("encoder")]
    """(features, rank)"""
    decoder: Annotated[Floats, Stored("decoder")]
    """(rank, outputs)"""
    intercepts: Annotated[Floats, Stored("intercepts")]

    def best(self, rows: Csr, names: Ids, k: int) -> Best:
        """Each row's `k` highest outputs, under their `names`."""
        best = Best.empty(rows.height, k)
        _offer_outputs(self, rows, names, best)
        sort_best(best)
        return best


class Atlas(NamedTuple):
    """Clusters of points, each cluster with its own map from sparse rows to the space of its points."""

    centres: Annotated[Csr, Stored("centres")]
    """(features, clusters), each cluster's column at unit length."""
    encoder: Annotated[Packed, Stored("encoder")]
    """A row for each entry of `centres`: what that feature adds in that cluster's space."""
    origins: Annotated[Floats, Stored("origins")]
    """(clusters, rank): where an empty row lands."""
    starts: Annotated[Offsets, Stored("starts")]
    """Where each cluster's points start, and where the last one's end."""
    points: Annotated[Steps, Stored("points")]
    """(rank, points)"""
    scales: Annotated[Floats, Stored("scales")]
    """What brings each point to unit length."""
    names: Annotated[Ids, Stored("names")]

    def nearest(self, rows: Csr, k: int) -> Best:
        """The names of the `k` points with the highest cosines, in the cluster nearest to each row."""
        best = Best.empty(rows.height, k)
        _offer_points(self, rows, best)
        sort_best(best)
        return best


@kernel
def _offer_outputs(factors: Factors, rows: Csr, names: Ids, best: Best) -> None:
    place, outputs = np.empty(len(factors.decoder), np.float32), np.empty(len(names), np.float32)
    for row in range(len(rows.indptr) - 1):
        place[:] = 0
        for entry in span(rows.indptr, row):
            feature = rows.indices[entry]
            _add(place, rows.values[entry] * factors.encoder.scales[feature], factors.encoder.steps[feature])
        outputs[:] = 0
        for axis in range(len(place)):
            _add(outputs, place[axis], factors.decoder[axis])
        for at in range(len(names)):
            outputs[at] = _bend(np.float64(outputs[at] + factors.intercepts[at]))
        for at in range(len(names)):
            offer(best, row, names[at], outputs[at])


@kernel
def _offer_points(atlas: Atlas, rows: Csr, best: Best) -> None:
    centres, encoder = atlas.centres, atlas.encoder
    place, products = np.empty(len(atlas.points), np.float32), np.empty(len(atlas.names), np.float32)
    for row in range(len(rows.indptr) - 1):
        cluster = _nearest_cluster(centres, rows, row)
        for axis in range(len(place)):
            place[axis] = atlas.origins[cluster, axis]
        for entry in span(rows.indptr, row):
            for at in span(centres.indptr, rows.indices[entry]):
                if centres.indices[at] == cluster:
                    _add(place, rows.values[entry] * encoder.scales[at], encoder.steps[at])
        start, stop = atlas.starts[cluster], atlas.starts[cluster + 1]
        own, square = products[: stop - start], np.float32(1e-30)
        own[:] = 0
        for axis in range(len(place)):
            _add(own, place[axis], atlas.points[axis][start:stop])
            square += place[axis] * place[axis]
        scales, names, shrink = atlas.scales[start:stop], atlas.names[start:stop], np.float32(square**-0.5)
        for at in range(len(own)):
            cosine = own[at] * scales[at] * shrink
            if cosine >= best.scores[row, 0]:
                offer(best, row, names[at], cosine)


@helper
def _nearest_cluster(centres: Csr, rows: Csr, row: int) -> int:
    products, nearest = np.zeros(centres.width, np.float32), 0
    for entry in span(rows.indptr, row):
        for at in span(centres.indptr, rows.indices[entry]):
            products[centres.indices[at]] += rows.values[entry] * centres.values[at]
    for cluster in range(centres.width):
        nearest = cluster if products[cluster] > products[nearest] else nearest
    return nearest


@inline
def _bend(value: Any) -> Any:
    """Clip to [0, 1] with round corners, so that a higher value always gives a higher score."""
    return (1 + np.sqrt(value * value + _ROUNDNESS) - np.sqrt((value - 1) * (value - 1) + _ROUNDNESS)) / 2


@inline
def _add(target: Any, factor: Any, source: Any) -> None:
    for at in range(len(target)):
        target[at] += factor * np.float32(source[at])
