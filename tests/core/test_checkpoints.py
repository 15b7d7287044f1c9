"""Tests of resuming, through the training of a label tree."""

from contextlib import contextmanager

import pytest

import tagwright
from tagwright.core import checkpoints
from tagwright.methods.sources.tree_clustering import ClusteringJob
from tagwright.methods.sources.tree_training import TrainingJob

SMALL_LEAVES = {"leaf_size": 2, "branching": 3}


@pytest.fixture
def train(examples, tmp_path, cache):
    def train(**options):
        options = {"settings": SMALL_LEAVES, "threads": 1} | options
        tagwright.train(examples / "cooking.jsonl", "label-tree", **options).save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    return train


@pytest.fixture
def jobs_run(monkeypatch):
    kinds = []
    for kind in (ClusteringJob, TrainingJob):
        monkeypatch.setattr(
            kind, "__call__", lambda job, run=kind.__call__: kinds.append(type(job)) or run(job)
        )
    return kinds


@pytest.fixture
def interrupt(train, monkeypatch):
    @contextmanager
    def after_four_jobs(stage, total):
        done = []

        def advance(steps):
            done.append(steps)
            if stage == "Training classifiers" and len(done) == 4:
                raise KeyboardInterrupt

        yield advance

    def interrupt(min_seconds=0):
        monkeypatch.setattr(checkpoints, "MIN_RUN_SECONDS", min_seconds)
        with pytest.raises(KeyboardInterrupt):
            train(progress=after_four_jobs)

    return interrupt


def test_an_interrupted_run_does_only_what_is_left_and_gives_the_same_model(
    train, interrupt, jobs_run, caplog
):
    whole, all_jobs = train(), jobs_run.copy()
    interrupt()
    jobs_run.clear()
    assert train(threads=2) == whole
    assert jobs_run == [TrainingJob] * (all_jobs.count(TrainingJob) - 4)
    assert caplog.text.count("Going on from") == 1


def test_a_finished_run_deletes_its_checkpoint(train, interrupt, caplog):
    interrupt()
    train()
    caplog.clear()
    train()
    assert "Going on from" not in caplog.text


@pytest.mark.parametrize("change", [{"seed": 1}, {"settings": SMALL_LEAVES | {"passes": 2}}])
def test_a_run_with_other_settings_starts_afresh(train, interrupt, change):
    own = train(**change)
    interrupt()
    assert train(**change) == own


def test_a_short_run_writes_nothing(interrupt, cache):
    interrupt(min_seconds=1000)
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_is_named_once(train, cache, monkeypatch, caplog):
    whole = train()
    cache.parent.write_text("not a folder")
    monkeypatch.setattr(checkpoints, "MIN_RUN_SECONDS", 0)
    assert train() == whole
    assert caplog.text.count("Cannot write to the cache") == 1
