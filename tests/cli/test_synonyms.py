import csv
import io
import json

import pytest

GROUPS = {"=a, sum all": ["=a, sum-all"], 'say "hi" now': ['say "hi" nows'], "crème brûlée": ["creme brulee"]}
ALIASES = [alias for aliases in GROUPS.values() for alias in aliases]


@pytest.fixture
def data(jsonl):
    return jsonl([{"text": "a post", "tags": [tag]} for tag in [*GROUPS, *GROUPS, *ALIASES, "other"]])


@pytest.fixture
def train(cli, data, tmp_path):
    def trained(*arguments):
        model = tmp_path / "m.model"
        assert cli("train", data, "--method", "mp", "-o", model, *arguments).status == 0
        return model

    return trained


def counts(cli, model):
    return {tag["tag"]: tag["posts"] for tag in cli("tags", model, "--json").json()}


def test_what_is_printed_is_the_file_and_is_safe_in_a_spreadsheet(cli, data, tmp_path):
    printed = cli("synonyms", data).out
    assert cli("synonyms", data, "-o", tmp_path / "out.csv").out == ""
    assert (tmp_path / "out.csv").read_text("utf-8") == printed
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0]) == ["tag", "aliases", "score", "evidence"]
    assert {row["tag"].removeprefix("'"): json.loads(row["aliases"]) for row in rows} == GROUPS
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_train_and_tags_take_the_file_as_it_is(cli, data, train, tmp_path, name):
    cli("synonyms", data, "-o", file := tmp_path / name)
    merged = dict.fromkeys(GROUPS, 3) | {"other": 1}
    assert counts(cli, train("--vocabulary", file)) == merged
    assert "Merged 3 tags" in cli("tags", model := train(), "apply", file).err
    assert counts(cli, model) == merged
    assert "Merged 0 tags" in cli("tags", model, "apply", file).err


def test_a_file_of_no_groups_is_taken_too(cli, data, train, tmp_path):
    assert "no synonyms" in cli("synonyms", data, "--threshold", 1, "-o", file := tmp_path / "out.csv").err
    assert cli("tags", train("--vocabulary", file), "apply", file).status == 0


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"tag": "other", "aliases": ["othr"]}, "no tag 'othr'"),
        ({"tag": "other", "aliases": ["creme brulee"]}, "keep it in one"),
        ({"tag": "other", "aliases": ["crème brûlée"]}, "keep it in one"),
    ],
)
def test_one_bad_row_stops_every_merge(cli, train, jsonl, row, problem):
    before = counts(cli, model := train())
    file = jsonl([{"tag": "crème brûlée", "aliases": ["creme brulee"]}, row], "groups.jsonl")
    assert problem in cli("tags", model, "apply", file).refusal()
    assert counts(cli, model) == before


def test_mistakes_are_refused_and_leave_no_file(cli, data, jsonl, tmp_path):
    untagged = jsonl([{"text": "a post"}], "untagged.jsonl")
    before = set(tmp_path.iterdir())
    assert "overwrite" in cli("synonyms", data, "-o", data).refusal()
    assert "cannot write" in cli("synonyms", "absent.csv", "-o", tmp_path / "no" / "out.csv").refusal()
    assert ".csv or .jsonl" in cli("synonyms", data, "-o", tmp_path / "out.xlsx").refusal()
    assert "--threshold" in cli("synonyms", data, "--threshold", "nan").refusal()
    assert "no post has tags" in cli("synonyms", untagged, "-o", tmp_path / "out.csv").refusal()
    assert "absent.csv" in cli("synonyms", "absent.csv", "-o", tmp_path / "out.csv").refusal()
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_the_file_goes_with_data_in_another_encoding(cli, tmp_path, name):
    data, file, model = tmp_path / "posts.csv", tmp_path / name, tmp_path / "m.model"
    data.write_text("text,tags\na,café\nb,café\nc,cafés\n", "cp1252")
    cli("synonyms", data, "--encoding", "cp1252", "-o", file)
    cli("train", data, "--encoding", "cp1252", "--vocabulary", file, "--method", "mp", "-o", model)
    assert counts(cli, model) == {"café": 3}


def test_data_on_standard_input_is_not_overwritten(process, data):
    before = data.read_bytes()
    with data.open("rb") as file:
        assert "overwrite" in process("synonyms", "-", "-o", data, stdin=file).refusal()
    assert data.read_bytes() == before
