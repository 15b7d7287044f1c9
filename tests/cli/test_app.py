import os
import subprocess
import sys
from pathlib import Path

import pytest

import tagwright
from tagwright.methods.registry import method_names
from tagwright.storage import tensor_file


def test_no_arguments_show_the_commands(cli):
    status, out, _ = cli()
    assert status == 0
    assert all(command in out for command in ("train", "suggest", "evaluate", "info", "methods"))


def test_version(cli):
    assert cli("--version") == (0, f"tagwright {tagwright.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["trian"], "Did you mean 'train'?"),
        (["train", "posts.jsonl"], "`tagwright train --help`"),
        (["suggest", "a.model", "text", "-k", "many"], "'-k'"),
        (["info", "absent.model"], "absent.model: no such file"),
    ],
)
def test_a_wrong_command_line_is_one_line(cli, arguments, words):
    assert words in cli(*arguments).refusal()


@pytest.mark.parametrize("command", ["suggest", "evaluate", "info"])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        pytest.param(lambda whole: whole[:-2000] + b"\x55" * 99 + whole[-1901:], "damaged", id="damaged"),
        pytest.param(lambda whole: whole[: len(whole) // 2], "cut short", id="cut"),
        pytest.param(lambda whole: b"", "not a tagwright model", id="empty"),
    ],
)
def test_a_spoilt_model_is_one_line(cli, own_model, examples, command, spoil, words):
    own_model.write_bytes(spoil(own_model.read_bytes()))
    rest = {"suggest": ["flat loaf"], "evaluate": [examples / "new-posts.jsonl"], "info": []}[command]
    refusal = cli(command, own_model, *rest).refusal()
    assert words in refusal
    assert str(own_model) in refusal


def test_a_newer_model_is_one_line(process, own_model, monkeypatch):
    tagger = tagwright.load(own_model)
    monkeypatch.setattr(tensor_file, "FORMAT_VERSION", tensor_file.FORMAT_VERSION + 1)
    tagger.save(own_model)
    assert "upgrade tagwright" in process("suggest", own_model, "flat loaf").refusal()


def test_compilation_says_that_it_is_happening_and_happens_once(process, cooking_model, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (process("suggest", cooking_model, "flat loaf", env=environment) for _ in range(2))
    (notice,) = first.err.splitlines()
    assert "Compiling" in notice
    assert second == (0, first.out, "")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = [sys.executable, "-m", "tagwright", "--version"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_results_that_meet_a_full_disk_are_one_line(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "tagwright", "--version"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert "No space left" in line


def test_info(cli, cooking_model):
    about = cli("info", cooking_model, "--json").json()
    assert (about["method"], about["posts"], about["seed"]) == ("label-tree", 80, 0)
    assert ["tags", str(about["tags"])] in map(str.split, cli("info", cooking_model).out.splitlines())


def test_methods_describes_every_setting(cli):
    methods, text = cli("methods", "--json").json(), cli("methods").out
    assert [method["name"] for method in methods] == method_names()
    assert sum(method["default"] for method in methods) == 1
    for method in methods:
        assert method["summary"] in text
        for setting in method["settings"]:
            assert setting["description"]
            assert f"{setting['name']}=" in text
