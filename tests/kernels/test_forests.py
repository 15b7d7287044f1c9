import numpy as np
import pytest

from tagwright.kernels.forests import BoostedTrees, HyperplaneForest
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def test_boosted_trees_sum_the_leaves_of_trees_of_unequal_depth():
    # The first tree is x0 > 0 ? (x1 > 1 ? 30 : 20) : 10. The second is a single leaf of 1.
    trees = BoostedTrees(
        roots=np.uint32([0, 5]),
        depths=np.int32([2, 0]),
        features=np.uint32([0, 0, 1, 0, 0, 0]),
        thresholds=np.float32([0, np.inf, 1, np.inf, np.inf, np.inf]),
        left=np.uint32([1, 1, 3, 3, 4, 5]),
        values=np.float32([0, 10, 0, 20, 30, 1]),
    )
    x0, x1 = table = np.random.default_rng(0).integers(-1, 3, (2, 150)).astype(np.float32)
    assert np.array_equal(trees.predict(table), np.where(x0 > 0, np.where(x1 > 1, 31, 21), 11))


@pytest.mark.parametrize("density", [0.02, 0.9])
def test_short_and_long_rows_go_to_their_side_of_each_hyperplane(density):
    planes, rows = twins.random_table(2, 200, 0.8), twins.random_table(50, 200, density, seed=1)
    branches, leaves = np.array([[~0, ~1]], np.int32), Csr.from_sets([{0}, {1}], 2)
    bias = np.full(1, 0.5, np.float32)
    forest = HyperplaneForest.concatenate(
        [
            HyperplaneForest(np.zeros(1, np.int32), Csr.from_scipy(plane[None]), bias, branches, leaves)
            for plane in planes
        ]
    )
    right = rows @ planes.T + 0.5 > 0
    assert np.array_equal(forest.find_leaves(Csr.from_scipy(rows)), right + np.array([0, 2]))
    assert np.array_equal(forest.predict(Csr.from_scipy(rows), 1).to_scipy().toarray()[:, 1], right.mean(1))
