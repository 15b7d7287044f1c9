import numpy as np
import pytest

from tagwright.kernels.mlp import ScoringNetwork, compress_features


def test_features_are_clipped_to_their_range_and_then_compressed():
    table, ranges = np.float32([[0, 30, -30, 1e9, np.nan]]), np.float32([[-30], [160], [2]])
    assert compress_features(table, ranges)[0] == pytest.approx([0, 1, -1, 2, -1])


def test_a_scoring_network_agrees_with_numpy_and_with_itself_in_any_batch():
    random = np.random.default_rng(0)
    table, weights = random.standard_normal((5, 40), np.float32), random.standard_normal((7, 64), np.float32)
    ranges = np.float32([[-2] * 5, [2] * 5, [0.5] * 5])
    network = ScoringNetwork(ranges, np.vstack(np.hsplit(weights, 2)), 0.25)
    hidden = np.maximum(compress_features(table, ranges).T @ weights[:5] + weights[5], 0)
    assert network.predict(table) == pytest.approx(hidden @ weights[6] + 0.25, abs=1e-4)
    assert network.predict(table[:, 7:8]) == network.predict(table)[7]
