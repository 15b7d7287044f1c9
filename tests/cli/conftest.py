import json
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tagwright.cli.app import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def json(self):
        (value,) = self.json_lines()
        return value

    def refusal(self):
        """Check that the command printed one line of error and exited with 2, and return that line."""
        assert (self.status, self.out) == (2, "")
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture
def cli(capsys, cooking_model):
    """Run a command line in this process. Training `cooking_model` first keeps compile notices out of it."""

    def call(*arguments):
        capsys.readouterr()
        return Outcome(run(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def process():
    """Run a command line in a new process."""

    def call(*arguments, **options):
        command = [sys.executable, "-m", "tagwright", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture
def own_model(cooking_model, tmp_path):
    """A model that the test may change, alone in its folder."""
    return shutil.copy(cooking_model, tmp_path / "own.model")


@pytest.fixture
def jsonl(tmp_path):
    def write(rows, name="posts.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def inline_worker(monkeypatch, tmp_path):
    """Make compare and tune run their workers' calls in this process, and return a list of the calls."""
    from tagwright.tools.worker import Failure, Worker

    calls = []

    def call(worker, function, *arguments, **limits):
        calls.append((function.__name__, *arguments))
        try:
            return function(worker._data, *arguments)
        except Exception as error:
            raise Failure.from_error(error) from None

    monkeypatch.setattr(Worker, "call", call)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return calls
