import numpy as np
import pytest

from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.mlrf import gini, grow_gini_tree
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def test_the_gini_index_counts_only_given_tags():
    counts = Csr.from_sets([{0}, {0, 1}], 5).column_counts()
    assert gini(counts.sum(), counts @ counts) == pytest.approx(4 / 9)


@pytest.mark.parametrize("value", [1, -1])
def test_with_all_features_offered_every_node_takes_the_purest_split(value):
    present, tags = twins.random_table(200, 25, 0.2) != 0, twins.random_table(200, 8, 0.3, seed=1) != 0
    matrix = Csr.from_scipy(present * np.float32(value))
    tree = grow_gini_tree(matrix, Csr.from_scipy(tags), 10, 25, np.random.default_rng(0))

    def impurity(rows, feature):
        sides = (tags[rows[present[rows, feature] == side]].sum(0) for side in (False, True))
        return sum(counts.sum() - counts @ counts / max(counts.sum(), 1) for counts in sides)

    def check(node, rows):
        if node < 0:
            assert sorted(tree.leaves.row(~node)) == rows.tolist()
            assert set(tree.find_leaves(matrix.take(rows))[:, 0]) == {~node}
            return
        shared, feature = np.flatnonzero(present[rows].sum(0) > 1), tree.weights.indices[node]
        assert len(rows) > 10
        assert impurity(rows, feature) == pytest.approx(min(impurity(rows, other) for other in shared))
        for side, child in enumerate(tree.branches[node]):
            check(child, rows[present[rows, feature] == side])

    assert tree.leaves.lengths().max() <= 10
    check(tree.roots[0], np.flatnonzero(tags.any(1)))


def test_rows_with_equal_tags_are_not_split():
    matrix, tags = Csr.from_scipy(twins.random_table(50, 9, 0.3)), Csr.from_sets([{0, 1, 2}] * 50, 3)
    tree = grow_gini_tree(matrix, tags, 1, 9, np.random.default_rng(0))
    assert HyperplaneForest.concatenate([tree, tree]).find_leaves(matrix).tolist() == [[0, 1]] * 50
