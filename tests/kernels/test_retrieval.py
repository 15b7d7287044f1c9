import numpy as np
import pytest

from tagwright.kernels.retrieval import (
    CO_OCCURRENCE_FEATURES,
    NEIGHBOUR_FEATURES,
    RULE_FEATURES,
    Postings,
    build_inverted_index,
    co_occurrence_features,
    count_votes,
    neighbour_features,
    rule_features,
    search_index,
    top_voted,
    voter_overlap,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tests.kernels import twins


def by_name(names, features):
    return dict(zip(names, features, strict=True))


def test_with_enough_budget_a_search_finds_the_highest_dot_products():
    rows, queries = twins.random_rows(200, 50, 0.3), twins.random_rows(7, 50, 0.3, seed=1)
    top = search_index(build_inverted_index(rows), queries, 2**60, 5)
    assert np.array_equal(top.ids, np.argsort(-twins.dense(queries) @ twins.dense(rows).T)[:, :5])


def test_a_small_budget_reads_only_the_heaviest_postings():
    index = build_inverted_index(Csr.from_scipy([[0.2], [0.9], [0.1], [0.5]]))
    assert search_index(index, Csr.from_scipy([[1]]), 2, 4).ids.tolist() == [[1, 3, -1, -1]]


def test_votes_are_weighted_and_a_missing_voter_has_none():
    votes = Csr.from_sets([{0, 1}, {1, 2}, {3}], 4)
    voters, weights = np.int32([[1, 0, -1]]), np.float32([[4, 1, 9]])
    top = top_voted(voters, weights, votes, 4)
    assert (top.ids.tolist(), top.scores[0, :3].tolist()) == ([[1, 2, 0, -1]], [5, 4, 1])
    totals, first_voter = count_votes(voters, weights[None], votes, Pairs.distinct(np.int32([[0, 1, 3]])))
    assert (totals.tolist(), first_voter.tolist()) == ([[1, 5, 0]], [1, 0, -1])
    assert voter_overlap(voters, votes, Csr.from_sets([{1, 2, 3}], 4)).tolist() == [[2, 1, 0]]


def test_co_occurrence_features_leave_out_the_candidate_itself():
    conditionals, priors = Csr.from_scipy([[0, 0, 0.5], [0, 0, 0.25], [0, 0, 0]]), np.float32([0.2, 0.4, 0.5])
    given, weights, pairs = (
        np.int32([[0, 1, -1]]),
        np.float32([[1, 3, 9]]),
        Pairs.distinct(np.int32([[0, 2]])),
    )
    features = by_name(
        CO_OCCURRENCE_FEATURES, co_occurrence_features(conditionals, priors, given, weights, pairs)
    )
    assert features["sum"] == pytest.approx([0, 0.5 + 3 * 0.25])
    assert features["most"] == pytest.approx([0, 3 * 0.25])
    assert features["lift"] == pytest.approx([0, 1.25 / 4 / 0.5])
    assert features["implies"] == pytest.approx([0, 3 * 0.25 * 0.4 / 0.5])
    assert features["never with"] == pytest.approx([3 * 0.4 * 0.2, 0])


def test_rule_features_come_only_from_the_rules_that_the_query_triggers():
    rules, support = Csr.from_scipy(np.square([[0.5, 0], [0.8, 0], [1, 1]])), np.float32([10, 20, 30])
    query, pairs = Csr.from_scipy([[1, -0.5, 0]]), Pairs.distinct(np.int32([[0, 1]]))
    features = rule_features(Postings.pack(rules), support, query, pairs)
    assert by_name(RULE_FEATURES, features[:, 0]) == pytest.approx(
        {
            "best": 0.8,
            "second best": 0.5,
            "support of best": 20,
            "best by value": 0.5,
            "mean": 0.5 + 0.8 / 4,
            "score": (0.25 + 0.64 / 4) ** 0.5,
            "sum": 0.25 + 0.64 / 2,
        }
    )
    assert not features[:, 1].any()


@pytest.mark.parametrize(("n_rows", "size"), [(200, 4), (70_000, 6)])
def test_packed_postings_are_smaller_and_give_the_same_products(n_rows, size, monkeypatch):
    monkeypatch.setattr("tagwright.kernels.retrieval._MIN_POSTINGS_TO_PACK", 0)
    rows, queries = twins.random_rows(200, 50, 0.3), twins.random_rows(7, 50, 0.3, seed=1)
    index = build_inverted_index(Csr.stack([Csr.empty(n_rows - 200, 50), rows]))
    packed = Postings.pack(index)
    exact, found = (search_index(each, queries, 2**60, 5) for each in (index, packed))
    assert packed.indices.itemsize + packed.values.itemsize == size
    assert np.array_equal(found.ids, exact.ids)
    assert found.scores == pytest.approx(exact.scores, abs=1e-4)


def test_neighbour_features_tell_who_votes_for_each_candidate():
    tags, cosines = Csr.from_sets([[0, 1], [1], [2]], 3), np.float32([[0.8, 0.5, 0]])
    pairs = Pairs.distinct(np.int32([[0, 1, 2]]))
    table = neighbour_features(np.int32([[1, 0, -1]]), cosines, np.float32([[2, 1, 0]]), 1.0, tags, pairs)
    assert dict(zip(NEIGHBOUR_FEATURES, table.tolist(), strict=True)) == {
        "score": [1 / 4, 3 / 4, 0],
        "votes": [1, 2, 0],
        "sharp": pytest.approx([1 / 9, 1, 0]),
        "first voter": [1, 0, 3],
        "nearest voter": pytest.approx([0.5, 0.8, 0]),
        "nearest": pytest.approx([0.8] * 3),
        "farthest": [0] * 3,
        "tags a voter": [1] * 3,
    }
