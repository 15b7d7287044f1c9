"""Linear algebra on large sparse matrices and thin dense ones, with the same bits on any number of threads.

Dense work goes to NumPy, so call these, and do your own, inside `one_blas_thread`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.linalg import block_matmul, solve_ridge, to_blocks
from tagwright.kernels.sparse import Csr

_ROWS_PER_JOB = 32_768
_WORTH_A_JOB = 2048
_SPARE_DIRECTIONS = 16
_NEGLIGIBLE = 1e-12
"""As a share of the largest squared length: what is left of float32's rounding."""
_LARGEST_SQUARES = 1e17
"""Regression squares the sum of a matrix's squares once more, in float32."""


def matmul(sparse: Csr, dense: Any, runtime: Runtime) -> Floats:
    """`sparse @ dense`"""
    blocks, product = to_blocks(dense), np.empty((sparse.height, dense.shape[1]), np.float32)
    runtime.map(
        lambda rows: block_matmul(sparse.slice(rows), blocks, product[rows.start : rows.stop]),
        runtime.chunks(sparse.height, _ROWS_PER_JOB, _WORTH_A_JOB),
    )
    return product


class CentredMatrix(NamedTuple):
    """A sparse matrix less the mean of each column, which is never made dense."""

    rows: Csr
    columns: Csr
    means: Floats

    @classmethod
    def of(cls, rows: Csr) -> Self:
        if np.einsum("i,i", rows.values, rows.values, dtype=np.float64) > _LARGEST_SQUARES:
            raise DataError(
                f"features as large as {np.abs(rows.values).max():.3g} would overflow in regression; "
                "scale the columns, or the rows to unit length"
            )
        means = np.bincount(rows.indices, rows.values, rows.width) / max(rows.height, 1)
        return cls(rows, rows.transpose(), means.astype(np.float32))

    def times(self, dense: Floats, runtime: Runtime) -> Floats:
        product = matmul(self.rows, dense, runtime)
        product -= self.means @ dense
        return product

    def transposed_times(self, dense: Floats, runtime: Runtime) -> Floats:
        means = dense.sum(0, dtype=np.float64) / max(len(dense), 1)
        return matmul(self.columns, dense - means.astype(np.float32), runtime)

    def regress(
        self, targets: Floats, ridge: Any, steps: int, runtime: Runtime, start: Floats | None = None
    ) -> Floats:
        """(columns, targets): ridge regression's weights, with one ridge for all targets or one for each."""
        weights = np.zeros((self.rows.width, targets.shape[1]), np.float32) if start is None else start.copy()
        ridges = np.broadcast_to(ridge, (1, targets.shape[1]))

        def solve(first: int) -> None:
            some = slice(first, first + LANES)
            wanted, penalties, found = (to_blocks(each[:, some])[0] for each in (targets, ridges, weights))
            solve_ridge(self.rows, self.columns, wanted, penalties, found, steps)
            weights[:, some] = found[:, : targets.shape[1] - first]

        runtime.map(solve, range(0, targets.shape[1], LANES))
        return weights


def eigenvectors(symmetric: Any) -> tuple[Floats, Floats]:
    """Of a small matrix: the eigenvalues, falling, and a column for each."""
    values, vectors = np.linalg.eigh(symmetric.astype(np.float64))
    return values[::-1].astype(np.float32), vectors[:, ::-1].astype(np.float32)


def orthonormal(thin: Floats) -> Floats:
    """Columns that span the same space. Where it has fewer dimensions than columns, the rest are 0."""
    # Several times as fast as a QR factorisation, and in double precision accurate enough.
    precise = thin.astype(np.float64)
    squares, turn = np.linalg.eigh(precise.T @ precise)
    real = squares > _NEGLIGIBLE * squares.max(initial=0)
    basis: Floats = (precise @ (turn * real / np.sqrt(np.where(real, squares, 1)))).astype(np.float32)
    return basis


def search_width(rank: int) -> int:
    """How many directions to follow in order to find the top `rank`."""
    return LANES * count_blocks(rank + _SPARE_DIRECTIONS)


def top_eigenvectors(
    apply: Callable[[Floats], Floats], size: int, rank: int, passes: int, runtime: Runtime, stage: str
) -> tuple[Floats, Floats]:
    """As `eigenvectors`, at most `rank`, of the positive semidefinite matrix that `apply` multiplies by.

    By randomised subspace iteration (Halko, Martinsson and Tropp, 2011), which is exact for a small matrix.
    """
    if size <= search_width(rank):
        basis, passes = np.eye(size, dtype=np.float32), 0
    else:
        basis = runtime.random().standard_normal((size, search_width(rank)), np.float32)
    with runtime.progress(stage, passes + 1) as advance:
        for _ in range(passes):
            basis = orthonormal(apply(basis))
            advance(1)
        values, turn = eigenvectors(basis.T @ apply(basis))
        advance(1)
    return np.maximum(values[:rank], 0), basis @ turn[:, :rank]
