"""The kernels of the trees over posts, each against plain NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize

from tagwright.kernels.centroids import squared_distances
from tagwright.kernels.fastxml import Level, dcg_discounts, fit_hyperplanes, partition_by_ndcg
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.mlrf import gini, grow_gini_tree
from tagwright.kernels.sparse import Csr


def sparse_table(rows, columns, density, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=(rows, columns)) * (random.random((rows, columns)) < density)).astype(
        np.float32
    )


def root_of(table):
    return Level.root(Csr.from_scipy(table), np.arange(len(table), dtype=np.int32))


def halves_of(table):
    """A level of two nodes: the first half of the rows, and the second."""
    return root_of(table).descend(np.arange(len(table)), np.full(2, len(table) // 2), np.zeros(2, np.int64))


def weights_of(level, splits, node, width):
    weights, columns = np.zeros(width), slice(*level.column_starts[node : node + 2])
    weights[level.features[columns]] = splits.weights[columns]
    return weights


def test_a_child_has_its_own_rows_of_the_features_that_they_share():
    table = sparse_table(30, 40, 0.15)
    groups = [np.arange(0, 30, 3), np.arange(1, 30, 3)]
    level = root_of(table).descend(np.concatenate(groups), np.array([10, 10]), np.zeros(2, np.int64))
    for node, rows in enumerate(groups):
        columns = range(*level.column_starts[node : node + 2])
        shared = np.flatnonzero(np.count_nonzero(table[rows], axis=0) > 1)
        expected = np.zeros((20, len(shared)))
        expected[10 * node : 10 * node + 10] = table[rows][:, shared]
        assert level.features[columns].tolist() == shared.tolist()
        assert np.array_equal(level.columns.take(columns).to_scipy().toarray().T, expected)


def test_alternation_never_lowers_the_total_gain_and_ends_above_its_start():
    random = np.random.default_rng(0)
    gains = np.abs(sparse_table(200, 30, 0.15))
    start, totals = random.random(200) < 0.5, []
    for rounds in range(12):
        right = start.copy()
        partition_by_ndcg(Csr.from_scipy(gains), np.array([0, 120, 200]), dcg_discounts(30), rounds, right)
        first = np.arange(200) < 120
        sides = [gains[node & side] for node in (first, ~first) for side in (right, ~right)]
        totals.append(sum(np.sort(side.sum(0))[::-1] @ dcg_discounts(30) for side in sides))
    assert np.all(np.diff(totals) >= -1e-4)
    assert totals[-1] > totals[1] > totals[0]


def test_each_nodes_logistic_fit_is_sparse_and_near_the_optimum():
    table = sparse_table(200, 30, 0.4)
    positive = np.concatenate([table[:100, 0] > 0.2, table[100:, 1] + table[100:, 2] < 0.5])
    costs, level = np.where(positive, 1, 0.5).astype(np.float32), halves_of(table)
    splits = fit_hyperplanes(level, positive, costs, 20)
    for node, rows in enumerate((slice(0, 100), slice(100, 200))):

        def objective(parts, rows=rows):
            margins = table[rows] @ (parts[:30] - parts[30:60]) + parts[60]
            return parts[:60].sum() + costs[rows] @ np.logaddexp(0, np.where(positive[rows], -1, 1) * margins)

        best = minimize(objective, np.zeros(61), bounds=[(0, None)] * 60 + [(None, None)]).fun
        weights, bias = weights_of(level, splits, node, 30), splits.bias[node]
        assert objective(np.r_[weights.clip(0), (-weights).clip(0), bias]) == pytest.approx(best, rel=0.01)
        assert np.count_nonzero(weights) < 20
        assert np.array_equal(splits.goes_right[rows], table[rows] @ weights + bias > 0)


def test_the_gini_index_counts_only_given_labels():
    counts = Csr.from_sets([{0}, {0, 1}], 5).column_counts()
    assert gini(counts.sum(), counts @ counts) == pytest.approx(4 / 9)


@pytest.mark.parametrize("value", [1, -1])
def test_with_all_features_offered_every_node_takes_the_purest_split(value):
    present, labels = sparse_table(200, 25, 0.2) != 0, sparse_table(200, 8, 0.3, seed=1) != 0
    matrix = Csr.from_scipy(present * np.float32(value))
    tree = grow_gini_tree(matrix, Csr.from_scipy(labels), 10, 25, np.random.default_rng(0))

    def impurity(rows, feature):
        sides = (labels[rows[present[rows, feature] == side]].sum(0) for side in (False, True))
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
    check(tree.roots[0], np.flatnonzero(labels.any(1)))


def test_rows_with_equal_labels_are_not_split():
    matrix, labels = Csr.from_scipy(sparse_table(50, 9, 0.3)), Csr.from_sets([{0, 1, 2}] * 50, 3)
    tree = grow_gini_tree(matrix, labels, 1, 9, np.random.default_rng(0))
    assert HyperplaneForest.concatenate([tree, tree]).find_leaves(matrix).tolist() == [[0, 1]] * 50


@pytest.mark.parametrize("density", [0.02, 0.9])
def test_short_and_long_rows_go_to_their_side_of_each_hyperplane(density):
    planes, rows = sparse_table(2, 200, 0.8), sparse_table(50, 200, density, seed=1)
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


def test_squared_distances():
    rows, centres = sparse_table(6, 20, 0.3), sparse_table(9, 20, 0.5, seed=1)
    asked = sparse_table(6, 9, 0.5, seed=2) != 0
    found = squared_distances(*map(Csr.from_scipy, (rows, centres, asked)))
    assert found == pytest.approx(((rows[:, None] - centres) ** 2).sum(2)[asked], rel=1e-5)
