import numpy as np

from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs
from tagwright.methods import base
from tests.methods.corpus import encode, fit, synthetic_posts


def test_a_batch_too_large_for_one_table_gives_the_same_proposal(monkeypatch):
    model = fit("tagcombine", synthetic_posts(100))
    queries = encode(model, synthetic_posts(10, seed=1)).as_queries()

    def propose():
        ranking, features, _ = model.method.propose(queries, 5, Runtime(1))
        scores = model.method.score(queries, np.array([4, 2], np.int32), Runtime(1))
        return features(Pairs.distinct(ranking.tags)) | {"tags": ranking.tags, "given": scores}

    whole = propose()
    monkeypatch.setattr(base, "_MAX_TABLE_CELLS", 3 * len(model.vocabulary))
    np.testing.assert_equal(propose(), whole)
