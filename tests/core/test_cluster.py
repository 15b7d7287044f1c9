import gzip
import json
import logging
import socket
from contextlib import contextmanager
from operator import itemgetter

import dask
import numpy as np
import pytest
from distributed import Client

import tagwright
from benchmarks.dask_cluster import LoopbackCluster
from benchmarks.job_records import record_jobs
from benchmarks.synthetic import World
from tagwright.cli.app import run
from tagwright.core import cluster
from tagwright.engine import predict
from tagwright.methods.sources.tree_clustering import ClusteringJob
from tagwright.methods.sources.tree_training import TrainingJob
from tests.media import encode_recording, tone

TREE = {"leaf_size": 2, "branching": 3, "trees": 2}
SHARD_ENTRIES = 4000


@pytest.fixture(scope="module")
def loopback():
    with LoopbackCluster(workers=2) as started:
        yield started


@pytest.fixture
def running(loopback):
    loopback.grow_to(2)
    return loopback


@pytest.fixture
def train(examples, tmp_path):
    def train(method="label-tree", posts=examples / "cooking.jsonl", **options):
        options.setdefault("settings", TREE if method == "label-tree" else {})
        tagwright.train(posts, method, **options).save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    return train


def kill_at(process, during, after):
    """Return a progress bar that kills a process after some steps of a stage."""
    done = []

    @contextmanager
    def progress(stage, total):
        def advance(steps):
            done.append(stage)
            if stage == during and done.count(during) == after:
                process.kill()
                process.wait()

        yield advance

    return progress


@pytest.mark.parametrize("method", ["label-tree", "one-vs-all", "auto"])
def test_workers_give_the_bits_that_threads_give(running, train, method, monkeypatch):
    on_threads = train(method, threads=2)
    for kind in (ClusteringJob, TrainingJob):
        monkeypatch.setattr(kind, "__call__", lambda job: pytest.fail("it ran here"))
    assert train(method, threads=2, cluster=running.address) == on_threads


@pytest.fixture
def messy_files(examples, tmp_path, monkeypatch):
    """Two files of several parts, with exact and near duplicates, untagged posts and users."""
    posts = list(map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()))
    copies = [
        post | {"text": f"{post['text']} Thanks!" * (n % 2) or post["text"]}
        for n, post in enumerate(posts[:9])
    ]
    untagged = [{"text": f"The train number {n} was late", "user": "me"} for n in range(6)]
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"]
    for path, rows in zip(paths, ([*untagged, *posts[:60], *copies], posts[60:]), strict=True):
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
    monkeypatch.setattr("tagwright.io.parts._PIECE_BYTES", 5000)
    monkeypatch.setattr("tagwright.core.remote_matrix._MAX_PARTS", 3)
    monkeypatch.setattr("tagwright.core.remote_matrix._MIN_ENTRIES_PER_GATHER", 9000)
    monkeypatch.setattr("tagwright.core.checkpoints._MAX_CLIENT_BYTES", 2000)
    return paths


def test_workers_read_and_weigh_their_own_parts_though_one_is_killed(
    running, train, messy_files, monkeypatch, caplog
):
    options = {"posts": messy_files, "untagged": "none", "vocabulary": ["bread", "kombucha"]}

    def list_notes():
        return [text for name, _, text in caplog.record_tuples if name.startswith("tagwright.engine")]

    on_threads, notes = train(**options), list_notes()
    caplog.clear()
    for name in (
        "io.files.File.lines",
        "features.text.TfidfConfig.extract_terms",
        "core.remote_matrix.RemoteMatrix.fetch",
    ):
        monkeypatch.setattr(f"tagwright.{name}", lambda *_: pytest.fail("it ran here"))
    progress = kill_at(victim := running.workers[0], "Training classifiers", 3)
    assert train(cluster=running.address, progress=progress, **options) == on_threads
    assert victim.poll() is not None
    assert list_notes() == notes
    assert "Duplicates: 9 of" in caplog.text


@pytest.fixture
def small_shards(running):
    def swap(constants):
        """Set constants of the kernels, and return what they were."""
        from importlib import import_module

        before = {}
        for (module, name), value in constants.items():
            own = vars(import_module(f"tagwright.kernels.{module}"))
            before[module, name], own[name] = own[name], value
        return before

    small = {
        ("shards", "_SHARD_ENTRIES"): SHARD_ENTRIES,
        ("shards", "_MIN_ENTRIES_PER_COLUMN"): 0,
        ("clustering", "_N_MINI_BATCHES"): 1,
    }
    with Client(running.address, set_as_default=False) as client:
        client.run(swap, small)
        usual = swap(small)
        yield
        swap(usual)
        client.run(swap, usual)


def test_no_job_holds_more_than_a_shard_though_every_post_has_one_tag(
    running, small_shards, train, tmp_path, monkeypatch
):
    posts = World(tags=90, words=300).write(tmp_path / "posts.jsonl", 150)
    posts.write_text(posts.read_text().replace('"tags": [', '"tags": ["all", '))
    options = {"posts": posts, "settings": {"leaf_size": 50, "passes": 2}}
    on_threads = train(threads=2, **options)
    monkeypatch.setattr("tagwright.io.parts._PIECE_BYTES", 20_000)
    monkeypatch.setattr("tagwright.core.remote_matrix.RemoteMatrix.fetch", lambda _: pytest.fail("fetched"))
    with record_jobs(running.address) as jobs:
        assert train(cluster=running.address, **options) == on_threads
    # The root's clustering, the root, and the leaf with that tag. Shards are even in rows, not in entries.
    assert sum(job.size > 2 * SHARD_ENTRIES for job in jobs) >= 3
    assert max(job.held for job in jobs) < 1.1 * SHARD_ENTRIES


def test_values_that_one_worker_has_are_spread_among_all(running):
    with cluster.connect_cluster(running.address) as connected:
        held = connected.submit(list, "abcdef")
        handles = connected.spread([connected.submit(itemgetter(at), held) for at in range(6)])
        assert connected.fetch(handles) == list("abcdef")
        assert len(set(map(tuple, handles[0].client.who_has(handles).values()))) == 2


def test_a_bad_row_on_a_worker_is_named_by_its_file_and_line(running, train, messy_files):
    messy_files[0].write_text(messy_files[0].read_text() + "{oops\n")
    with pytest.raises(tagwright.DataError, match=r"a\.jsonl, line 76: .* is not JSON"):
        train(posts=messy_files, cluster=running.address)


def test_files_that_the_workers_lack_are_read_here_and_jobs_get_only_their_rows(
    running, train, monkeypatch, caplog
):
    on_threads, sent = train(), []
    monkeypatch.setattr(cluster.Cluster, "worker_versions", lambda _: {})
    monkeypatch.setattr(cluster.Cluster, "run_on_each_worker", lambda *_: {"tcp://127.0.0.1:1": [None]})
    monkeypatch.setattr(
        TrainingJob, "compact", lambda job, pack=TrainingJob.compact: sent.append(pack(job)) or sent[-1]
    )
    assert train(cluster=running.address) == on_threads
    assert "read on this machine, since the worker at tcp://127.0.0.1:1 lacks" in caplog.text
    assert min(job.features.height for job in sent) < sent[0].features.height / 4
    for job in sent:
        tags = np.concatenate([task.tags for task in job.tasks])
        assert job.posts_by_tag.take(tags).column_counts().all()


def test_a_job_hands_back_its_notes_and_leaves_the_logger_as_it_was():
    logger = logging.getLogger("tagwright")
    before = logger.level, list(logger.handlers)
    assert cluster._run_logged(logger.info, "a choice") == (None, [(logging.INFO, "a choice")])
    assert (logger.level, logger.handlers) == before


def test_batches_come_back_in_order_with_feedback_though_a_worker_dies(
    running, cooking_model, posts_for_any_method, tmp_path, monkeypatch
):
    path = tmp_path / "model"
    path.write_bytes(cooking_model.read_bytes())
    monkeypatch.setattr(predict, "MAX_BATCH_POSTS", 7)
    posts = [*posts_for_any_method, {"text": "mouldy scoby", "known": ["bread"]}]
    tagwright.load(path).learn("mouldy scoby", ["kombucha"])
    progress = kill_at(running.workers[0], "Suggesting", 2)
    found = list(tagwright.load(path, cluster=running.address, progress=progress).iter_results(posts))
    assert found == list(tagwright.load(path).iter_results(posts))
    assert "kombucha" in [hit["tag"] for hit in found[-1]["tags"]]


def test_train_and_suggest_commands_use_the_cluster(running, examples, tmp_path, capsys):
    model, remote = str(tmp_path / "model"), f"--cluster={running.address}"
    assert run(["train", str(examples / "cooking.jsonl"), "-o", model, remote]) == 0
    asking = ["suggest", model, "--input", str(examples / "new-posts.jsonl"), "--new-tags", "-k30"]
    here, there = (run(each) or capsys.readouterr().out for each in (asking, [*asking, remote]))
    assert here == there
    assert {hit.get("new") for hit in json.loads(there.splitlines()[0])["tags"]} == {True, None}
    assert run(["suggest", model, "flat loaf", remote]) == 2
    assert "--cluster goes with --input" in capsys.readouterr().err


def test_sidecars_are_written_and_a_damaged_file_is_named(running, tmp_path, capsys):
    (folder := tmp_path / "sounds").mkdir()
    sounds = {"low": encode_recording(sound=tone(200)), "high": encode_recording(sound=tone(4000))}
    for name, sound in (sounds | {"cut": b"no sound"}).items():
        (folder / f"{name}.mka").write_bytes(sound)
    posts = [{"audio": str(folder / f"{name}.mka"), "tags": [name]} for name in sounds]
    tagwright.train(posts * 3, "sound-neighbours").save(model := str(tmp_path / "model"))
    options = ["--sidecars", "--threshold=0.5", f"--cluster={running.address}"]
    assert run(["suggest", model, "--input", str(folder), *options]) == 0
    assert sorted(path.name for path in folder.glob("*.xmp")) == ["high.mka.xmp", "low.mka.xmp"]
    assert "Going on without 1 file" in capsys.readouterr().err


def test_a_method_without_remote_jobs_says_so(running, train, caplog):
    assert train("mp", cluster=running.address) == train("mp")
    assert "mp trains on one machine" in caplog.text


def test_a_worker_with_another_version_is_named(running, train, monkeypatch):
    monkeypatch.setattr(cluster.Cluster, "worker_versions", lambda _: {"tcp://127.0.0.1:1": "0.0.1"})
    with pytest.raises(tagwright.SettingsError, match=r"127\.0\.0\.1:1 has tagwright 0\.0\.1; install"):
        train(cluster=running.address)


def test_a_scheduler_without_workers_or_one_that_dies_is_reported(train, monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 2)
    with LoopbackCluster(workers=0) as own:
        with pytest.raises(tagwright.SettingsError, match="has no worker; start one"):
            train(cluster=own.address)
        own.grow_to(1)
        with pytest.raises(tagwright.SettingsError, match="lost the scheduler"):
            train(cluster=own.address, progress=kill_at(own.scheduler, "Training classifiers", 2))


def test_an_address_where_nothing_listens_is_reported(train, monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 1)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(tagwright.SettingsError, match="cannot reach a Dask scheduler"):
            train(cluster=f"127.0.0.1:{held.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "8786", ":8786", "0.0.0.0:8786", "inproc://1/2/3", "127.0.0.1"])
def test_an_address_without_a_host_and_port_is_refused_unopened(train, address, monkeypatch):
    monkeypatch.setattr(cluster, "Client", lambda *_, **__: pytest.fail("it was opened"))
    with pytest.raises(tagwright.SettingsError, match="host and port"):
        train(cluster=address)


@pytest.mark.parametrize("address", ["head:8786", "10.0.0.1:8786", "[fd00::1]:8786"])
def test_another_machine_is_not_reached_unencrypted_unless_that_is_asked_for(address):
    # This only rewrites the address; nothing is looked up or opened.
    with pytest.raises(tagwright.SettingsError, match="unencrypted"):
        cluster.add_scheme(address)
    assert cluster.add_scheme(f"tcp://{address}") == f"tcp://{address}"
    with dask.config.set({"distributed.comm.tls.ca-file": "cluster.pem"}):
        assert cluster.add_scheme(address) == f"tls://{address}"


@pytest.mark.parametrize("address", ["localhost:8786", "127.0.0.1:8786", "[::1]:8786"])
def test_this_machine_needs_no_encryption(address):
    assert cluster.add_scheme(address) == f"tcp://{address}"
