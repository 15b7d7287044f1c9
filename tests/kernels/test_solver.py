import numpy as np
import pytest
from sklearn.svm import LinearSVC

from tagwright.kernels.lanes import LANES
from tagwright.kernels.solver import RowExtractor, fit_block
from tests.kernels import twins

FEATURES = twins.random_rows(120, 400, 0.03)
ROWS = np.arange(5, 95, dtype=np.int32)


def solve(lanes, passes, cost=1.0, prune=0.0):
    random = np.random.default_rng(1)
    positive = random.random((len(ROWS), lanes)) < 0.2
    order = np.concatenate([random.permutation(len(ROWS)) for _ in range(passes)]).astype(np.int32)
    bits = (positive @ (1 << np.arange(lanes))).astype(np.uint32)
    block = fit_block(RowExtractor(FEATURES).extract(ROWS), bits, lanes, order, cost, prune)
    weights = twins.block_weights(block.keys, block.codes, block.scale, FEATURES.width)
    return np.vstack([weights, block.bias]), positive, order


@pytest.mark.parametrize(("lanes", "cost"), [(1, 1.0), (7, 0.2), (LANES, 5.0)])
def test_each_lane_equals_the_plain_solver(lanes, cost):
    weights, positive, order = solve(lanes, passes=4, cost=cost)
    for lane in range(lanes):
        expected = twins.descend(twins.dense(FEATURES)[ROWS], positive[:, lane], order, cost)
        np.testing.assert_allclose(weights[:, lane], expected, atol=2e-4)
    assert not weights[:, lanes:].any()


def test_it_converges_to_what_liblinear_finds():
    weights, positive, _ = solve(lanes=2, passes=200)
    peer = LinearSVC(C=1, tol=1e-8, max_iter=100_000).fit(twins.dense(FEATURES)[ROWS], positive[:, 1])
    np.testing.assert_allclose(weights[:, 1], [*peer.coef_[0], *peer.intercept_], atol=1e-3)


def test_pruning_drops_the_small_weights_and_no_others():
    whole, pruned = solve(LANES, 4)[0][:-1], solve(LANES, 4, prune=0.3)[0][:-1]
    clear = abs(abs(whole) - 0.3) > 1e-3
    np.testing.assert_allclose(pruned[clear], np.where(abs(whole) > 0.3, whole, 0)[clear], atol=1e-3)
    assert 0 < np.count_nonzero(pruned) < np.count_nonzero(whole)


def test_local_rows_keep_every_entry_and_set_singletons_apart():
    extractor = RowExtractor(FEATURES)
    extractor.extract(np.arange(60, dtype=np.int32))  # Its scratch space must be left clean.
    local, expected = extractor.extract(ROWS), twins.dense(FEATURES)[ROWS]
    shared = local.local_ids < local.shared.width
    assert np.array_equal(local.features[shared], np.flatnonzero((expected != 0).sum(0) > 1))
    assert not shared.all()

    rebuilt = np.zeros_like(expected)
    rebuilt[:, local.features[shared]] = twins.dense(local.shared.slice(range(len(ROWS))))
    singletons = local.local_ids[~shared]
    rebuilt[local.singleton_rows[singletons], local.features[~shared]] = local.singleton_values[singletons]
    assert np.array_equal(rebuilt, expected)
