import numpy as np
import pytest

from tagwright.kernels.listwise import LISTWISE_FEATURES, compare_with_top, logit, noisy_or, sigmoid
from tagwright.kernels.top_k import Pairs


def test_logits_and_probabilities_stay_finite_and_undo_each_other():
    assert sigmoid(logit(np.float32([[0.01, 0.5]]))) == pytest.approx(np.float32([[0.01, 0.5]]))
    assert logit(np.float32([0, 1])) == pytest.approx([-13.8, 13.8], abs=0.1)
    assert sigmoid(np.float32([-1e9, 1e9])) == pytest.approx([0, 1])


def test_a_noisy_or_reads_the_given_rows():
    table = np.float32([[0.5, 0], [9, 9], [1, 1]])
    assert noisy_or(table, np.int64([0, 2]), np.float32([1, 0.2])) == pytest.approx([0.6, 0.2])


def test_a_pair_is_compared_with_its_own_querys_top():
    pairs, own = Pairs.distinct(np.int32([[3, 5], [5, -1]])), np.float32([0.1, 0.4, 0.5])
    table = compare_with_top(pairs, own, np.int32([[9, 5], [5, -1]]), np.float32([[0.6, 0.4], [0.5, 0]]))
    found = dict(zip(LISTWISE_FEATURES, table, strict=True))
    assert found["place"].tolist() == [2, 1, 0]
    assert found["share of best"] == pytest.approx([1 / 6, 4 / 6, 1])
    assert found["share of mass"] == pytest.approx([0.1, 0.4, 1])
