import numpy as np
import pytest

from tagwright.kernels.clustering import run_serially, spherical_kmeans
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.shards import RowReader
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def cluster(rows, k, balanced, mini_batch=False, run_chunks=run_serially):
    reader = RowReader(RowExtractor(rows), np.arange(rows.height, dtype=np.int32))
    return spherical_kmeans(reader, k, balanced, np.random.default_rng(0), run_chunks, mini_batch)


@pytest.mark.parametrize("mini_batch", [False, True])
@pytest.mark.parametrize("k", [2, 7, 40])
def test_balanced_clusters_differ_in_size_by_one_at_most(k, mini_batch):
    sizes = np.bincount(
        cluster(twins.random_rows(333, 200, 0.05), k, balanced=True, mini_batch=mini_batch), minlength=k
    )
    assert len(sizes) == k
    assert np.ptp(sizes) <= 1


@pytest.mark.parametrize("mini_batch", [False, True])
def test_no_label_depends_on_how_the_work_is_shared_out(mini_batch):
    def one_by_one(run, count, min_size):
        for at in reversed(range(count)):
            run(range(at, at + 1))

    rows = twins.random_rows(333, 200, 0.05)
    assert np.array_equal(
        cluster(rows, 40, True, mini_batch, one_by_one), cluster(rows, 40, True, mini_batch)
    )


def test_unbalanced_clusters_follow_planted_groups():
    groups = np.repeat([0, 1], [70, 30])
    noise = twins.dense(twins.random_rows(100, 40, 0.4))
    rows = np.hstack([noise * (groups == 0)[:, None], noise * (groups == 1)[:, None]])
    labels = cluster(Csr.from_scipy(rows), 2, balanced=False)
    assert np.array_equal(labels == labels[0], groups == 0)


def test_mini_batch_clusters_follow_planted_groups():
    groups = np.random.default_rng(0).integers(4, size=4000)
    rows = twins.dense(twins.random_rows(4000, 160, 0.4)) * (np.arange(160) % 4 == groups[:, None])
    labels = cluster(Csr.from_scipy(rows), 4, balanced=True, mini_batch=True)
    together = [np.bincount(labels[groups == group]).max() for group in range(4)]
    assert sum(together) > 0.85 * 4000
