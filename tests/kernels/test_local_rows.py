import numpy as np
import pytest

from tagwright.kernels.local_rows import RowExtractor
from tests.kernels import twins

FEATURES = twins.random_rows(120, 400, 0.03)
ROWS = np.arange(5, 95, dtype=np.int32)


def rebuild(local, width):
    table = np.hstack(
        [twins.dense(local.shared.slice(range(local.shared.height))), np.eye(local.shared.height)]
    )
    rows = np.zeros((local.shared.height, width))
    rows[:, local.features] = table[:, local.table_rows] * local.factors
    np.testing.assert_allclose(local.squared_norms, (rows**2).sum(1), rtol=1e-5)
    return rows


def test_local_rows_keep_every_entry_and_set_singletons_apart():
    extractor = RowExtractor(FEATURES)
    extractor.extract(np.arange(60, dtype=np.int32))  # Its scratch space must be left clean.
    local, expected = extractor.extract(ROWS), twins.dense(FEATURES)[ROWS]
    assert np.array_equal(rebuild(local, FEATURES.width), expected)
    counts = (expected != 0).sum(0)
    assert np.array_equal(local.features[local.table_rows < local.shared.width], np.flatnonzero(counts > 1))
    np.testing.assert_allclose(local.singleton_norms, (expected[:, counts == 1] ** 2).sum(1), rtol=1e-5)


@pytest.mark.parametrize("density", [0.01, 0.3])
def test_all_the_rows_are_read_in_place_unless_most_columns_are_rare(density):
    matrix = twins.random_rows(120, 400, density)
    local = RowExtractor(matrix).extract_all()
    assert np.array_equal(rebuild(local, matrix.width), twins.dense(matrix))
    assert (local.shared is matrix) == (density > 0.1)
