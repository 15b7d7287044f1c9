import numpy as np
import pytest

from tagwright.kernels.sparse import Csr
from tagwright.kernels.topic_models import gibbs_sweep, infer_mixtures
from tests.kernels import twins


def test_gibbs_sampling_gives_tokens_that_occur_together_one_topic():
    sets, random = Csr.from_sets([{0, 1, 2}, {3, 4, 5}] * 50, 6), np.random.default_rng(0)
    topics, counts = random.integers(2, size=300, dtype=np.int32), np.zeros((6, 2), np.float32)
    np.add.at(counts, (sets.indices, topics), 1)
    for _ in range(30):
        gibbs_sweep(sets, topics, counts, random.random(300, np.float32), 0.1, 0.01)
    assert np.array_equal(counts, twins.dense(Csr.from_pairs(sets.indices, topics, 6, 2)))
    assert counts.argmax(1).tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    assert counts.max(1).min() >= 48


def test_inferred_mixtures_equal_those_of_dense_expectation_maximisation():
    counts, emissions = np.abs(twins.random_table(5, 20, 0.4)), np.abs(twins.random_table(20, 3, 0.6, seed=1))
    background, prior = np.full(20, 0.1, np.float32), np.float32([0.5, 0.3, 0.2])
    mixtures, expected = np.empty((5, 3), np.float32), np.tile(prior, (5, 1))
    infer_mixtures(Csr.from_scipy(counts), Csr.from_scipy(emissions), background, prior, 3, mixtures)
    for _ in range(3):
        expected = expected * (counts / (expected @ emissions.T + background) @ emissions) + prior
        expected /= expected.sum(1, keepdims=True)
    assert mixtures == pytest.approx(expected, rel=1e-4)
