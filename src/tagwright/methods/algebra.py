"""Linear algebra on large sparse matrices and thin dense ones, with the same bits on any number of threads.

Dense products go to NumPy, whose results depend on its threads, so compute them inside `limit_blas_threads`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from tagwright.arrays import Floats
from tagwright.core.remote_matrix import RemoteMatrix
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.centroids import NO_WEIGHTS, centroids, truncated_sums
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.linalg import block_matmul, l2_normalise, solve_ridge, to_blocks
from tagwright.kernels.shards import count_group_entries
from tagwright.kernels.sparse import Csr

Matrix = TypeVar("Matrix", Csr, RemoteMatrix)

FEATURES_PER_TAG = 256
_GROUPS_PER_JOB, _COLUMNS_PER_GROUP = 2048, 512
_MIN_ROWS_PER_JOB, _MAX_ROWS_PER_JOB = 2048, 32_768
_OVERSAMPLING = 16
_RANK_TOLERANCE = 1e-12
"""An eigenvalue below this share of the largest is what is left of float32's rounding."""
_MAX_SQUARED_NORM = 1e17
"""Regression squares the sum of a matrix's squares once more, in float32."""


def matmul(sparse: Csr, dense: Any, runtime: Runtime) -> Floats:
    """Return `sparse @ dense` as float32, computed on the runtime's threads."""
    blocks, product = to_blocks(dense), np.empty((sparse.height, dense.shape[1]), np.float32)
    runtime.map(
        lambda rows: block_matmul(sparse.slice(rows), blocks, product[rows.start : rows.stop]),
        runtime.chunks(sparse.height, _MAX_ROWS_PER_JOB, _MIN_ROWS_PER_JOB),
    )
    return product


def group_sums(rows: Csr, groups: Csr, keep: int, runtime: Runtime, stage: str | None = None) -> Csr:
    """Sum the rows of each group.

    Args:
        rows: (rows, columns) values to sum.
        groups: (groups, rows), with an entry for each member.
        keep: How many of the largest entries of each sum to keep.
        runtime: The source of threads and progress.
        stage: The title of a progress bar.

    Returns:
        The (groups, columns) sums, whose indices are not sorted.
    """
    jobs = _split_groups(groups, rows.width, runtime)
    return Csr.stack(runtime.map(lambda job: truncated_sums(rows, groups.slice(job), keep), jobs, stage))


def group_centroids(
    rows: Matrix,
    groups: Csr,
    keep: int,
    runtime: Runtime,
    stage: str | None = None,
    weights: Floats = NO_WEIGHTS,
) -> Matrix:
    """Return `group_sums` scaled to unit length, as a matrix of the same kind as `rows`.

    Any (columns,) `weights` apply before entries are chosen.
    """
    if isinstance(rows, RemoteMatrix):
        return rows.combine(partial(centroids, max_entries=keep, weights=weights), groups, runtime, stage)
    # The result may be as large as the rows, so it is streamed into place and never held twice.
    jobs = _split_groups(groups, rows.width, runtime)
    parts = runtime.stream(lambda job: centroids(rows, groups.slice(job), keep, weights), jobs)
    max_entries = count_group_entries(rows, groups).clip(max=keep).sum()
    parts = runtime.track(parts, stage, len(jobs))
    return Csr.stack_stream(parts, groups.height, int(max_entries), rows.width)


def _split_groups(groups: Csr, n_columns: int, runtime: Runtime) -> list[range]:
    # Each job clears scratch space for every column, so wide rows need larger jobs.
    return runtime.chunks(groups.height, max(_GROUPS_PER_JOB, n_columns // _COLUMNS_PER_GROUP))


def tag_centroids(features: Csr, posts_by_tag: Csr, runtime: Runtime) -> Csr:
    """Return the (tags, features) centroid of each tag's posts, at unit length."""
    return group_centroids(features, posts_by_tag, FEATURES_PER_TAG, runtime, "Summarising tags")


def sort_indices(matrix: Csr) -> Csr:
    """Return the matrix with rising indices in each row."""
    return matrix.transpose().transpose()


def take_columns(matrix: Csr, columns: Any) -> Csr:
    """Return the matrix with only these columns, in their given order."""
    return matrix.transpose().take(columns).transpose()


class CentredMatrix(NamedTuple):
    """A sparse matrix X with the mean of each column subtracted. The difference is never made dense.

    Attributes:
        rows: (n_rows, n_columns), the matrix before centring.
        columns: Its transpose.
        means: (n_columns,) float32.
    """

    rows: Csr
    columns: Csr
    means: Floats

    @classmethod
    def from_csr(cls, rows: Csr) -> Self:
        """Centre a matrix, or raise `DataError` if its values are too large for regression."""
        if np.einsum("i,i", rows.values, rows.values, dtype=np.float64) > _MAX_SQUARED_NORM:
            raise DataError(
                f"features as large as {np.abs(rows.values).max():.3g} would overflow in regression; "
                "scale the columns, or the rows to unit length"
            )
        means = np.bincount(rows.indices, rows.values, rows.width) / max(rows.height, 1)
        return cls(rows, rows.transpose(), means.astype(np.float32))

    def dot(self, dense: Floats, runtime: Runtime) -> Floats:
        """Return `X @ dense`."""
        product = matmul(self.rows, dense, runtime)
        product -= self.means @ dense
        return product

    def transpose_dot(self, dense: Floats, runtime: Runtime) -> Floats:
        """Return `X.T @ dense`."""
        means = dense.sum(0, dtype=np.float64) / max(len(dense), 1)
        return matmul(self.columns, dense - means.astype(np.float32), runtime)

    def regress(
        self, targets: Floats, ridge: Any, max_steps: int, runtime: Runtime, start: Floats | None = None
    ) -> Floats:
        """Fit a ridge regression for each target, by conjugate gradients.

        Args:
            targets: (n_rows, n_targets).
            ridge: One penalty for all targets, or an array with one for each.
            max_steps: The limit on steps of conjugate gradients.
            runtime: The source of threads.
            start: The weights to start from, by default zeros.

        Returns:
            The (n_columns, n_targets) weights.
        """
        n_targets = targets.shape[1]
        weights = np.zeros((self.rows.width, n_targets), np.float32) if start is None else start.copy()
        ridges = np.broadcast_to(ridge, (1, n_targets))

        def solve_block(first: int) -> None:
            block = slice(first, first + LANES)
            goals, penalties, solved = (to_blocks(whole[:, block])[0] for whole in (targets, ridges, weights))
            solve_ridge(self.rows, self.columns, goals, penalties, solved, max_steps)
            weights[:, block] = solved[:, : n_targets - first]

        runtime.map(solve_block, range(0, n_targets, LANES))
        return weights


def top_eigenvectors(
    multiply: Callable[[Floats], Floats], size: int, rank: int, passes: int, runtime: Runtime, stage: str
) -> tuple[Floats, Floats]:
    """Find the largest eigenvalues of a positive semidefinite matrix that is too large to make.

    It uses randomised subspace iteration (Halko, Martinsson and Tropp, 2011), and is exact for a small size.

    Args:
        multiply: Returns the matrix times a (size, n) array.
        size: The matrix's number of rows.
        rank: How many eigenvalues to return, at most.
        passes: The number of power iterations.
        runtime: The source of random numbers and progress.
        stage: The title of the progress bar.

    Returns:
        The eigenvalues, largest first, and their eigenvectors as columns.
    """
    if size <= subspace_width(rank):
        basis, passes = np.eye(size, dtype=np.float32), 0
    else:
        basis = runtime.random().standard_normal((size, subspace_width(rank)), np.float32)
    with runtime.progress(stage, passes + 1) as advance:
        for _ in range(passes):
            basis = orthonormalise(multiply(basis))
            advance(1)
        values, rotation = eigendecompose(basis.T @ multiply(basis))
        advance(1)
    return np.maximum(values[:rank], 0), basis @ rotation[:, :rank]


def subspace_width(rank: int) -> int:
    """Return how many vectors `top_eigenvectors` iterates on to find the top `rank`."""
    return LANES * count_blocks(rank + _OVERSAMPLING)


def eigendecompose(symmetric: Any) -> tuple[Floats, Floats]:
    """Return a small symmetric matrix's eigenvalues, largest first, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(symmetric.astype(np.float64))
    return values[::-1].astype(np.float32), vectors[:, ::-1].astype(np.float32)


def orthonormalise(thin: Floats) -> Floats:
    """Return orthonormal columns that span the same space, with columns of zeros for any that it lacks."""
    # This is several times as fast as a QR factorisation, and in double precision accurate enough.
    precise = thin.astype(np.float64)
    values, rotation = np.linalg.eigh(precise.T @ precise)
    keep = values > _RANK_TOLERANCE * values.max(initial=0)
    basis: Floats = (precise @ (rotation * keep / np.sqrt(np.where(keep, values, 1)))).astype(np.float32)
    return basis


def centre_vectors(vectors: Floats, mean: Floats) -> Floats:
    """Subtract the mean and restore unit length. The zeros of an empty post stay zeros."""
    return l2_normalise((vectors - mean) * vectors.any(1, keepdims=True))
