import numpy as np
import pytest
from scipy.optimize import minimize

from tagwright.kernels.fastxml import Level, dcg_discounts, fit_hyperplanes, partition_by_ndcg
from tagwright.kernels.sparse import Csr
from tests.kernels import twins


def make_root(table):
    return Level.root(Csr.from_scipy(table), np.arange(len(table), dtype=np.int32))


def make_two_nodes(table):
    """Return a level of two nodes: the first half of the rows, and the second."""
    return make_root(table).descend(np.arange(len(table)), np.full(2, len(table) // 2), np.zeros(2, np.int64))


def node_weights(level, planes, node, width):
    weights, columns = np.zeros(width), slice(*level.column_starts[node : node + 2])
    weights[level.features[columns]] = planes.weights[columns]
    return weights


def test_a_child_has_its_own_rows_of_the_features_that_they_share():
    table = twins.random_table(30, 40, 0.15)
    groups = [np.arange(0, 30, 3), np.arange(1, 30, 3)]
    level = make_root(table).descend(np.concatenate(groups), np.array([10, 10]), np.zeros(2, np.int64))
    for node, rows in enumerate(groups):
        columns = range(*level.column_starts[node : node + 2])
        shared = np.flatnonzero(np.count_nonzero(table[rows], axis=0) > 1)
        expected = np.zeros((20, len(shared)))
        expected[10 * node : 10 * node + 10] = table[rows][:, shared]
        assert level.features[columns].tolist() == shared.tolist()
        assert np.array_equal(level.columns.take(columns).to_scipy().toarray().T, expected)


def test_partitioning_never_lowers_the_total_gain_and_ends_above_its_start():
    random = np.random.default_rng(0)
    gains = np.abs(twins.random_table(200, 30, 0.15))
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
    table = twins.random_table(200, 30, 0.4)
    positive = np.concatenate([table[:100, 0] > 0.2, table[100:, 1] + table[100:, 2] < 0.5])
    costs, level = np.where(positive, 1, 0.5).astype(np.float32), make_two_nodes(table)
    planes = fit_hyperplanes(level, positive, costs, 20)
    for node, rows in enumerate((slice(0, 100), slice(100, 200))):

        def objective(parts, rows=rows):
            margins = table[rows] @ (parts[:30] - parts[30:60]) + parts[60]
            return parts[:60].sum() + costs[rows] @ np.logaddexp(0, np.where(positive[rows], -1, 1) * margins)

        best = minimize(objective, np.zeros(61), bounds=[(0, None)] * 60 + [(None, None)]).fun
        weights, bias = node_weights(level, planes, node, 30), planes.bias[node]
        assert objective(np.r_[weights.clip(0), (-weights).clip(0), bias]) == pytest.approx(best, rel=0.01)
        assert np.count_nonzero(weights) < 20
        assert np.array_equal(planes.goes_right[rows], table[rows] @ weights + bias > 0)
