import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import CentredMatrix, matmul, orthonormalise, top_eigenvectors

RUNTIME = Runtime(2)


def sparse_and_dense(height, width, columns):
    random = np.random.default_rng(0)
    sparse = random.normal(0.5, 1, (height, width)) * (random.random((height, width)) < 0.2)
    return sparse, random.standard_normal((width, columns), np.float32)


@pytest.mark.parametrize("columns", [1, 32, 45])
def test_a_product_is_right_and_the_same_on_any_number_of_threads(columns):
    sparse, dense = sparse_and_dense(5000, 20, columns)
    product = matmul(Csr.from_scipy(sparse), dense, RUNTIME)
    np.testing.assert_allclose(product, sparse @ dense, atol=1e-5)
    assert np.array_equal(product, matmul(Csr.from_scipy(sparse), dense, Runtime(1)))


def test_a_centred_matrix_multiplies_as_its_dense_form_does():
    sparse, dense = sparse_and_dense(30, 30, 5)
    matrix, centred = CentredMatrix.from_csr(Csr.from_scipy(sparse)), sparse - sparse.mean(0)
    np.testing.assert_allclose(matrix.dot(dense, RUNTIME), centred @ dense, atol=1e-5)
    np.testing.assert_allclose(matrix.transpose_dot(dense, RUNTIME), centred.T @ dense, atol=1e-5)


@pytest.mark.parametrize(("height", "width"), [(80, 20), (20, 80)])
def test_regression_solves_each_target_with_its_own_ridge(height, width):
    sparse, _ = sparse_and_dense(height, width, 1)
    targets, ridges = np.random.default_rng(1).random((height, 40), np.float32), np.geomspace(1, 100, 40)
    targets[:, 3] = 0
    weights = CentredMatrix.from_csr(Csr.from_scipy(sparse)).regress(targets, ridges, 200, RUNTIME)
    centred = sparse - sparse.mean(0)
    for found, target, ridge in zip(weights.T, targets.T, ridges, strict=True):
        exact = np.linalg.solve(centred.T @ centred + ridge * np.eye(width), centred.T @ target)
        np.testing.assert_allclose(found, exact, atol=2e-3)


def test_dependent_columns_give_a_basis_and_zeros():
    thin = np.float32([[1, 2, 0], [1, 2, 1], [0, 0, 1], [3, 6, 0]])
    basis = orthonormalise(thin)
    np.testing.assert_allclose(basis.T @ basis, np.diag([0, 1, 1]), atol=1e-6)
    np.testing.assert_allclose(basis @ basis.T @ thin, thin, atol=1e-5)


@pytest.mark.parametrize("size", [10, 300])
def test_the_top_eigenvectors_are_found(size):
    spectrum = (1 / np.arange(1, size + 1, dtype=np.float32))[:, None]
    values, vectors = top_eigenvectors(lambda basis: spectrum * basis, size, 3, 4, RUNTIME, "Searching")
    np.testing.assert_allclose(values, [1, 1 / 2, 1 / 3], atol=1e-4)
    np.testing.assert_allclose(np.abs(vectors), np.eye(size, 3), atol=1e-3)
