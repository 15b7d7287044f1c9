"""Resuming, as a label tree does it."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import tagwright
from tagwright.core.jobs import ledger
from tagwright.methods.sources.label_tree.tree_shape import Clustering, Homes
from tagwright.methods.sources.label_tree.tree_training import Fitting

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
    for kind in (Clustering, Fitting):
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

    def interrupt(patience=0):
        monkeypatch.setattr(ledger, "PATIENCE", patience)
        with pytest.raises(KeyboardInterrupt):
            train(progress=after_four_jobs)

    return interrupt


def test_an_interrupted_run_does_only_what_is_left_and_gives_the_same_model(
    train, interrupt, jobs_run, cache
):
    whole, fittings = train(), jobs_run.count(Fitting)
    interrupt()
    jobs_run.clear()
    assert train(threads=2) == whole
    assert jobs_run == [Fitting] * (fittings - 4)
    assert not list(cache.glob("checkpoints/*"))


def test_a_damaged_result_is_made_again(train, interrupt, cache):
    whole = train()
    interrupt()
    cut, flipped, emptied, *_ = cache.glob("checkpoints/*/classifiers*")
    cut.write_bytes(cut.read_bytes()[:-40])
    flipped.write_bytes(bytes(byte ^ (at == 260) for at, byte in enumerate(flipped.read_bytes())))
    emptied.write_bytes(b"")
    assert train() == whole


@pytest.mark.parametrize(
    ("sound", "damaged"), [(b"(9000,)", b"(1000,)"), (b"(9000,)", b"(9000,("), (b"-\x03-\0", b"-\x03m\0")]
)
def test_a_long_result_with_a_damaged_header_is_not_taken_up(cache, monkeypatch, sound, damaged):
    monkeypatch.setattr(ledger, "PATIENCE", 0)
    run = ledger.Run(())
    ledger.Ledger(run, "stage", Homes).enter(0, Homes(np.arange(9000, dtype=np.int32)))
    assert list(ledger.Ledger(run, "stage", Homes).results) == [0]
    (path,) = run.folder.iterdir()
    path.write_bytes(path.read_bytes().replace(sound, damaged))
    assert not ledger.Ledger(run, "stage", Homes).results


def test_a_cache_that_is_closed_to_the_user_does_not_stop_training(train, cache, monkeypatch):
    def closed(call):  # Permissions would not bind root.
        def guarded(path=".", *more, **options):
            if isinstance(path, str | Path) and Path(path).is_relative_to(cache):
                raise PermissionError(13, "Permission denied")
            return call(path, *more, **options)

        return guarded

    whole = train()
    for name in ("stat", "listdir", "scandir"):
        monkeypatch.setattr(os, name, closed(getattr(os, name)))
    assert train() == whole


@pytest.mark.parametrize("change", [{"seed": 1}, {"settings": SMALL_LEAVES | {"passes": 2}}])
def test_another_run_takes_nothing_up(train, interrupt, change):
    own = train(**change)
    interrupt()
    assert train(**change) == own


def test_a_short_run_writes_nothing(interrupt, cache):
    interrupt(patience=1000)
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_is_named_once(train, cache, monkeypatch, caplog):
    whole = train()
    cache.parent.write_text("not a folder")
    monkeypatch.setattr(ledger, "PATIENCE", 0)
    assert train() == whole
    assert caplog.text.count("Finished jobs are not kept") == 1
