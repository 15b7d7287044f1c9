import numpy as np
import pytest

from tagwright.kernels.centroids import centroids, squared_distances
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def test_a_centroid_is_the_unit_sum_of_its_strongest_features():
    rows, members = twins.random_rows(50, 80, 0.2), [range(20), [], [3], range(10, 50)]
    whole, cut = (twins.dense(centroids(rows, Csr.from_sets(members, 50), size)) for size in (80, 5))
    for group, listed in enumerate(members):
        total = twins.dense(rows)[list(listed)].sum(0)
        np.testing.assert_allclose(whole[group], total / max(np.linalg.norm(total), 1e-9), atol=1e-6)
        kept = cut[group] != 0
        assert kept.sum() == min(5, np.count_nonzero(total))
        assert total[~kept].max() <= total[kept].min(initial=np.inf) * 1.01


def test_weights_apply_before_the_strongest_features_are_chosen():
    rows, weights = Csr.from_scipy([[5, 3, 0], [5, 0, 2]]), np.array([0.1, 1, 2], np.float32)
    found = centroids(rows, Csr.from_sets([[0, 1]], 2), 2, weights)
    np.testing.assert_allclose(twins.dense(found), [[0, 0.6, 0.8]], rtol=1e-5)


def test_squared_distances_equal_the_dense_ones():
    rows, means = twins.random_table(6, 20, 0.3), twins.random_table(9, 20, 0.5, seed=1)
    asked = twins.random_table(6, 9, 0.5, seed=2) != 0
    found = squared_distances(*map(Csr.from_scipy, (rows, means, asked)))
    assert found == pytest.approx(((rows[:, None] - means) ** 2).sum(2)[asked], rel=1e-5)
