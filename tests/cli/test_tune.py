import multiprocessing
import shlex
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import tagwright
from tagwright.cli.tune import quote_for_shell
from tagwright.core.bootstrap import PerPostMetrics
from tagwright.engine import training_data
from tagwright.methods.settings import Among
from tagwright.methods.sources.neighbours import Neighbours
from tagwright.tools.tune import search


@pytest.fixture
def tune(cli, inline_worker, examples):
    def call(*arguments, data=examples / "cooking.jsonl"):
        method = [] if "--method" in arguments else ["--method", "neighbours"]
        return cli("tune", data, *method, "--threads", 1, *arguments)

    return call


@pytest.fixture
def fit_with(monkeypatch):
    """Register a function to be called with the settings before each training."""
    fit = Neighbours.fit
    return lambda first: monkeypatch.setattr(Neighbours, "fit", lambda *given: first(given[1]) or fit(*given))


def test_the_printed_command_trains_the_best_with_the_same_reading(tune, cli, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"it's": f"w{n % 7} w{n % 5} n{n}", "tags": f"t{n % 7};u{n % 5}"} for n in range(90)]
    data = jsonl(rows, "my $posts.jsonl")
    reading = ("--column", "text=it's", "--tag-separator", ";", "--skip-bad-rows")
    result = tune(*reading, "--trials", 6, "--seed", 2, "--metric", "f1@2", "--json", data=data).json()
    assert result["trials"][0]["settings"] == {}
    assert result["best"] == max(trial["value"] for trial in result["trials"]) > result["defaults"]
    assert (
        tune(*reading, "--trials", 6, "--seed", 2, "--metric", "F1@2", data=data).out
        == result["command"] + "\n"
    )
    assert cli(*shlex.split(result["command"])[1:]).status == 0
    about = tagwright.load("neighbours.model").info()
    assert (about["seed"], about["tags"]) == (2, 12)
    assert about["settings"] == Neighbours.Settings.parse(result["settings"]).model_dump()


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_back_any_argument():
    arguments = ["a b", "it's", "$(x) `y` *", "\t", "é\n1\\'", ""]
    line = " ".join(map(quote_for_shell, ["printf", "%s\\0", *arguments]))
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line]).decode().split("\0")[:-1] == arguments


def test_a_fixed_setting_stays_and_features_are_computed_once(tune, fit_with, monkeypatch):
    seen, fits, fit = [], [], training_data.fit_views
    fit_with(seen.append)
    monkeypatch.setattr(training_data, "fit_views", lambda *given: fits.append(1) or fit(*given))
    assert "--set neighbours=7" in tune("--set", "neighbours=7", "--trials", 3).out
    assert {settings.neighbours for settings in seen} == {7}
    assert len(set(seen)) == 3
    assert len(seen) == 3 * len(fits)


def test_failed_trials_do_not_end_it_even_those_of_the_defaults(tune, fit_with):
    fit_with(lambda settings: settings == Neighbours.Settings() and 1 / 0)
    outcome = tune("--trials", 3, "--json")
    assert [trial["status"] for trial in outcome.json()["trials"]] == ["failed", "ok", "ok"]
    assert outcome.json()["gain"] is None
    assert "The defaults did not finish" in outcome.err


def test_ctrl_c_gives_the_best_so_far(tune, fit_with):
    def interrupt(settings):
        if settings != Neighbours.Settings():
            raise KeyboardInterrupt

    fit_with(interrupt)
    status, out, err = tune()
    assert (status, out.split()[-2:]) == (130, ["--method", "neighbours"])
    assert "Only the defaults" in err


def test_the_luckiest_of_equal_settings_is_not_reported_as_a_gain(tune, jsonl, monkeypatch):
    random = np.random.default_rng(0)

    def by_luck(folds, *_):
        parts = np.ones((600, 1, 4, 2))
        parts[..., 0] = random.random((600, 1, 1))
        return PerPostMetrics(np.arange(600), (5,), parts), 0

    monkeypatch.setattr(search, "score_settings", by_luck)
    outcome = tune(
        "--trials", 30, "--json", data=jsonl([{"text": f"w{n}", "tags": ["a"]} for n in range(600)])
    )
    result = outcome.json()
    assert result["best"] > result["defaults"]
    assert result["gain"]["low"] < 0 < result["gain"]["high"]
    assert "could be chance" in outcome.err


def test_it_ends_when_everything_has_been_tried(tune, monkeypatch):
    monkeypatch.setattr(Neighbours.Settings, "ranges", lambda: {"neighbours": Among((2, 3))})
    trials = tune("--reveal", 1, "--json").json()["trials"]
    assert sorted(trial["settings"].get("neighbours", "") for trial in trials) == ["", "2", "3"]


def test_a_method_of_known_tags_is_tuned_once_some_are_revealed(tune):
    assert (
        len(tune("--method", "co-occurrence", "--reveal", 1, "--trials", 2, "--json").json()["trials"]) == 2
    )


def endless(*_):
    time.sleep(600)


def test_the_budget_stops_a_trial_under_way(cli, examples, monkeypatch):
    monkeypatch.setattr(search, "score_settings", endless)
    status, out, err = cli("tune", examples / "cooking.jsonl", "--method", "neighbours", "--budget", 1.5)
    assert (status, out) == (2, "")
    assert "no trial finished within 1.5 s" in err
    assert not multiprocessing.active_children()


def test_a_missing_extra_is_one_line(tune, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "pip install '.[tune]'" in tune().refusal()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--method", "mp"], "no settings to tune"),
        (["--method", "history"], "needs user"),
        (["--method", "tag-lda"], "give --reveal"),
        (["--method", "co-occurrence"], "give --reveal"),
        (["--budget", "nan"], "above 0"),
        (["--trials", 0], "from 1 up"),
        (["--set", "neighbors=3"], "did you mean"),
        ([f"--set={key}=200" for key in Neighbours.Settings.ranges()], "nothing to tune"),
    ],
)
def test_a_mistake_is_one_line_before_any_trial(tune, inline_worker, arguments, words):
    assert words in tune(*arguments).refusal()
    assert not inline_worker
