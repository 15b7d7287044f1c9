import numpy as np
import pytest

from tagwright.kernels.embeddings import LowRankModel
from tagwright.kernels.linalg import sampled_gram, to_blocks
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr


def test_packing_errs_by_half_a_step_at_most_and_keeps_rows_of_zeros():
    dense = np.random.default_rng(0).standard_normal((4, 50), np.float32) * np.float32(
        [[1], [1e-6], [1e6], [0]]
    )
    steps, scales = QuantisedVectors.of(dense)
    assert np.all(np.abs(steps * scales[:, None] - dense) <= np.abs(dense).max(1, keepdims=True) / 253)


def test_outputs_keep_their_order_beyond_0_and_1_and_their_size_between():
    outputs = np.float32([9, 3, 1.01, 1, 0.7, 0.2, 0, -0.001, -2, -9])[::-1].copy()
    factors = LowRankModel(
        QuantisedVectors.of(np.ones((1, 1), np.float32)), np.zeros((1, 10), np.float32), outputs
    )
    ids, scores = factors.top_k(Csr.empty(1, 1), np.arange(10, dtype=np.int32), 10)
    assert ids[0].tolist() == list(range(9, -1, -1))
    assert np.all(np.diff([1, *scores[0], 0]) < 0)
    assert scores[0, 4:6] == pytest.approx([0.7, 0.2], abs=0.002)


def test_sampled_products_are_those_of_the_full_matrix():
    random = np.random.default_rng(0)
    dense, wanted = random.standard_normal((20, 45), np.float32), random.random((20, 20)) < 0.3
    products = np.empty(wanted.sum(), np.float32)
    sampled_gram(Csr.from_scipy(wanted), to_blocks(dense), products)
    assert products == pytest.approx((dense @ dense.T)[wanted], abs=1e-4)
