import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.kernels.top_k import TopK, push_sums, sort_top_k


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-1, 12), st.integers(1, 4)), max_size=30), st.integers(1, 15))
def test_the_best_sums_come_first_and_ties_go_to_the_lower_id(offers, k):
    ids = np.array([[candidate for candidate, _ in offers]], np.int32)
    scores = np.array([[score for _, score in offers]], np.float32)
    best = TopK.empty(1, k)
    push_sums(ids, scores, np.zeros(13, np.float32), best)
    sort_top_k(best)

    totals = {candidate: scores[ids == candidate].sum() for candidate, _ in offers if candidate >= 0}
    expected = sorted(totals, key=lambda candidate: (-totals[candidate], candidate))[:k]
    assert best.ids[0].tolist() == expected + [-1] * (k - len(expected))
    assert best.scores[0, : len(expected)].tolist() == [totals[candidate] for candidate in expected]
