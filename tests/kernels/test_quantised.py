import numpy as np
import pytest

from tagwright.kernels.quantised import MIN_QUERIES_FOR_BLAS, QuantisedVectors
from tagwright.kernels.top_k import Pairs


def test_quantising_errs_by_half_a_code_at_most_and_keeps_rows_of_zeros():
    dense = np.random.default_rng(0).standard_normal((4, 50), np.float32) * np.float32(
        [[1], [1e-6], [1e6], [0]]
    )
    codes, scales = QuantisedVectors.from_floats(dense)
    assert np.all(np.abs(codes * scales[:, None] - dense) <= np.abs(dense).max(1, keepdims=True) / 253)


@pytest.mark.parametrize("n_queries", [2, MIN_QUERIES_FOR_BLAS])
def test_the_nearest_rows_have_the_highest_dot_products(n_queries):
    dense = np.random.default_rng(0).standard_normal((2500 + n_queries, 16), np.float32)
    rows, queries = QuantisedVectors.from_floats(dense[:2500]), QuantisedVectors.from_floats(dense[2500:])
    products = queries.to_floats() @ rows.to_floats().T
    top = rows.nearest(queries, 5)
    assert np.array_equal(top.ids, np.argsort(-products)[:, :5])
    assert top.scores == pytest.approx(-np.sort(-products)[:, :5], rel=1e-5)
    pairs = Pairs.distinct(top.ids)
    assert rows.dot_pairs(queries, pairs) == pytest.approx(products[pairs.rows, pairs.columns], rel=1e-5)


def test_a_vector_of_zeros_neither_finds_nor_is_found():
    vectors = QuantisedVectors.from_floats(np.float32([[0, 0], [1, 0], [-1, 0]]))
    assert vectors.nearest(vectors, 3).ids.tolist() == [[-1, -1, -1], [1, 2, -1], [2, 1, -1]]
