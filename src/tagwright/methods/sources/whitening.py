"""Adapts an encoder's vectors to one collection, by playing down what all its posts have in common.

The mean is removed, and the directions in which posts vary most, such as their language, are shortened. Going
half way to equal variances finds tags better than either leaving them alone or going all the way.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.runtime import limit_blas_threads
from tagwright.features.encoders.view import DenseFeatures
from tagwright.kernels.linalg import dense_matmul, l2_normalise

_MIN_POSTS = 500
_SAMPLE_POSTS = 20_000
_POWER = -0.25
_ADDED_VARIANCE = 0.2
"""As a share of the mean variance. It keeps the directions of least variance, which are noise, short."""
_PRIOR_VECTORS = 10
"""Zero vectors added to a mean, so that centring a few vectors does not cancel them."""
_ROWS_AT_ONCE = 8192


class Whitening(NamedTuple):
    """A post's vector x becomes (x - centre) @ matrix, at length 1."""

    centre: Annotated[Floats, Stored("centre")]
    matrix: Annotated[Floats, Stored("matrix")]


def fit_whitening(dense: DenseFeatures, width: int | None = None) -> tuple[Whitening | None, Floats, Floats]:
    """Return a whitening, if there are enough posts, with the vectors of the posts and the tags after it.

    With a `width`, it keeps only that many directions, those in which the posts vary most.
    """
    rows, names = np.flatnonzero(dense.posts.any(1)), dense.tag_vectors()
    # A fold must be treated as the whole set is, or the ranker would learn from other cosines than it gets.
    if dense.n_training_posts < _MIN_POSTS or len(rows) < 2:
        return None, dense.posts, names
    sample = dense.posts[rows[:: len(rows) // _SAMPLE_POSTS + 1]]
    centre = shrunk_mean(sample)
    sample -= centre
    with limit_blas_threads():
        variances, axes = np.linalg.eigh(sample.T @ sample)
        scaled = axes * (variances / variances.mean() + _ADDED_VARIANCE) ** _POWER
        matrix = scaled[:, -width:].copy() if width else scaled @ axes.T
        posts = np.zeros((len(dense.posts), matrix.shape[1]), np.float32)
        for block in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            posts[block] = l2_normalise((dense.posts[block] - centre) @ matrix)
        return Whitening(centre, matrix), posts, l2_normalise((names - shrunk_mean(names)) @ matrix)


def whiten(posts: Floats, whitening: Whitening | None) -> Floats:
    """Apply a whitening, if there is one, with the same bits in any batch. A vector of zeros stays so."""
    if whitening is None:
        return posts
    return l2_normalise(
        dense_matmul((posts - whitening.centre) * posts.any(1, keepdims=True), whitening.matrix)
    )


def shrunk_mean(vectors: Floats) -> Floats:
    mean: Floats = (vectors.sum(0, dtype=np.float64) / (len(vectors) + _PRIOR_VECTORS)).astype(np.float32)
    return mean
