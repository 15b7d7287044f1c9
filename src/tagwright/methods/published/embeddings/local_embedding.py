"""SLEEC within one cluster: places that keep posts with like tags together, and a map to them."""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Floats, to_offsets
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import sampled_gram, to_blocks
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, Indices, normalise_rows
from tagwright.methods.algebra import CentredMatrix, eigenvectors, matmul, orthonormal

_EVERY_POSTING = 2**60
_STEPS = 12


class Chart(NamedTuple):
    """One cluster's part of an `Atlas`."""

    features: Indices
    centre: Floats
    encoder: QuantisedVectors
    """Like `centre`, with a row for each of `features`."""
    origin: Floats
    points: QuantisedVectors


def tag_neighbours(tags: Csr, count: int) -> Csr:
    """(posts, posts): the cosine of two posts' tags, where either is among the other's `count` nearest."""
    units = normalise_rows(tags, tags.width)
    others, cosines = search_index(
        build_inverted_index(units), units, _EVERY_POSTING, min(count, tags.height)
    )
    found = others >= 0
    unordered = Csr(to_offsets(found.sum(1)), others[found].astype(np.uint32), cosines[found], tags.height)
    one_way = unordered.transpose().to_scipy()
    return Csr.from_scipy(one_way.maximum(one_way.T))


def complete(known: Csr, rank: int, passes: int, runtime: Runtime) -> Floats:
    """A (rows, rank) matrix Z such that Z Z' is near a symmetric matrix in the entries that are `known`.

    By singular value projection: correct those entries, and cut back to the top eigenvectors. They change
    little in a pass, so one step of subspace iteration from the last ones stands for a decomposition.
    """
    basis = runtime.random().standard_normal((known.height, rank), np.float32)
    places, products = np.zeros_like(basis), np.empty_like(known.values)
    for _ in range(passes):
        sampled_gram(known, to_blocks(places), products)
        errors = known._replace(values=known.values - products)
        basis = orthonormal(matmul(errors, basis, runtime) + places @ (places.T @ basis))
        overlap = basis.T @ places
        values, turn = eigenvectors(basis.T @ matmul(errors, basis, runtime) + overlap @ overlap.T)
        places = basis @ (turn * np.sqrt(np.maximum(values, 0)))
    return places


def chart_of(rows: Csr, places: Floats, most_features: int, ridge: float, runtime: Runtime) -> Chart:
    """Regress the directions of the places on the commonest features of the rows."""
    counts = rows.column_counts()
    commonest = np.argsort(-counts, kind="stable")[: min(most_features, np.count_nonzero(counts))]
    kept = np.sort(commonest).astype(np.uint32)
    features, targets = CentredMatrix.of(rows.transpose().take(kept).transpose()), _at_unit_length(places)
    encoder, mean = features.regress(targets, ridge, _STEPS, runtime), targets.sum(0) / max(rows.height, 1)
    points = _at_unit_length(features.times(encoder, runtime) + mean)
    centre = _at_unit_length(features.means)
    return Chart(
        kept,
        centre,
        QuantisedVectors.of(encoder),
        mean - features.means @ encoder,
        QuantisedVectors.of(points),
    )


def _at_unit_length(rows: Floats) -> Floats:
    units: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-20))
    return units
