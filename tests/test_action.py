"""The GitHub Action in action.yml, and its example workflow."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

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
