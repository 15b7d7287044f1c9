"""The `feedback` command, and retraining on feedback with `train --from`."""

import json
import shutil

import pytest

import tagwright
from tagwright.engine import retrain

ROWS = [
    {"id": "a", "text": "Mouldy scoby", "user": "u1", "accepted": ["kombucha"], "rejected": ["bread"]},
    {"title": "Soggy chips", "user": 7, "time": "2024-01-31", "accepted": ["air-fryer"], "rejected": []},
    {"text": "Flat loaf", "accepted": [], "rejected": ["eggs"]},
]


def learn(model, *rows):
    tagger = tagwright.load(model)
    for row in rows:
        tagger.learn(row, row["accepted"], row.get("rejected", ()))


def best(model, text):
    return tagwright.load(model).suggest(text)[0].tag


def counts(cli, model):
    return {tag["tag"]: tag["posts"] for tag in cli("tags", model, "--json").json()}


@pytest.fixture
def model(own_model):
    learn(own_model, *ROWS)
    return own_model


@pytest.fixture
def data(examples):
    return examples / "cooking.jsonl"


def test_the_export_is_as_posted_and_can_be_trained_on(cli, model, tmp_path):
    out, trained = tmp_path / "out.jsonl", tmp_path / "new.model"
    assert "Wrote 3 rows" in cli("feedback", model, "-o", out).err
    assert list(map(json.loads, out.read_text().splitlines())) == cli("feedback", model).json_lines() == ROWS
    assert cli("train", out, "--method", "centroid", "-o", trained).status == 0
    assert best(trained, "scoby") == "kombucha"


def test_another_files_column_named_accepted_is_not_tags():
    with pytest.raises(tagwright.DataError, match="tags"):
        tagwright.train([{"text": "flat loaf", "accepted": "2024-01-31"}], "centroid")


def test_an_erased_users_rows_and_tags_are_gone(cli, model):
    assert "air-fryer" in cli("suggest", model, "soggy chips").out
    assert "Found no rows" in cli("feedback", model, "--erase-user", "U1").err
    assert "Erased 1 row" in cli("feedback", model, "--erase-user", "7").err
    assert cli("feedback", model).json_lines() == [ROWS[0], ROWS[2]]
    assert "air-fryer" not in cli("suggest", model, "soggy chips").out


def test_an_export_is_private_and_replaces_only_an_export(cli, model, jsonl, tmp_path):
    out, mine = tmp_path / "out.jsonl", jsonl([{"text": "mine", "tags": ["bread"]}])
    assert [cli("feedback", model, "-o", out).status for _ in range(2)] == [0, 0]
    assert out.stat().st_mode & 0o777 == 0o600
    assert "--overwrite" in cli("feedback", model, "-o", mine).refusal()
    model.with_name("own.model.feedback").unlink()
    assert "--overwrite" in cli("feedback", model, "-o", out).refusal()


def test_an_export_never_replaces_the_model_of_the_log_that_it_names(cli, model, tmp_path):
    (link := tmp_path / "link.jsonl").symlink_to(model)
    assert "overwrite the input" in cli("feedback", f"{model}.feedback", "-o", link, "--overwrite").refusal()


def test_a_log_without_its_model_can_be_exported_and_erased_from(cli, model):
    model.unlink()
    assert "Erased 1 row" in cli("feedback", model, "--erase-user", "7").err
    assert cli("feedback", f"{model}.feedback").json_lines() == [ROWS[0], ROWS[2]]


def test_a_mistake_is_one_line(cli, model, tmp_path):
    assert "no such file" in cli("feedback", tmp_path / "absent.model").refusal()
    assert ".jsonl" in cli("feedback", model, "-o", model).refusal()
    assert "a user's name" in cli("feedback", model, "--erase-user", "").refusal()
    assert cli("feedback", model).json_lines() == ROWS


@pytest.mark.parametrize("then", ["same path", "other path", "moved back"])
def test_retraining_counts_nothing_twice_and_loses_nothing(cli, model, data, monkeypatch, then):
    fitted, output = retrain.train_model, model if then == "same path" else model.with_name("new.model")

    def interrupted(*arguments):
        learn(model, {"text": "runny natto", "accepted": ["natto"]})
        return fitted(*arguments)

    monkeypatch.setattr(retrain, "train_model", interrupted)
    assert cli("train", "--from", model, data, "-o", output).status == 0
    if then == "moved back":
        output = output.replace(model)
    about = cli("info", output, "--json").json()
    assert (about["method"], about["posts"], about["feedback"]) == ("label-tree", 82, 1)
    assert (best(output, "mouldy scoby"), best(output, "runny natto")) == ("kombucha", "natto")
    assert (counts(cli, output)["kombucha"], counts(cli, output)["natto"]) == (1, 1)
    monkeypatch.undo()
    cli("train", "--from", output, data, "-o", output)
    assert tagwright.load(output).info()["posts"] == 83


def test_feedback_on_one_post_is_one_post(cli, own_model, jsonl):
    data = jsonl(
        [{"id": 1, "text": "flat loaf", "tags": ["bread", "eggs"]}, {"text": "sour", "tags": ["coffee"]}]
    )
    learn(
        own_model,
        {"id": "1", "text": "a flat loaf", "accepted": ["yeast"], "rejected": ["Eggs"]},
        {"text": "sour", "accepted": ["coffee"]},
        {"text": "scoby", "accepted": ["tea", "jars"]},
        {"text": "scoby", "known": ["tea"], "accepted": ["kombucha"], "rejected": ["jars"]},
    )
    cli("train", "--from", own_model, data, "-o", own_model, "--allow-worse")
    assert tagwright.load(own_model).info()["posts"] == 3
    assert counts(cli, own_model) == dict.fromkeys(["bread", "yeast", "coffee", "tea", "kombucha"], 1)


def test_edits_are_trained_in_and_travel_with_the_model_alone(cli, model, data, tmp_path):
    for edit in ("merge pizza kombucha bread", "rename bread loaves", "block eggs"):
        cli("tags", model, *edit.split())
    cli("train", "--from", model, data, "-o", model)
    alone = shutil.copy(model, tmp_path / "alone.model")
    assert counts(cli, alone) == counts(cli, model)
    assert best(alone, "mouldy scoby") == "loaves"
    assert not {"pizza", "bread", "eggs"} & set(dict(tagwright.load(alone).suggest("eggs", k=100)))
    cli("tags", alone, "unblock", "eggs")
    learn(alone, {"text": "runny natto", "accepted": ["natto"]})
    assert (best(alone, "boiled eggs"), best(alone, "runny natto")) == ("eggs", "natto")


def test_with_no_feedback_it_gives_the_same_model(cli, data, jsonl, tmp_path):
    first, second = tmp_path / "first.model", tmp_path / "second.model"
    listed = [
        {"tag": "bread", "id": "urn:b", "aliases": ["loaf"], "parents": ["baking"], "labels": {"de": "Brot"}},
        {"tag": "baking", "text": "Dry heat.", "notation": "1", "deprecated": True},
    ]
    options = [
        "--vocabulary",
        jsonl(listed),
        "--seed",
        3,
        "--set",
        "label-tree.cost=2",
        "--with",
        "one-vs-all",
    ]
    assert cli("train", data, *options, "-o", first).status == 0
    assert cli("train", "--from", first, data, "-o", second).status == 0
    assert first.read_bytes() == second.read_bytes()
    for options in (["--set", "include="], ["--method", "mp", "--allow-worse"]):
        assert cli("train", "--from", first, data, *options, "-o", second).status == 0
        assert "one-vs-all" not in json.dumps(tagwright.load(second).info())


def test_without_its_data_a_model_is_not_overwritten(cli, model, tmp_path):
    assert "name that data again" in cli("train", "--from", model, "-o", model).refusal()
    other = tmp_path / "other.model"
    assert "only feedback is learnt" in cli("train", "--from", model, "-o", other).err
    assert cli("train", "--from", other, "-o", other).status == 0
    assert counts(cli, other) == {"kombucha": 1, "air-fryer": 1}


@pytest.mark.parametrize(
    ("rows", "words"),
    [([{"text": "flat loaf", "headings": "bread"}], "--column tags=NAME"), ([], "no posts")],
)
def test_data_without_tags_does_not_replace_a_model(cli, model, cooking_model, jsonl, rows, words):
    assert words in cli("train", "--from", model, jsonl(rows), "-o", model).refusal()
    assert model.read_bytes() == cooking_model.read_bytes()


def test_feedback_may_give_the_data_all_its_tags(cli, jsonl, tmp_path):
    data, model = jsonl([{"id": "1", "text": "flat loaf"}]), tmp_path / "a.model"
    cli("train", data, "--vocabulary", jsonl([{"tag": "bread"}], "tags.jsonl"), "-o", model)
    assert cli("train", "--from", model, data, "-o", model).status == 0
    tagwright.load(model).learn({"id": "1"}, ["bread"])
    for _ in range(2):
        assert "on 1 post with" in cli("train", "--from", model, data, "-o", model).err


def test_far_fewer_posts_than_before_get_a_warning(cli, model, data, jsonl):
    assert "earlier data" not in cli("train", "--from", model, data, "-o", model).err
    few = jsonl([{"text": "flat loaf", "tags": ["bread"]}] * 3)
    warned = cli("train", "--from", model, few, "-o", model, "--allow-worse").err
    assert f"DATA has 3 tagged posts, but {model} learnt from 80" in warned


def test_a_vocabulary_that_replaces_the_models_tells_what_is_lost(cli, jsonl, tmp_path):
    data, model = jsonl([{"text": "flat loaf", "tags": ["bread"]}]), tmp_path / "a.model"
    listed = jsonl([{"tag": "bread", "id": "urn:b"}, {"tag": "tea", "id": "urn:t"}], "tags.jsonl")
    synonyms = jsonl([{"tag": "bread", "aliases": ["loaves"]}], "synonyms.jsonl")
    cli("train", data, "--method", "mp", "--vocabulary", listed, "-o", model)
    again = ["train", "--from", model, data, "--vocabulary", synonyms, "-o", model]
    assert "loses" not in cli(*again, "--vocabulary", listed).err
    assert "loses the rows of 1 of its 2 tags, such as 'tea'; the id of 1." in cli(*again).err


def test_a_clearly_worse_model_is_written_only_on_request(cli, own_model, cooking_model, examples, jsonl):
    posts = list(map(json.loads, (examples / "cooking.jsonl").read_text().splitlines()))
    shuffled = jsonl([post | {"tags": posts[at * at % 79]["tags"]} for at, post in enumerate(posts)])
    command = ["train", shuffled, "--from", own_model, "-o", own_model]
    assert "--allow-worse" in cli(*command).refusal()
    assert own_model.read_bytes() == cooking_model.read_bytes()
    assert cli(*command, "--allow-worse").status == 0
    assert own_model.read_bytes() != cooking_model.read_bytes()
