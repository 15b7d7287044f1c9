"""Real server processes: how they start, swap models, die and stop."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.service import Load, survive_kills
from benchmarks.serving import Server, wait_until

LOAF = {"text": "flat sourdough loaf", "k": 1}
TIMEOUT = 30
REPORT_MAPPED_FILES = """
import os, sys, psutil

def report(event, arguments):
    if event in ("os.rename", "os.remove") and "cooking." in str(arguments[0]):
        name = os.sep + os.path.basename(arguments[0])
        processes = [psutil.Process(), *psutil.Process().children()]
        paths = [region.path for process in processes for region in process.memory_maps()]
        print("MAPPED" if any(path.endswith(name) for path in paths) else "Deleting", name, flush=True)

sys.addaudithook(report)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are found in /proc")


def best_tag(server):
    status, result = server.ask("/suggest", LOAF)
    assert status == 200
    return result["tags"][0]["tag"]


def is_current(server):
    return server.ask("/health")[1]["models"][0]["current"]


def read_metric(server, name, **labels):
    with urlopen(f"{server.url}metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    samples = [sample for family in families for sample in family.samples]
    (value,) = (each.value for each in samples if (each.name, each.labels) == (name, labels))
    return value


def test_no_request_fails_whatever_happens_to_the_file(model, cooking_model, other_model):
    def refused(times):
        wait_until(lambda: "".join(server.log).count("Still serving") == times, TIMEOUT)
        assert (best_tag(server), is_current(server)) == ("Brot", False)

    with Server(model) as server, Load(server, [LOAF], clients=2) as load:
        first = best_tag(server)
        shutil.copy(other_model, model.with_name("new")).replace(model)
        wait_until(lambda: is_current(server), TIMEOUT)
        assert best_tag(server) == "Brot"
        with model.open("r+b") as file:
            file.seek(-1000, os.SEEK_END)
            file.write(b"\xff" * 500)
        refused(1)
        model.write_bytes(b"")
        refused(2)
        model.unlink()
        refused(3)
        assert read_metric(server, "tagwright_model_current", model="cooking") == 0
        shutil.copyfile(cooking_model, model)
        wait_until(lambda: best_tag(server) == first, TIMEOUT)
        shutil.copyfile(other_model, model)  # In place, as `cp` does.
        wait_until(lambda: best_tag(server) == "Brot", TIMEOUT)
    assert load.seconds
    assert not load.failures
    assert f"{model} is damaged" in "".join(server.log)


def test_workers_share_feedback_swaps_and_metrics(model, other_model, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with Server(model, "--workers", 2, TMPDIR=temporary) as server:
        for _ in range(3):
            server.ask("/feedback", {"text": "mouldy scoby", "accepted": ["kombucha"]})
        workers = server.workers(2)
        for worker in workers:
            with server.only(worker):
                hits = server.ask("/suggest", {"text": "mouldy scoby"})[1]["tags"]
                assert "kombucha" in [hit["tag"] for hit in hits]
        # A request is counted after its reply has gone out.
        wait_until(
            lambda: read_metric(server, "tagwright_requests_total", route="/suggest", status="2xx") == 2,
            TIMEOUT,
        )
        assert read_metric(server, "tagwright_feedback_tags_total", model="cooking", verdict="accepted") == 3
        shutil.copyfile(other_model, model)
        for worker in workers:
            with server.only(worker):
                wait_until(lambda: best_tag(server) == "Brot", TIMEOUT)
    assert server.process.returncode == 0
    assert not list(temporary.iterdir())


def test_a_dead_worker_returns_with_the_last_good_model_and_none_outlives_the_server(model):
    with Server(model, "--workers", 2, TMPDIR=model.parent) as server:
        dead, _ = server.workers(2)
        first = best_tag(server)
        model.write_bytes(b"not a model")
        os.kill(dead, signal.SIGSTOP)
        time.sleep(1)  # So that it dies with a ping unanswered.
        os.kill(dead, signal.SIGKILL)
        wait_until(lambda: not Path(f"/proc/{dead}").exists(), TIMEOUT)
        for worker in server.workers(2):
            with server.only(worker):
                assert best_tag(server) == first
        server.process.kill()
        wait_until(server.has_ended, TIMEOUT)


@pytest.mark.parametrize("workers", [1, 2])
def test_no_mapped_file_is_renamed_or_deleted_and_no_copy_is_left(model, other_model, tmp_path, workers):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    (tmp_path / "sitecustomize.py").write_text(REPORT_MAPPED_FILES)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])

    def copies():
        return {file.name for file in temporary.glob("*/cooking.*")}

    with Server(model, "--workers", workers, TMPDIR=temporary, PYTHONPATH=path) as server:
        with Load(server, [LOAF | {"explain": True}], clients=1) as load:
            wait_until(lambda: load.seconds, TIMEOUT)
            model.write_bytes(model.read_bytes()[:-1])
            wait_until(lambda: "Still serving" in "".join(server.log), TIMEOUT)
            shutil.copyfile(other_model, model)
            wait_until(lambda: len(copies()) == 2 and "cooking.model" not in copies(), TIMEOUT)
        assert (best_tag(server), load.failures) == ("Brot", 0)
    assert "Deleting" in "".join(server.log)
    assert "MAPPED" not in "".join(server.log)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("workers", [1, 2])
def test_an_inherited_folder_of_metrics_is_neither_read_nor_written(model, tmp_path, workers):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    variables = {"PROMETHEUS_MULTIPROC_DIR": theirs, "prometheus_multiproc_dir": theirs}
    counting = "from prometheus_client import Counter; Counter('orders', '').inc()"
    subprocess.run([sys.executable, "-c", counting], env=os.environ | variables, check=True)
    before = list(theirs.iterdir())
    with Server(model, "--workers", workers, **variables) as server:
        server.ask("/feedback", {"text": "flat loaf", "accepted": ["bread"]})
        assert read_metric(server, "tagwright_feedback_rows_total", model="cooking") == 1
        with urlopen(f"{server.url}metrics") as reply:
            assert b"orders" not in reply.read()
    assert list(theirs.iterdir()) == before


def test_acknowledged_feedback_outlives_a_kill(model):
    acknowledged, lost, repeated = survive_kills(model, kills=2)
    assert acknowledged
    assert (lost, repeated) == (0, 0)


def test_the_next_server_deletes_only_the_folder_of_a_killed_one(model, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with Server(model, TMPDIR=temporary) as living:
        (kept,) = temporary.iterdir()
        Server(model, TMPDIR=temporary).kill()
        assert len(list(temporary.iterdir())) == 2
        with Server(model, TMPDIR=temporary) as later:
            assert best_tag(later) == best_tag(living)
        assert list(temporary.glob("*/*.model")) == [kept / model.name]


def test_with_no_room_feedback_is_refused_and_suggestions_go_on(model):
    import resource

    row = LOAF | {"accepted": ["bread"]}
    with Server(model) as server:
        assert server.ask("/feedback", row)[0] == 200
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
        status, problem = server.ask("/feedback", row, key="again")
        assert (status, "disk is full" in problem["detail"]) == (503, True)
        assert best_tag(server)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        assert server.ask("/feedback", row, key="again") == (200, {"recorded": True})
    assert "cannot write the feedback log" in "".join(server.log)


def test_what_users_write_reaches_neither_the_log_nor_the_metrics(model, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with Server(model, TMPDIR=temporary) as server:
        for path in ("/complete?q=xyzzy", "/xyzzy", "/v1/projects/xyzzy", "/complete?q=a&model=xyzzy"):
            server.ask(path)
        for body in ({"only": ["bread", "xyzzy"]}, {"time": "xyzzy"}, {"k": "xyzzy"}, {"language": "xyzzy"}):
            server.ask("/suggest", body | {"text": "xyzzy"})
        with urlopen(f"{server.url}metrics") as reply:
            assert b"xyzzy" not in reply.read()
        assert read_metric(server, "tagwright_requests_total", route="other", status="4xx") == 1
    kept = f"The token for sending feedback is kept in {model}.token\n"
    assert server.log == [kept, f"Serving cooking at {server.link}\n"]
    assert (server.process.returncode, list(temporary.iterdir())) == (0, [])


def test_a_large_body_is_refused_before_it_is_sent(server):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT)) as connection:
        connection.request("POST", "/suggest", headers={"Content-Length": str(10**10)})
        assert json.load(connection.getresponse())["status"] == 413


def test_mistakes_at_the_start_are_one_line(model, examples):
    def refusal(*arguments, port=0):
        command = [sys.executable, "-m", "tagwright", "serve", f"--port={port}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
        (line,) = done.stderr.splitlines()
        assert done.returncode == 2
        return line

    assert f"{examples / 'cooking.jsonl'} is not a tagwright model" in refusal(examples / "cooking.jsonl")
    assert "rename one" in refusal(model, model)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "address already in use" in refusal(model, port=taken.getsockname()[1])
