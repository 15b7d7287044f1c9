import io
import json

import pytest

import tagwright

LOAF = "My sourdough loaf is flat"


def tags(result):
    return [hit["tag"] for hit in result["tags"]]


def test_text_and_json_give_what_python_gives(cli, cooking_model):
    hits = tagwright.load(cooking_model).suggest(LOAF, title="No rise", k=3)
    command = ["suggest", cooking_model, LOAF, "--title", "No rise", "-k", 3]
    assert cli(*command) == (0, "".join(f"{score:.3f}  {tag}\n" for tag, score in hits), "")
    assert cli(*command, "--json").json() == {"id": None, "tags": [hit._asdict() for hit in hits]}


def test_known_and_excluded_tags_make_room_for_others(cli, cooking_model):
    command = ["suggest", cooking_model, LOAF, "--json"]
    best = tags(cli(*command).json())
    assert tags(cli(*command, "-k", 3, "--known", best[0], "--exclude", best[1]).json()) == best[2:]


def test_a_dash_reads_standard_input(cli, cooking_model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LOAF.encode("utf-8-sig"))))
    assert cli("suggest", cooking_model, "-") == cli("suggest", cooking_model, LOAF)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("café".encode("cp1252"))))
    assert "--encoding" in cli("suggest", cooking_model, "-").refusal()


def test_a_file_gives_a_row_for_each_row_in_order(cli, cooking_model, jsonl, tmp_path):
    data = jsonl([{"id": "007", "text": LOAF}, {"id": "empty"}, {"text": "bitter espresso"}])
    command = ["suggest", cooking_model, "--input", data]
    results = cli(*command).json_lines()
    assert [result["id"] for result in results] == ["007", "empty", None]
    assert tags(results[2])[0] == "coffee"
    assert cli(*command, "-o", tmp_path / "out.jsonl") == (0, "", "")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == results


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "there is no post"),
        ([LOAF, "-k", "0"], "k must be"),
        ([LOAF, "--threshold", "50"], "from 0 to 1"),
        ([LOAF, "--threshold", "nan"], "from 0 to 1"),
        ([LOAF, "-o", "out.jsonl"], "-o goes with --input"),
        ([LOAF, "--input", "posts.jsonl"], "leave out TEXT"),
        ([LOAF, "--only", "braed"], "did you mean 'bread'"),
        ([LOAF, "--precision", "0.9"], "held-out posts"),
        ([LOAF, "--time", "soon"], "cannot read the time"),
        (["--input", "absent.jsonl", "-o", "out.csv", "--explain"], "write a .jsonl file"),
        (["--input", "absent.jsonl"], "absent.jsonl"),
        (["--input", "absent.jsonl", "-o", "out.docx"], "out.docx"),
    ],
)
def test_mistakes(cli, cooking_model, options, words):
    assert words in cli("suggest", cooking_model, *options).refusal()


def test_the_input_is_never_overwritten(cli, cooking_model, jsonl):
    data = jsonl([{"text": LOAF}])
    assert "would overwrite" in cli("suggest", cooking_model, "--input", data, "-o", data).refusal()
    assert LOAF in data.read_text()


def test_a_tag_cannot_steer_the_terminal(cli, tmp_path):
    tag = "red\x1b[31m\x9b\u202etag"
    tagwright.train([{"text": "word", "tags": [tag]}], "label-tree").save(tmp_path / "a.model")
    command = ["suggest", tmp_path / "a.model", "word"]
    assert cli(*command).out.rstrip("\n").isprintable()
    assert tags(cli(*command, "--json").json()) == [tag]


def test_a_vocabulary_gives_hits_their_ids(cli, jsonl, tmp_path):
    data = jsonl([{"text": "flat loaf", "tags": ["loaves"]}, {"text": "espresso", "tags": ["coffee"]}])
    vocabulary = jsonl([{"tag": "bread", "id": "urn:b", "aliases": ["loaves"]}], "tags.jsonl")
    cli("train", data, "--method", "label-tree", "--vocabulary", vocabulary, "-o", tmp_path / "a.model")
    bread, coffee = cli("suggest", tmp_path / "a.model", "flat loaf", "--json").json()["tags"]
    assert (bread["tag"], bread["id"]) == ("bread", "urn:b")
    assert coffee.keys() == {"tag", "score"}
    assert "bread  <urn:b>" in cli("suggest", tmp_path / "a.model", "flat loaf").out


def test_only_for_one_post_and_for_a_file(cli, cooking_model, jsonl):
    options = ["--only", "coffee", "--only", "bread", "--json"]
    one = cli("suggest", cooking_model, LOAF, *options).json()
    assert tags(one) == ["bread", "coffee"]
    assert cli("suggest", cooking_model, "--input", jsonl([{"text": LOAF}]), *options).json() == one


def test_explanations_in_text_and_json(cli, jsonl, tmp_path):
    posts = [
        {"id": "a", "text": "flat loaf", "item": "i", "tags": ["bread"]},
        {"text": "tea", "tags": ["tea"]},
    ]
    cli("train", jsonl(posts), "-o", tmp_path / "a.model")
    command = ["suggest", tmp_path / "a.model", "my Loaf", "--item", "i", "-k", 1, "--explain"]
    (hit,) = cli(*command, "--json").json()["tags"]
    assert hit["explanation"]["words"][0]["word"] == "Loaf"
    shown = cli(*command).out
    assert all(part in shown for part in ("bread\n", "Loaf (+", "post a (", "on 1 earlier post"))
