import numpy as np
import pytest

from tagwright.kernels import solver
from tagwright.kernels.lanes import LANES, zero_table
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.tree_weights import Layout, pack_group
from tests.kernels import twins

FEATURES = twins.random_rows(120, 400, 0.03)
ROWS = np.arange(5, 95, dtype=np.int32)
PRECISE = Layout(page_bits=2, key_bytes=2, code_bytes=2)


def solve(lanes, passes, cost=1.0, prune=0.0, layout=PRECISE):
    random = np.random.default_rng(1)
    positive = random.random((len(ROWS), lanes)) < 0.2
    order = np.concatenate([random.permutation(len(ROWS)) for _ in range(passes)]).astype(np.int32)
    bits = (positive @ (1 << np.arange(lanes))).astype(np.uint32)
    local = RowExtractor(FEATURES).extract(ROWS)
    table = zero_table(local.shared.width + len(ROWS), np.int16)
    biases = solver.fit_block(local, bits, lanes, order, cost, passes, table)
    group = pack_group(local, table, biases[None], prune, layout)
    weights = twins.group_weights(group.pages[0], group.keys, group.codes, group.scales, FEATURES.width)
    return np.vstack([weights, biases]), positive, order


@pytest.mark.parametrize(("lanes", "cost"), [(1, 1.0), (7, 0.2), (LANES, 5.0)])
def test_each_lane_equals_the_plain_solver(lanes, cost, monkeypatch):
    monkeypatch.setattr(solver, "TOLERANCE", 0)
    weights, positive, order = solve(lanes, passes=4, cost=cost)
    for lane in range(lanes):
        expected = twins.descend(twins.dense(FEATURES)[ROWS], positive[:, lane], order, cost)
        np.testing.assert_allclose(weights[:, lane], expected, atol=4e-3)
    assert not weights[:, lanes:].any()


def test_it_converges_to_the_minimum_of_its_objective():
    weights, positive, _ = solve(lanes=2, passes=200)
    best = twins.minimise(twins.dense(FEATURES)[ROWS], positive[:, 1], cost=1)
    np.testing.assert_allclose(weights[:, 1], best, atol=5e-3)


def test_pruning_drops_the_small_weights_and_no_others():
    whole, pruned = solve(LANES, 4)[0][:-1], solve(LANES, 4, prune=0.3)[0][:-1]
    clear = abs(abs(whole) - 0.3) > 1e-3
    np.testing.assert_allclose(pruned[clear], np.where(abs(whole) > 0.3, whole, 0)[clear], atol=1e-3)
    assert 0 < np.count_nonzero(pruned) < np.count_nonzero(whole)


def test_a_code_of_one_byte_is_within_half_a_step_of_its_weight():
    whole, coarse = solve(LANES, 4)[0][:-1], solve(LANES, 4, layout=Layout(5, 2, 1))[0][:-1]
    assert np.all(abs(coarse - whole) <= abs(whole).max(0) / 127 * 0.51)


@pytest.mark.parametrize(
    ("n_features", "n_weights", "key_bytes"), [(1, 0, 2), (430_000, 1e5, 2), (2**27, 1e3, 4)]
)
def test_a_layout_has_room_for_every_feature(n_features, n_weights, key_bytes):
    layout = Layout.choose(n_features, n_weights, 0.1)
    assert layout.key_bytes == key_bytes
    assert (n_features - 1) >> layout.page_bits < 2 ** (8 * key_bytes) // 128
