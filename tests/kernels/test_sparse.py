import numpy as np
from scipy import sparse

from tagwright.kernels.sparse import Csr, normalise_rows
from tests.kernels import twins

MATRIX = twins.random_rows(30, 20, 0.1)
DENSE = twins.dense(MATRIX)


def test_operations_agree_with_dense_ones():
    assert np.array_equal(twins.dense(MATRIX.transpose()), DENSE.T)
    assert np.array_equal(twins.dense(MATRIX.take([4, 4, 29, 0])), DENSE[[4, 4, 29, 0]])
    assert np.array_equal(twins.dense(Csr.stack([MATRIX.slice(range(7, 9)), MATRIX])), [*DENSE[7:9], *DENSE])
    assert np.array_equal(MATRIX.column_counts(), (DENSE != 0).sum(0))


def test_repeated_entries_are_summed_without_touching_the_callers_matrix():
    given = sparse.csr_array((np.float32([1, 2, 4]), [2, 0, 2], [0, 3]), (1, 3))
    assert twins.dense(Csr.from_scipy(given)).tolist() == [[2, 0, 5]]
    assert given.indices.tolist() == [2, 0, 2]


def test_rows_are_normalised_after_the_extra_columns_are_dropped():
    rows = normalise_rows(Csr.from_scipy([[3, -4, 9], [0, 0, 9]]), 2)
    np.testing.assert_allclose(twins.dense(rows), [[0.6, -0.8], [0, 0]], rtol=1e-6)
