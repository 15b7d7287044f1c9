import numpy as np
import pytest

from tagwright.kernels.centroids import centroids, downweight_common_features
from tagwright.kernels.clustering import run_serially, spherical_kmeans
from tagwright.kernels.solver import RowExtractor
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def homes_of(rows, k, balanced, sliced=False, for_chunks=run_serially):
    local = RowExtractor(rows).extract(np.arange(rows.height, dtype=np.int32))
    return spherical_kmeans(local, k, balanced, np.random.default_rng(0), for_chunks, sliced)


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("k", [2, 7, 40])
def test_balanced_clusters_differ_in_size_by_one_at_most(k, sliced):
    sizes = np.bincount(
        homes_of(twins.random_rows(333, 200, 0.05), k, balanced=True, sliced=sliced), minlength=k
    )
    assert len(sizes) == k
    assert np.ptp(sizes) <= 1


@pytest.mark.parametrize("sliced", [False, True])
def test_no_home_depends_on_how_the_work_is_shared_out(sliced):
    def one_by_one(run, count, fewest):
        for at in reversed(range(count)):
            run(range(at, at + 1))

    rows = twins.random_rows(333, 200, 0.05)
    assert np.array_equal(homes_of(rows, 40, True, sliced, one_by_one), homes_of(rows, 40, True, sliced))


def test_unbalanced_clusters_follow_planted_groups():
    groups = np.repeat([0, 1], [70, 30])
    noise = twins.dense(twins.random_rows(100, 40, 0.4))
    rows = np.hstack([noise * (groups == 0)[:, None], noise * (groups == 1)[:, None]])
    homes = homes_of(Csr.from_scipy(rows), 2, balanced=False)
    assert np.array_equal(homes == homes[0], groups == 0)


def test_sliced_clusters_follow_planted_groups():
    groups = np.random.default_rng(0).integers(4, size=4000)
    rows = twins.dense(twins.random_rows(4000, 160, 0.4)) * (np.arange(160) % 4 == groups[:, None])
    homes = homes_of(Csr.from_scipy(rows), 4, balanced=True, sliced=True)
    together = [np.bincount(homes[groups == group]).max() for group in range(4)]
    assert sum(together) > 0.85 * 4000


def test_damping_weighs_a_feature_by_the_rows_that_have_it():
    rows = np.zeros((91, 2), np.float32)
    rows[:, 0], rows[:6, 1] = 1, 1
    downweight_common_features(damped := Csr.from_scipy(rows))
    np.testing.assert_allclose(twins.dense(damped)[[0, 90]], [[6, 11] / np.hypot(6, 11), [1, 0]], rtol=1e-5)


def test_a_centroid_is_the_unit_sum_of_its_strongest_features():
    rows, members = twins.random_rows(50, 80, 0.2), [range(20), [], [3], range(10, 50)]
    whole, cut = (twins.dense(centroids(rows, Csr.from_sets(members, 50), most)) for most in (80, 5))
    for group, listed in enumerate(members):
        total = twins.dense(rows)[list(listed)].sum(0)
        np.testing.assert_allclose(whole[group], total / max(np.linalg.norm(total), 1e-9), atol=1e-6)
        kept = cut[group] != 0
        assert kept.sum() == min(5, np.count_nonzero(total))
        assert total[~kept].max() <= total[kept].min(initial=np.inf) * 1.01
