import numpy as np
import pytest
from scipy.optimize import nnls

from tagwright.kernels.linalg import dense_matmul, improve_nonnegative, sampled_gram, sparse_matmul, to_blocks
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def test_products_are_right_and_a_row_has_the_same_bits_in_any_batch():
    left, right = twins.random_table(9, 40, 0.5), twins.random_table(40, 600, 0.5, seed=1)
    product = dense_matmul(left, right)
    assert product == pytest.approx(left @ right, abs=1e-4)
    assert np.array_equal(dense_matmul(left[3:4], right), product[3:4])
    assert sparse_matmul(Csr.from_scipy(left), Csr.from_scipy(right)) == pytest.approx(product, abs=1e-4)


def test_sampled_gram_entries_are_those_of_the_full_matrix():
    random = np.random.default_rng(0)
    dense, wanted = random.standard_normal((20, 45), np.float32), random.random((20, 20)) < 0.3
    products = np.empty(wanted.sum(), np.float32)
    sampled_gram(Csr.from_scipy(wanted), to_blocks(dense), products)
    assert products == pytest.approx((dense @ dense.T)[wanted], abs=1e-4)


def test_coordinate_descent_converges_to_scipys_nonnegative_least_squares():
    design, targets = twins.random_table(30, 6, 1), twins.random_table(4, 30, 1, seed=1)
    solutions = np.ones((4, 6), np.float32)
    for _ in range(30):
        improve_nonnegative(solutions, design.T @ design, targets @ design)
    assert solutions == pytest.approx(np.array([nnls(design, target)[0] for target in targets]), abs=1e-4)
    assert 0 < np.count_nonzero(solutions) < solutions.size
