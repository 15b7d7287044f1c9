import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import tagwright
from tagwright.cli.app import build_command
from tagwright.storage import tensor_file


def test_no_arguments_show_the_commands(cli):
    status, out, _ = cli()
    assert status == 0
    assert all(command in out for command in ("train", "suggest", "evaluate", "info", "methods"))


def test_version_is_printed(cli):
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
    ("damage", "words"),
    [
        pytest.param(lambda whole: whole[:-2000] + b"\x55" * 99 + whole[-1901:], "damaged", id="damaged"),
        pytest.param(lambda whole: whole[: len(whole) // 2], "cut short", id="cut"),
        pytest.param(lambda whole: b"", "not a tagwright model", id="empty"),
    ],
)
def test_a_damaged_model_is_one_line(cli, own_model, examples, command, damage, words):
    own_model.write_bytes(damage(own_model.read_bytes()))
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


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("suggest a.model --input a --input=b", "--input takes one value, but is given 2 times"),
        ("inspect a --test b --test c", "--test takes one value"),
        ("train a -o b --output c", "--output/-o takes one value"),
        ("inspect a --column text=b --column text=c", "--column gives text two values"),
        ("evaluate a.model a -k 1,x", "-k takes whole numbers"),
        ("serve a.model --port 65536", "from 0 to 65535"),
        ("serve a.model --workers 0", "from 1 up"),
    ],
)
def test_a_value_that_cannot_be_used_is_refused(cli, line, words):
    assert words in cli(*line.split()).refusal()


@pytest.mark.parametrize(
    ("option", "value"),
    [("--set", "mp.denoise=true,mp.encoder=a"), ("--column", "text=a,tags=b"), ("--test", "a.csv,b.csv")],
)
def test_where_commas_make_no_list_the_error_says_to_repeat(cli, examples, option, value):
    refusal = cli("compare", examples / "cooking.jsonl", "--method", "mp", option, value).refusal()
    assert f"values of {option}; repeat it" in refusal


def test_help_shows_no_python_and_cuts_nothing_off(cli):
    assert not re.search(r"\w\.\.\.$", cli("--help").out, re.MULTILINE)
    for name, command in build_command().commands.items():
        assert not re.search("[<>{}]", command.get_help(typer.Context(command, info_name=name)))


@pytest.mark.parametrize("name", build_command().commands)
def test_help_describes_every_parameter_and_gives_examples_that_parse(name):
    commands = build_command().commands
    assert all(parameter.help for parameter in commands[name].params)
    examples = [shlex.split(line) for line in re.findall(r"^ +tagwright (.*)", commands[name].help, re.M)]
    assert examples[0][0] == name
    for command, *arguments in examples:
        commands[command].make_context(command, arguments)
