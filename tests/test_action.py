"""The GitHub Action in action.yml, and its example workflow."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.servers.github import BOT_TOKEN, GitHub

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
EXAMPLE = (ROOT / "examples" / "label-issues.yml").read_text()


def test_no_expression_is_pasted_into_a_script_and_none_reads_the_event():
    assert not [step for step in STEPS if "${{" in step.get("run", "")]
    assert "github.event." not in (ROOT / "action.yml").read_text()
    assert "${{" not in EXAMPLE
    assert len(EXAMPLE.splitlines()) <= 10


def test_actionlint_passes_the_example_and_the_actions_own_steps(tmp_path):
    if not (
        actionlint := shutil.which("actionlint", path=ROOT / "build/gitea/bin") or shutil.which("actionlint")
    ):
        pytest.skip("actionlint is not installed; conda-forge has it")
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "example.yml").write_text(EXAMPLE)
    # It checks an action's metadata only where a workflow uses it by path, and steps only in a workflow.
    (workflows / "local.yml").write_text(EXAMPLE.replace("OWNER/tagwright@COMMIT", "./"))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": STEPS}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"label": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.fixture
def github():
    with GitHub() as github:
        yield github


@pytest.fixture
def run_step(github, tmp_path, cooking_model):
    """Run a step's script as a runner does. In place of an installation it finds this one, with a model."""
    if not (shutil.which("bash") and shutil.which("openssl") and shutil.which("git")):
        pytest.skip("the action's scripts need bash, openssl and git")
    program = tmp_path / "tagwright" / "venv" / "bin" / "tagwright"
    program.parent.mkdir(parents=True)
    python, model = map(shlex.quote, (sys.executable, str(cooking_model)))
    program.write_text(f'#!/bin/sh\nexec {python} -m tagwright "$@" --model {model}\n')
    program.chmod(0o755)

    def call(id, **given):
        [step] = (step for step in STEPS if step.get("id") == id)
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        inputs |= {"token": BOT_TOKEN} | given
        variables = {
            name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value)[1]]
            for name, value in step.get("env", {}).items()
        }
        runner = {
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": github.name,
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(tmp_path / "output"),
            "RUNNER_TEMP": str(tmp_path),
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        environment = os.environ | runner | variables
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return call


def test_the_script_labels_an_issue_whose_title_stays_text(github, run_step, tmp_path):
    github.create_label("coffee")
    github.open("Espresso $(touch marker) ##[error]", "Do I need a better grinder for my coffee?", ["stale"])
    done = run_step("apply", threshold="0.01")
    assert (done.returncode, github.issues[1].labels) == (0, ["stale", "coffee"]), done.stdout
    first, *middle, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    assert any("$(touch marker)" in line for line in middle)
    assert not (tmp_path / "marker").exists()
    saved = {path.suffix for path in (tmp_path / "tagwright" / "data").rglob("*")}
    assert {".sqlite", ".jsonl"} <= saved


@pytest.mark.parametrize("inputs", [{"write": "yes"}, {"limit": "1; touch marker"}])
def test_a_bad_input_fails_the_step(github, run_step, tmp_path, inputs):
    assert run_step("apply", **inputs).returncode == 2
    assert not github.requests
    assert not (tmp_path / "marker").exists()


def test_the_source_is_hashed_for_the_caches_key(run_step, tmp_path):
    assert run_step("source").returncode == 0
    assert re.fullmatch(r"hash=[0-9a-f]{40,}\n", (tmp_path / "output").read_text())
