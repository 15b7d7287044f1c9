import random
import tracemalloc

import numpy as np
import pytest

from benchmarks.consensus import KINDS, Crowd, trial
from tagwright.errors import SettingsError
from tagwright.io.schema import ReadOptions
from tagwright.tools.consensus import ml_jmf
from tagwright.tools.consensus.agreement import METHODS, find_consensus
from tagwright.tools.consensus.votes import read_answers

WEIGHTED_METHODS = ["dawid-skene", "ml-jmf"]


def make_answers(matrices):
    """Make answers from an (n_items, n_tags) mask for each user."""
    rows = [
        {"item": item, "user": user, "tags": [f"t{tag:02}" for tag in row.nonzero()[0]]}
        for user, matrix in enumerate(matrices)
        for item, row in enumerate(matrix)
    ]
    return read_answers(rows, ReadOptions())


def accuracy(answers, estimate, truth):
    item, tag, _ = answers.votes.candidates
    found = np.zeros_like(truth)
    found[item, tag] = estimate.scores > 0.5
    return (found == truth).mean()


@pytest.fixture
def planted():
    """150 items of 6 kinds with 20 tags, four users who err on a fifth of the cells, and three who guess."""
    draw = np.random.default_rng(0)
    truth = (draw.random((6, 20)) < 0.4)[draw.integers(6, size=150)]
    errors = [0.2] * 4 + [0.5] * 3
    return truth, [truth ^ (draw.random(truth.shape) < error) for error in errors]


def test_ml_jmf_drops_random_users_and_corrects_the_others_by_low_rank(planted):
    truth, matrices = planted
    answers = make_answers(matrices)
    estimate = ml_jmf.fit_ml_jmf(answers.votes, rank=6)
    assert estimate.reliability[:4].min() > 0.8
    assert estimate.reliability[4:].tolist() == [0, 0, 0]
    assert accuracy(answers, estimate, truth) > 0.98
    assert accuracy(answers, METHODS["dawid-skene"](answers.votes), truth) < 0.94
    assert accuracy(answers, METHODS["majority"](answers.votes), truth) < 0.87


def test_ml_jmf_keeps_a_tag_that_half_the_users_missed_where_nobody_adds_wrong_ones():
    draw = np.random.default_rng(0)
    truth = draw.random((150, 20)) < 0.15
    answers = make_answers([truth & (draw.random(truth.shape) < 0.6) for _ in range(4)])
    scores = ml_jmf.fit_ml_jmf(answers.votes).scores
    assert scores[answers.votes.vote_shares >= 0.5].min() > 0.9


def test_ml_jmf_predicts_an_items_tags_by_a_regression_that_never_saw_the_item():
    answers, reconstruction = np.random.default_rng(0).normal(size=(2, 12, 4))
    others, tag = reconstruction[1:, 1:], reconstruction[1:, 0]
    slopes = np.linalg.solve(others.T @ others + ml_jmf._NOISE * np.eye(3), others.T @ tag)
    predicted = ml_jmf._predict_from_other_tags(answers, reconstruction)
    assert predicted[0, 0] == pytest.approx(answers[0, 1:] @ slopes)


def test_dawid_skene_finds_each_users_sensitivity_plus_specificity(planted):
    truth, matrices = planted
    answers = make_answers(matrices)
    estimate = METHODS["dawid-skene"](answers.votes)
    assert estimate.reliability == pytest.approx([0.6] * 4 + [0] * 3, abs=0.08)
    assert accuracy(answers, estimate, truth) > accuracy(answers, METHODS["majority"](answers.votes), truth)


@pytest.mark.parametrize("method", WEIGHTED_METHODS)
@pytest.mark.parametrize("given", [0, 2, 20])
def test_users_who_always_give_the_same_answer_earn_nothing(planted, method, given):
    truth, matrices = planted
    constant = np.broadcast_to(np.arange(20) < given, truth.shape)
    answers = make_answers([*matrices[:4], constant, constant, constant])
    estimate = METHODS[method](answers.votes)
    assert estimate.reliability[4:].max() < 0.05
    assert accuracy(answers, estimate, truth) > 0.88


@pytest.mark.parametrize("absent", [0, 0.5])
@pytest.mark.parametrize("kind", KINDS)
def test_weighted_methods_beat_the_majority_against_any_kind_of_random_user(kind, absent):
    draw = random.Random(0)
    tags, weights = [f"t{tag}" for tag in range(150)], [1 / (tag + 2) for tag in range(150)]
    truth = [sorted(set(draw.choices(tags, weights, k=3))) for _ in range(150)]
    figures = trial(truth, Crowd(truth, draw).answers(kind, absent))
    for method in WEIGHTED_METHODS:
        f1, random_users_last = figures[method]
        assert f1 > figures["majority"][0] + 0.05
        assert random_users_last


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("truth", [[["a"]], [["a"]] * 5, [["a", "b"], ["c"]], [["a"], [], ["b", "c"]]])
def test_unanimous_tags_are_agreed_on_tiny_data(method, truth):
    rows = [{"item": item, "user": user, "tags": tags} for item, tags in enumerate(truth) for user in "uv"]
    results = find_consensus(rows, ReadOptions(), method).iter_results()
    assert [sorted(hit["tag"] for hit in result["tags"]) for result in results] == truth


def test_a_tiny_file_does_not_let_one_user_outvote_two_empty_answers():
    given = [["bread", "rye"], ["bread", "rye"], ["cake"], [], [], ["bread"]]
    rows = [{"item": row // 3, "user": row % 3, "tags": tags} for row, tags in enumerate(given)]
    results = find_consensus(rows, ReadOptions()).iter_results()
    assert [len(result["tags"]) for result in results] == [2, 0]


@pytest.fixture(scope="module")
def wide():
    """Items x tags would be 100 million cells."""
    rows = [
        {"item": item, "user": (item + step) % 1000, "tags": [f"t{item}"]}
        for item in range(10_000)
        for step in (0, 7)
    ]
    return read_answers(rows, ReadOptions())


def test_dawid_skene_allocates_no_dense_matrix(wide):
    tracemalloc.start()
    try:
        estimate = METHODS["dawid-skene"](wide.votes)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (estimate.scores > 0.5).all()
    assert peak < 50e6


@pytest.mark.parametrize(("free", "words"), [(10**9, "GB of memory"), (10**15, "take too long")])
def test_ml_jmf_refuses_data_that_is_too_large(wide, monkeypatch, free, words):
    monkeypatch.setattr(ml_jmf, "free_memory", lambda: free)
    with pytest.raises(SettingsError, match=f"{words}.*--method dawid-skene"):
        ml_jmf.fit_ml_jmf(wide.votes)
