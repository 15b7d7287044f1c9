import logging

import pytest

import tagwright
from tagwright.methods.published.neural import trainer
from tagwright.methods.published.neural.trainer import Trainer
from tests.encoders import tiny_encoder
from tests.every_method import quick
from tests.methods.corpus import encode, fit, rank, synthetic_posts

TRAIN, QUERIES = synthetic_posts(600, topics=10), synthetic_posts(100, topics=10, seed=1)


def trained(name="text-cnn", **settings):
    return fit(name, TRAIN, threads=1, **quick(name) | settings)


def precision(model):
    return rank(model, QUERIES).found_in(encode(model, QUERIES).tags)[:, 0].mean()


def as_bytes(model):
    return {name: values.tobytes() for name, values in model.arrays().items()}


def interrupt(name, cache, monkeypatch, after=2):
    take = Trainer._take_pass

    def interrupted(self, number, *rest):
        if number == after:
            raise KeyboardInterrupt
        take(self, number, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "_take_pass", interrupted)
        with pytest.raises(KeyboardInterrupt):
            trained(name)
    (path,) = (cache / "checkpoints").iterdir()
    return path


@pytest.mark.parametrize("name", ["text-cnn", "user-memory", "tag-gcn", "galaxc"])
def test_an_interrupted_run_goes_on_to_the_same_model(name, cache, monkeypatch, caplog):
    whole, path = trained(name), interrupt(name, cache, monkeypatch)
    assert as_bytes(trained(name)) == as_bytes(whole)
    assert "after pass 2 of 3" in caplog.text
    assert not path.exists()


def test_a_checkpoint_of_other_settings_or_a_damaged_one_is_not_taken_up(cache, monkeypatch, caplog):
    path = interrupt("text-cnn", cache, monkeypatch, after=1)
    trained(rate=0.01)
    path.write_bytes(path.read_bytes()[:-10])
    trained()
    assert "checkpoint" not in caplog.text


def test_it_stops_early_and_keeps_the_best_pass(monkeypatch):
    marks, biases = [0.1, 0.5, 0.4, 0.3], []

    def exam(self):
        biases.append(self._network.tags.bias.tolist())
        return marks[len(biases) - 1]

    monkeypatch.setattr(Trainer, "_exam", exam)
    kept = trained(passes=10, patience=2).method.network.tags.bias.tolist()
    assert [each == kept for each in biases] == [False, True, False, False]


def test_it_says_how_long_it_will_take(monkeypatch, caplog):
    monkeypatch.setattr("tagwright.core.runtime.MIN_ETA_SECONDS", 0)
    with caplog.at_level(logging.WARNING):
        trained(batch=16, passes=2)
    assert caplog.text.count("Training text-cnn will take about") == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"negatives": 3, "batch": 8},
        {"head": "sigmoid"},
        {"loss": "bp-mll"},
        {"loss": "pairwise-hinge", "reader": "mean"},
        {"reader": "han", "tag_module": "label-attention", "user_module": "memory"},
        {"reader": "none", "user_module": "id"},
    ],
    ids=str,
)
def test_parts_mix(settings):
    assert precision(trained(**settings)) > 0.25


@pytest.mark.parametrize("settings", [{"fusion": "gate"}, {"fusion": "concat"}, {"reader": "none"}], ids=str)
def test_an_encoders_vector_joins_or_replaces_the_reader(settings):
    assert precision(trained(encoder=tiny_encoder(), words=2, **settings)) > precision(trained(words=2)) + 0.1


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("text-cnn", {"device": "abacus"}, "cannot use the device 'abacus'"),
        ("seq2seq", {"settings": {"loss": "bpr"}}, "has a loss of its own"),
        ("seq2seq", {"settings": {"head": "sigmoid"}}, "has a head of its own"),
        ("text-cnn", {"settings": {"fusion": "gate"}}, "name one with --encoder"),
        ("text-cnn", {"settings": {"tag_module": "hyperbolic"}}, "needs a hierarchy of tags"),
        ("text-cnn", {"settings": {"reader": "none"}}, "needs an encoder"),
        ("user-id", {}, "needs user"),
    ],
)
def test_what_cannot_work_is_refused(examples, name, options, words):
    with pytest.raises(tagwright.TagwrightError, match=words):
        tagwright.train(examples / "cooking.jsonl", name, **options)
