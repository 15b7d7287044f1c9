import pytest

import tagwright


@pytest.fixture
def evaluate(cooking_model, examples):
    return ["evaluate", cooking_model, examples / "new-posts.jsonl"]


def test_json_gives_what_python_gives(cli, evaluate, cooking_model, examples):
    metrics = cli(*evaluate, "--json").json()
    assert metrics == tagwright.load(cooking_model).evaluate(examples / "new-posts.jsonl")
    assert all(0.5 < metrics[key] <= 1 for key in ("P@1", "R@5", "nDCG@5", "PSP@5"))


def test_the_table_has_a_column_for_each_k(cli, evaluate):
    metrics = cli(*evaluate, "-k", 2, "-k", 10, "--json").json()
    rows = [line.split() for line in cli(*evaluate, "-k", 10, "-k", 2).out.splitlines()]
    assert rows[:2] == [["5", "posts"], ["@2", "@10"]]
    assert ["nDCG", f"{metrics['nDCG@2']:.2%}", f"{metrics['nDCG@10']:.2%}"] in rows


def test_propensity_changes_only_the_propensity_scored_metrics(cli, evaluate):
    usual, other = cli(*evaluate, "--json").json(), cli(*evaluate, "--propensity", "1,0.4", "--json").json()
    changed = {key for key in usual if usual[key] != other[key]}
    assert changed
    assert all(key.startswith("PS") for key in changed)


@pytest.mark.parametrize("propensity", ["0.55", "a,b", "0.5,0", "1,2,3"])
def test_a_wrong_propensity_gets_an_example(cli, evaluate, propensity):
    assert "0.55,1.5" in cli(*evaluate, "--propensity", propensity).refusal()


def test_a_file_without_tags_names_the_remedy(cli, cooking_model, jsonl):
    data = jsonl([{"text": "flat loaf", "shelves": ["bread"]}])
    refusal = cli("evaluate", cooking_model, data).refusal()
    assert "--column tags=NAME" in refusal
    assert "'shelves'" in refusal


def test_reveal_adds_the_cold_baseline(cli, evaluate, cooking_model, examples):
    metrics = tagwright.load(cooking_model).evaluate(examples / "new-posts.jsonl", reveal=1, seed=3)
    assert cli(*evaluate, "--reveal", 1, "--seed", 3, "--json").json() == metrics
    assert "cold R" in cli(*evaluate, "--reveal", 0.5).out


def test_a_report_is_written_beside_the_usual_output(cli, evaluate, tmp_path):
    metrics = cli(*evaluate, "--report", tmp_path / "r.html", "--json").json()
    assert f"{metrics['nDCG@5']:.2%}" in (tmp_path / "r.html").read_text("utf-8")


def test_a_report_needs_a_path_that_can_be_written(cli, own_model, examples, tmp_path):
    command = ["evaluate", own_model, examples / "new-posts.jsonl", "--report"]
    assert "would overwrite" in cli(*command, own_model).refusal()
    assert "no folder" in cli(*command, tmp_path / "absent" / "r.html").refusal()


def test_the_text_and_the_report_count_untagged_and_already_seen_posts(
    cli, own_model, examples, jsonl, tmp_path
):
    tagwright.load(own_model).learn({"id": "1"}, ["bread"])
    data, page = [examples / "cooking.jsonl", jsonl([{"text": "zebra"}])], tmp_path / "report.html"
    assert "0.0% of 1 untagged posts" in cli("evaluate", own_model, *data, "--report", page).out
    for words in ("trained on 79 of these", "1 posts that were given as feedback", "of 1 untagged posts"):
        assert words in page.read_text()
