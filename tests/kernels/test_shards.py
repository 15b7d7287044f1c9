import numpy as np
import pytest

from tagwright.kernels import shards
from tagwright.kernels.local_rows import RowExtractor
from tests.kernels import twins

FEATURES = twins.random_rows(300, 40, 0.2)


def test_a_run_exceeds_the_limit_only_if_it_is_one_item():
    runs = shards.cut_runs([3, 4, 1, 20, 0, 7, 2], 7)
    assert runs == [range(2), range(2, 3), range(3, 4), range(4, 6), range(6, 7)]


@pytest.mark.parametrize(("width", "n_shards"), [(40, 3), (10_000, 1)])
def test_many_rows_are_read_in_shards_unless_their_columns_would_take_more_room(width, n_shards, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_ENTRIES", 1000)
    rows = np.random.default_rng(0).permutation(300).astype(np.int32)
    reader = shards.RowReader(RowExtractor(FEATURES._replace(width=width)), rows)
    assert reader.n_shards == n_shards
    some = reader.read(range(100, 200))
    assert np.array_equal(twins.dense(some.shared), twins.dense(FEATURES)[rows[100:200]])
    np.testing.assert_allclose(some.squared_norms, (twins.dense(some.shared) ** 2).sum(1), rtol=1e-5)
