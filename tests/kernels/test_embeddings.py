import numpy as np
import pytest

from tagwright.kernels.embeddings import LowRankModel
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr


def test_outputs_keep_their_order_beyond_0_and_1_and_their_size_between():
    outputs = np.float32([9, 3, 1.01, 1, 0.7, 0.2, 0, -0.001, -2, -9])[::-1].copy()
    model = LowRankModel(
        QuantisedVectors.from_floats(np.ones((1, 1), np.float32)), np.zeros((1, 10), np.float32), outputs
    )
    ids, scores = model.top_k(Csr.empty(1, 1), np.arange(10, dtype=np.int32), 10)
    assert ids[0].tolist() == list(range(9, -1, -1))
    assert np.all(np.diff([1, *scores[0], 0]) < 0)
    assert scores[0, 4:6] == pytest.approx([0.7, 0.2], abs=0.002)
