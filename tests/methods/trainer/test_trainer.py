import logging

import numpy as np
import pytest
import torch

from tagwright.core import runtime
from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.methods.trainer import trainer
from tagwright.methods.trainer.settings import TrainerSettings
from tagwright.methods.trainer.trainer import Task, Trainer, ValidationSplit
from tests.methods.corpus import encode, fit
from tests.methods.published.neural.networks import TRAIN, fit_synthetic

pytestmark = pytest.mark.usefixtures("cache")


class RecordingTask(Task):
    """Has one weight, whose gradient is constant, so that each of Adam's steps equals the learning rate."""

    example_budget = 0

    def __init__(self, gradient=1.0):
        self.network, self.gradient = torch.nn.Linear(1, 1, bias=False), gradient
        torch.nn.init.zeros_(self.network.weight)
        self.batches, self.weights = [], []

    def loss(self, rows, targets, random):
        self.batches.append(rows)
        self.weights.append(self.network.weight.item())
        return self.gradient * self.network.weight.sum()

    def scores(self, rows):
        return torch.ones(len(rows), 5)


def run_task(task, posts=TRAIN, **settings):
    dataset = encode(fit("mp", posts), posts)
    split = ValidationSplit.from_dataset(dataset, Runtime(1))
    Trainer(task, dataset, split, TrainerSettings(**settings), Runtime(1)).train("the task")
    return split


def as_bytes(model):
    return {name: values.tobytes() for name, values in model.arrays().items()}


def interrupt(name, monkeypatch, at_epoch):
    train_epoch = Trainer._train_epoch

    def train_or_interrupt(self, epoch, *rest):
        if epoch == at_epoch:
            raise KeyboardInterrupt
        train_epoch(self, epoch, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "_train_epoch", train_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit_synthetic(name)


def test_an_epoch_shows_each_training_post_once_and_no_validation_post():
    task = RecordingTask()
    split = run_task(task, passes=1, batch=50)
    assert len(split.validation) == 18
    assert sorted(np.concatenate(task.batches)) == sorted({*range(len(TRAIN))} - {*split.validation})


def test_the_learning_rate_warms_up_and_then_falls_linearly():
    task = RecordingTask()
    run_task(task, TRAIN.take(range(200)), passes=5, batch=10, rate=0.01)
    rates = -np.diff(task.weights) / 0.01
    assert rates[:5] == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=1e-4)
    assert rates[5:] == pytest.approx(1 - (np.arange(5, 99) + 0.5) / 100, abs=1e-4)


def test_training_stops_early_and_keeps_the_best_epoch(monkeypatch):
    task, scores, weights = RecordingTask(), [0.1, 0.5, 0.4, 0.3], []

    def validate(self):
        weights.append(task.network.weight.item())
        return scores[len(weights) - 1]

    monkeypatch.setattr(Trainer, "_validate", validate)
    run_task(task, passes=10, patience=2)
    assert [weight == task.network.weight.item() for weight in weights] == [False, True, False, False]


def test_divergence_is_an_error_that_names_the_rate():
    with pytest.raises(SettingsError, match=r"diverged; lower the setting rate from 0\.5"):
        run_task(RecordingTask(gradient=np.nan), rate=0.5)


def test_a_long_run_says_once_how_long_it_will_take(monkeypatch, caplog):
    monkeypatch.setattr(runtime, "MIN_ETA_SECONDS", 0)
    with caplog.at_level(logging.WARNING):
        run_task(RecordingTask(), batch=16, passes=2)
    assert caplog.text.count("Training the task will take about") == 1


@pytest.mark.parametrize("name", ["text-cnn", "user-memory", "tag-gcn", "galaxc"])
def test_an_interrupted_run_resumes_and_gives_the_same_model(name, monkeypatch, caplog):
    uninterrupted = fit_synthetic(name)
    interrupt(name, monkeypatch, at_epoch=2)
    assert as_bytes(fit_synthetic(name)) == as_bytes(uninterrupted)
    assert "after pass 2 of 3" in caplog.text


def test_a_checkpoint_serves_only_the_same_run_and_only_once(monkeypatch, caplog):
    interrupt("text-cnn", monkeypatch, at_epoch=1)
    fit_synthetic(rate=0.01)
    fit_synthetic(seed=1)
    assert "checkpoint" not in caplog.text
    fit_synthetic()
    fit_synthetic()
    assert caplog.text.count("checkpoint") == 1


def test_a_network_without_patience_runs_every_epoch_on_every_post(monkeypatch):
    batches = []
    monkeypatch.setattr(Trainer, "_train_step", lambda self, rows, random: batches.append(rows))
    monkeypatch.setattr(trainer.LambdaLR, "step", lambda self: None)
    fit_synthetic(patience=0, passes=3)
    assert np.bincount(np.concatenate(batches)).tolist() == [3] * len(TRAIN)
