import csv
import json

import polars as pl
import pytest

from tagwright.io.read import read_posts

ROWS = [
    ("007", "u1", ["bread", "ice cream"]),
    ("007", "u2", ["Bread", "ice cream"]),
    ("007", "u3", ["bread"]),
    ("8", "u1", []),
    ("8", "u2", []),
    ("8", "u3", ["rye"]),
]
AGREED = {"007": ["bread", "ice cream"], "8": []}


def dicts(rows):
    return [dict(zip(("item", "user", "tags"), row, strict=True)) for row in rows]


@pytest.fixture
def merge(cli, tmp_path):
    """Run the command, and return the agreed tags by item, the users' rows by name, and the messages."""

    def call(*arguments):
        outcome = cli("consensus", *arguments, "-o", tmp_path / "out.jsonl", "--json")
        users = {row["user"]: row for row in outcome.json()}
        results = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
        return {each["id"]: [hit["tag"] for hit in each["tags"]] for each in results}, users, outcome.err

    return call


@pytest.mark.parametrize("suffix", [".ndjson", ".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("layout", ["lists", "triples", "triples with text"])
def test_an_empty_answer_counts_in_every_layout(merge, tmp_path, layout, suffix):
    if layout == "lists":
        rows = [row | {"tags": ";".join(row["tags"])} for row in dicts(ROWS)]
    else:
        rows = [{"item": item, "user": user, "tag": tag} for item, user, tags in ROWS for tag in tags or [""]]
    arguments = ["--method", "majority"]
    if layout == "triples with text":  # To the readers these are posts, whose cells may hold several tags.
        rows = [row | {"text": "A loaf"} for row in rows]
        arguments += ["--tag-separator", ";"]
    path = tmp_path / f"answers{suffix}"
    getattr(pl.DataFrame(rows), f"write_{suffix[1:].replace('xlsx', 'excel')}")(path)
    agreed, users, _ = merge(path, *arguments)
    assert agreed == AGREED
    assert users["u3"] == {"user": "u3", "answers": 2, "reliability": 0.5, "precision": 0.5, "recall": 0.5}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_the_output_is_trained_on_as_the_agreed_tags(cli, jsonl, examples, tmp_path, suffix):
    posts = [json.loads(line) for line in (examples / "cooking.jsonl").read_text().splitlines()]
    posts[0] |= {"title": "=1+1", "text": "&lt;p&gt;quoted&lt;/p&gt;", "tags": ["-a, b", "c;d"], "lang": "en"}
    posts[1] |= {"category": "baking", "time": "2024-01-31"}
    rows = []
    for item, post in enumerate(posts):
        # Only the second answer says what the item is.
        rows += [{"item": item, "user": "lazy", "tags": ["spam"]}, post | {"item": item, "user": "u1"}]
        rows.append({"item": item, "user": "u2", "tags": post["tags"]})
    output, model = tmp_path / f"agreed{suffix}", tmp_path / "agreed.model"
    assert cli("consensus", jsonl(rows), "-o", output).status == 0
    read, expected = read_posts(output), read_posts(posts)
    assert list(map(set, read.tag_lists())) == list(map(set, expected.tag_lists()))
    assert read.strings("id") == list(map(str, range(len(posts))))
    for field in ("title", "text", "lang", "category"):
        assert read.strings(field) == expected.strings(field)
    assert read.times()[1] == expected.times()[1]
    assert cli("train", output, "-o", model, "--method", "mp").status == 0
    learnt = {row["tag"] for row in cli("tags", model, "--json").json()}
    assert learnt == {tag for post in posts for tag in post["tags"]}


def test_the_latest_of_a_users_answers_counts(merge, jsonl):
    rows = dicts([("1", "u", ["a", "b"]), ("1", "u", ["c"]), ("2", "u", ["d"]), ("2", "u", [])])
    agreed, users, notes = merge(jsonl(rows))
    assert (agreed, users["u"]["answers"]) == ({"1": ["c"], "2": []}, 2)
    assert "Left out 2 of 4 answers" in notes
    dated = [row | {"time": f"2024-01-{9 - day:02}"} for day, row in enumerate(rows)]
    assert merge(jsonl(dated))[0] == {"1": ["a", "b"], "2": ["d"]}


@pytest.mark.parametrize("method", ["dawid-skene", "ml-jmf", "majority"])
def test_a_single_users_tags_are_kept_and_the_user_is_not_rated(merge, jsonl, method):
    agreed, users, _ = merge(jsonl(dicts(ROWS[::3])), "--method", method)
    assert (agreed, users["u1"]["reliability"]) == (AGREED, None)


@pytest.mark.parametrize(
    ("row", "words"), [(("9", " ", ["a"]), "the item '9' has no user"), ((None, "u", []), "'u' has no item")]
)
def test_a_row_without_user_or_item_is_refused_or_skipped(cli, merge, jsonl, tmp_path, row, words):
    paths = jsonl(dicts(ROWS[:3])), jsonl(dicts([*ROWS[3:], row]), "more.jsonl")
    refusal = cli("consensus", *paths, "-o", tmp_path / "out.jsonl").refusal()
    assert "more.jsonl, answer 4" in refusal
    assert words in refusal
    agreed, _, notes = merge(*paths, "--skip-bad-rows")
    assert agreed == AGREED
    assert "Left out 1 of 7" in notes


def test_columns_may_have_other_names(cli, merge, jsonl, tmp_path):
    path = jsonl([{"id": item, "worker": user, "tags": tags} for item, user, tags in ROWS])
    assert "--column user=NAME" in cli("consensus", path, "-o", tmp_path / "out.jsonl").refusal()
    assert merge(path, "--column", "user=worker")[0] == AGREED


def test_a_tie_is_lost_unless_the_threshold_says_otherwise(merge, jsonl):
    path = jsonl(dicts(ROWS[1:3]))
    assert merge(path, "--method", "majority")[0] == {"007": ["bread"]}
    assert merge(path, "--method", "majority", "--threshold", 0.5)[0] == {"007": ["bread", "ice cream"]}


def test_the_table_of_users_is_printed_and_written(cli, jsonl, tmp_path):
    path = jsonl(dicts([("9", "=alone", ["a"]), *reversed(ROWS)]))
    arguments = ("-o", tmp_path / "out.csv", "--user-table", tmp_path / "users.csv", "--method", "majority")
    lines = cli("consensus", path, *arguments).out.splitlines()
    assert [line.split()[:3] for line in lines[3:]] == [["u3", "2", "0.500"], ["=alone", "1", "-"]]
    written = list(csv.reader((tmp_path / "users.csv").read_text().splitlines()))
    assert written[0] == lines[0].split() == ["user", "answers", "reliability", "precision", "recall"]
    assert written[-1] == ["'=alone", "1", "", "1.0", "1.0"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("answers.csv -o answers.csv", "would overwrite"),
        ("answers.csv -o out.csv --user-table answers.csv", "would overwrite"),
        ("answers.csv -o out.csv --user-table out.csv", "its own file"),
        ("answers.csv -o out.csv --user-table users.txt", "writes CSV"),
        ("answers.csv -o out.csv --user-table absent/users.csv", "no folder"),
        ("answers.csv -o out.txt", "which format"),
        ("answers.csv -o out.csv --method vote", "dawid-skene, ml-jmf, majority"),
        ("answers.csv -o out.csv --threshold nan", "from 0 to 1"),
        ("answers.csv -o out.csv", "no answer has tags"),
        ("empty.csv -o out.csv", "no answers"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "answers.csv").write_text("item,user,tags\n1,u,\n")
    (tmp_path / "empty.csv").write_text("item,user,tags\n")
    assert words in cli("consensus", *arguments.split()).refusal()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["answers.csv", "empty.csv"]


@pytest.mark.parametrize(
    ("column", "times", "agreed"),
    [
        ("tags", ["2024-02-01", "2024-01-01", "2024-01-01"], ["cat"]),
        ("tags", ["2024-01-01", "2024-02-01", "2024-02-01"], ["dog", "pet"]),
        ("tags", ["", "", ""], ["cat", "dog", "pet"]),
        ("tag", ["2024-01-01", "2024-02-01", "2024-03-01"], ["cat", "dog", "pet"]),
    ],
)
def test_a_later_answer_of_one_tag_replaces_an_earlier_one(merge, tmp_path, column, times, agreed):
    rows = (f"q1,u1,A photo,{tag},{time}\n" for tag, time in zip(["cat", "dog", "pet"], times, strict=True))
    (tmp_path / "answers.csv").write_text(f"item,user,text,{column},time\n" + "".join(rows))
    assert sorted(merge(tmp_path / "answers.csv")[0]["q1"]) == agreed
