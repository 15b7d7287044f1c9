import random
import tracemalloc

import numpy as np
import pytest

from benchmarks.consensus import KINDS, Crowd, trial
from tagwright.errors import SettingsError
from tagwright.io.readers import ReadOptions
from tagwright.tools.consensus import ml_jmf
from tagwright.tools.consensus.agreement import METHODS, agree
from tagwright.tools.consensus.answers import read_answers

WEIGHING = ["dawid-skene", "ml-jmf"]


def answers_of(matrices):
    """From an (items, tags) mask for each user."""
    rows = [
        {"item": item, "user": user, "tags": [f"t{tag:02}" for tag in row.nonzero()[0]]}
        for user, matrix in enumerate(matrices)
        for item, row in enumerate(matrix)
    ]
    return read_answers(rows, ReadOptions())


def accuracy(answers, verdict, truth):
    item, tag, _ = answers.ballots.candidates
    found = np.zeros_like(truth)
    found[item, tag] = verdict.scores > 0.5
    return (found == truth).mean()


@pytest.fixture
def planted():
    """150 items of 6 kinds with 20 tags, four users who err on a fifth of the cells, and three who toss."""
    draw = np.random.default_rng(0)
    truth = (draw.random((6, 20)) < 0.4)[draw.integers(6, size=150)]
    errors = [0.2] * 4 + [0.5] * 3
    return truth, [truth ^ (draw.random(truth.shape) < error) for error in errors]


def test_ml_jmf_drops_random_users_and_its_low_rank_mends_the_others(planted):
    truth, matrices = planted
    answers = answers_of(matrices)
    verdict = ml_jmf.ml_jmf(answers.ballots, rank=6)
    assert verdict.reliability[:4].min() > 0.8
    assert verdict.reliability[4:].tolist() == [0, 0, 0]
    assert accuracy(answers, verdict, truth) > 0.98
    assert accuracy(answers, ml_jmf.ml_jmf(answers.ballots, rank=20), truth) < 0.92
    assert accuracy(answers, METHODS["majority"](answers.ballots), truth) < 0.87


def test_dawid_skene_finds_each_users_sensitivity_plus_specificity(planted):
    truth, matrices = planted
    answers = answers_of(matrices)
    verdict = METHODS["dawid-skene"](answers.ballots)
    assert verdict.reliability == pytest.approx([0.6] * 4 + [0] * 3, abs=0.08)
    assert accuracy(answers, verdict, truth) > accuracy(answers, METHODS["majority"](answers.ballots), truth)


@pytest.mark.parametrize("method", WEIGHING)
@pytest.mark.parametrize("given", [0, 2, 20])
def test_users_who_always_give_the_same_answer_earn_nothing(planted, method, given):
    truth, matrices = planted
    constant = np.broadcast_to(np.arange(20) < given, truth.shape)
    answers = answers_of([*matrices[:4], constant, constant, constant])
    verdict = METHODS[method](answers.ballots)
    assert verdict.reliability[4:].max() < 0.05
    assert accuracy(answers, verdict, truth) > 0.88


@pytest.mark.parametrize("absent", [0, 0.5])
@pytest.mark.parametrize("kind", KINDS)
def test_weighing_beats_the_majority_whatever_random_means(kind, absent):
    draw = random.Random(0)
    tags, weights = [f"t{tag}" for tag in range(150)], [1 / (tag + 2) for tag in range(150)]
    truth = [sorted(set(draw.choices(tags, weights, k=3))) for _ in range(150)]
    figures = trial(truth, Crowd(truth, draw).answers(kind, absent))
    for method in WEIGHING:
        f1, random_users_last = figures[method]
        assert f1 > figures["majority"][0] + 0.05
        assert random_users_last


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("truth", [[["a"]], [["a"]] * 5, [["a", "b"], ["c"]], [["a"], [], ["b", "c"]]])
def test_what_everyone_says_is_agreed_however_little_there_is(method, truth):
    rows = [{"item": item, "user": user, "tags": tags} for item, tags in enumerate(truth) for user in "uv"]
    results = agree(read_answers(rows, ReadOptions()), METHODS[method]).results()
    assert [sorted(hit["tag"] for hit in result["tags"]) for result in results] == truth


def test_a_tiny_file_does_not_let_one_user_outvote_two_empty_answers():
    given = [["bread", "rye"], ["bread", "rye"], ["cake"], [], [], ["bread"]]
    rows = [{"item": row // 3, "user": row % 3, "tags": tags} for row, tags in enumerate(given)]
    results = agree(read_answers(rows, ReadOptions()), METHODS["dawid-skene"]).results()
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


def test_the_default_stays_sparse(wide):
    tracemalloc.start()
    try:
        agreement = agree(wide, METHODS["dawid-skene"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert agreement.agreed.all()
    assert peak < 50e6


@pytest.mark.parametrize(("free", "words"), [(10**9, "GB of memory"), (10**15, "take too long")])
def test_ml_jmf_says_first_that_it_would_not_finish(wide, monkeypatch, free, words):
    monkeypatch.setattr(ml_jmf, "free_memory", lambda: free)
    with pytest.raises(SettingsError, match=f"{words}.*--method dawid-skene"):
        agree(wide, METHODS["ml-jmf"])
