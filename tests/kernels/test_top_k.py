import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs, TopK, push_sums, sort_top_k, top_k_columns


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-1, 12), st.integers(1, 4)), max_size=30), st.integers(1, 15))
def test_the_best_sums_come_first_and_ties_go_to_the_lower_id(entries, k):
    ids = np.array([[candidate for candidate, _ in entries]], np.int32)
    scores = np.array([[score for _, score in entries]], np.float32)
    top = TopK.empty(1, k)
    push_sums(ids, scores, np.zeros(13, np.float32), top)
    sort_top_k(top)

    totals = {candidate: scores[ids == candidate].sum() for candidate, _ in entries if candidate >= 0}
    expected = sorted(totals, key=lambda candidate: (-totals[candidate], candidate))[:k]
    assert top.ids[0].tolist() == expected + [-1] * (k - len(expected))
    assert top.scores[0, : len(expected)].tolist() == [totals[candidate] for candidate in expected]


def test_only_columns_with_positive_scores_are_ranked():
    assert top_k_columns(np.float32([[0.2, 0, 0.7, -1, 0.2]]), 4).ids.tolist() == [[2, 0, 4, -1]]


def test_pairs_are_sorted_and_distinct_and_stay_within_their_rows():
    pairs = Pairs.distinct(np.int32([[5, 2, 5], [-1, -1, -1], [2, -1, 0]]))
    assert [part.tolist() for part in pairs] == [[0, 2, 2, 4], [0, 0, 2, 2], [2, 5, 0, 2]]
    assert pairs.positions_in(np.int32([[5, 5], [2, 0], [7, 2]])).tolist() == [-1, 0, -1, 1]
    assert pairs.found_in(Csr.from_sets([{2}, {5}, {0, 5}], 6)).tolist() == [True, False, True, False]
    assert pairs.top_k(np.float32([1, 2, 4, 3]), 1).ids.tolist() == [[5], [-1], [0]]
