import pytest

from tagwright.cli.describe import format_accuracy
from tagwright.methods.registry import method_names
from tests.encoders import tiny_encoder


def test_info_gives_the_method_and_the_counts(cli, cooking_model):
    about = cli("info", cooking_model, "--json").json()
    assert (about["method"], about["posts"], about["seed"]) == ("label-tree", 80, 0)
    assert ["tags", str(about["tags"])] in map(str.split, cli("info", cooking_model).out.splitlines())


def test_info_leaves_out_empty_and_unused_settings(cli, cooking_model):
    text = cli("info", cooking_model).out
    assert "denoise=false" in text
    assert not any(words in text for words in ("= ", "=null", "speech_model", "encoder"))


def test_info_names_the_encoder_that_was_chosen(cli, examples, tmp_path, monkeypatch):
    monkeypatch.setattr("tagwright.features.encoders.view.choose_encoder", lambda *texts: str(tiny_encoder()))
    options = "--method", "dense-names", "--encoder", "auto", "--set", "encoder_tokens=16"
    cli("train", examples / "cooking.jsonl", *options, "-o", model := tmp_path / "a.model")
    assert f"{tiny_encoder()}, on the first 16 tokens" in cli("info", model).out
    about = cli("info", model, "--json").json()
    assert (about["encoder"], about["settings"]["encoder"]) == (str(tiny_encoder()), "auto")


def test_methods_describes_every_setting(cli):
    methods, text = cli("methods", "--json").json(), cli("methods").out
    assert [method["name"] for method in methods] == method_names()
    assert sum(method["default"] for method in methods) == 1
    for method in methods:
        assert method["summary"] in text
        assert all(setting["description"] for setting in method["settings"])
    assert len(text.splitlines()) == len(methods) + 2


@pytest.mark.parametrize("name", ["auto", "one-vs-all"])
def test_one_method_is_described_with_all_its_settings(cli, name):
    method, text = cli("methods", name, "--json").json(), cli("methods", name).out
    assert method["name"] == name
    assert all(f"{setting['name']}=" in text for setting in method["settings"])


@pytest.mark.parametrize(
    ("name", "words"),
    [("LabelTree", "did you mean 'label-tree'?"), ("qqq", "`tagwright methods`"), ("mp,auto", "name one")],
)
def test_an_unknown_method_gets_a_short_answer(cli, name, words):
    refusal = cli("methods", name).refusal()
    assert words in refusal
    assert len(refusal) < 120


@pytest.mark.parametrize(
    ("posts", "right", "words"),
    [
        (86, 0.606, "61% (give or take 10)"),
        (20, 1, "100% (give or take 11)"),
        (10**6, 0.5, "take 1)"),
    ],
)
def test_the_accuracy_has_a_margin_that_never_vanishes(posts, right, words):
    assert words in format_accuracy({"posts": posts, "P@1": right, "R@5": 0.5})


def test_the_margin_goes_by_the_effective_number_of_posts():
    line = format_accuracy({"posts": 10_000, "effective_posts": 96, "P@1": 0.5, "R@5": 0.5})
    assert line.startswith("P@1 50% (give or take 10), R@5 50%. Measured on 10,000 of")
