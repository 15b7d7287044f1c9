import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.core.metrics import JudgedRanking, inverse_propensities
from tagwright.core.ranking import Ranking
from tagwright.errors import SettingsError
from tagwright.kernels.sparse import Csr

WEIGHTS = inverse_propensities([60, 20, 5, 1, 0], 100)
TRUTH = [[0, 3], [1], [0, 2, 4], []]
RANKINGS = [[0, 1, 3], [2, 1, 0], [4, 0], [0, 1, 2]]


def judge(rankings, truth):
    ranking = Ranking.empty(len(rankings), max(map(len, rankings), default=0))
    for row, tags in enumerate(rankings):
        ranking.tags[row, : len(tags)] = tags
    return JudgedRanking.from_ranking(ranking, Csr.from_sets(truth, len(WEIGHTS)), WEIGHTS)


def test_weights_are_those_of_pyxclib_and_napkinxc():
    assert WEIGHTS.tolist() == pytest.approx([1.619315, 2.103956, 3.131525, 4.605170, 5.774661], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("P", [0.5, 0.5, 0.416667]),
        ("nDCG", [0.5, 0.561019, 0.579003]),
        ("PSP", [0.592286, 0.645053, 0.833906]),
        ("PSnDCG", [0.592286, 0.629474, 0.723169]),
    ],
)
def test_metrics_are_those_of_pyxclib_and_napkinxc(name, expected):
    summary = judge(RANKINGS, TRUTH).summary([1, 2, 3])
    assert [summary[f"{name}@{k}"] for k in (1, 2, 3)] == pytest.approx(expected, abs=1e-6)


def test_recall_f1_and_coverage():
    summary = judge(RANKINGS, TRUTH).summary([1, 3])
    recall = (1 + 1 + 2 / 3 + 0) / 4
    assert summary["R@3"] == pytest.approx(recall)
    assert summary["F1@3"] == pytest.approx(2 * (5 / 12) * recall / (5 / 12 + recall))
    assert (summary["coverage@1"], summary["coverage@3"]) == (2 / 5, 4 / 5)


def test_dcg_discounts_by_place_and_not_by_tag():
    summary = judge([[4, 0, 2]], [[2, 4]]).summary([3])
    assert (summary["DCG@3"], summary["nDCG@3"]) == pytest.approx((1.5, 0.9197), abs=1e-4)


def test_the_best_ranking_scores_one():
    summary = judge([[3, 0], [4, 2, 0]], [[0, 3], [0, 2, 4]]).summary([2])
    assert [summary[f"{name}@2"] for name in ("nDCG", "PSP", "PSDCG", "PSnDCG")] == pytest.approx([1] * 4)


def test_a_rare_hit_is_worth_more_only_to_propensity_scored_metrics():
    common, rare = (judge([[tag]], [[0, 3]]).summary([1]) for tag in (0, 3))
    assert rare["P@1"] == common["P@1"]
    assert rare["PSP@1"] > common["PSP@1"]


def test_a_huge_k_allocates_nothing_and_still_divides():
    summary = judge([[0]], [[0]]).summary([10**12])
    assert (summary[f"P@{10**12}"], summary[f"R@{10**12}"]) == (1e-12, 1)


@pytest.mark.parametrize(("rankings", "truth"), [([], []), ([[]], [[1]]), ([[1]], [[]])])
def test_nothing_to_find_or_nothing_found_scores_zero(rankings, truth):
    assert set(judge(rankings, truth).summary([1, 5]).values()) == {0}


def test_values_by_row_give_the_metric_of_any_choice_of_rows():
    rows = [2, 0, 2]
    resampled = judge([RANKINGS[row] for row in rows], [TRUTH[row] for row in rows]).summary([2])
    for name, (numerators, denominators) in judge(RANKINGS, TRUTH).by_row(2).items():
        assert numerators[rows].sum() / denominators[rows].sum() == pytest.approx(resampled[f"{name}@2"])


TAGS = st.lists(st.integers(0, 4), unique=True)


@settings(deadline=None, max_examples=50)
@given(st.lists(st.tuples(TAGS, TAGS.filter(bool)), min_size=1, max_size=5), st.integers(1, 7))
def test_psdcg_agrees_with_its_definition(rows, k):
    def psdcg(ranked, true):
        return sum(WEIGHTS[tag] / math.log2(at + 2) for at, tag in enumerate(ranked[:k]) if tag in true)

    numerators = sum(psdcg(ranked, true) for ranked, true in rows)
    denominators = sum(psdcg(sorted(true, reverse=True), true) for _, true in rows)
    assert judge(*zip(*rows, strict=True)).summary([k])[f"PSDCG@{k}"] == pytest.approx(
        numerators / denominators
    )


@pytest.mark.parametrize("posts", [0, 1, 2])
def test_weights_are_never_below_one(posts):
    assert np.all(inverse_propensities([0, 1, 2], posts) == 1)


@pytest.mark.parametrize("propensity", [(-1, 1.5), (0.5, 0), (math.nan, 1), (0.5, math.inf)])
def test_senseless_propensities_are_refused(propensity):
    with pytest.raises(SettingsError, match="propensity"):
        inverse_propensities([1], 10, propensity)
