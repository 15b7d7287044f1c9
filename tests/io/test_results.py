import csv
import json

import polars as pl
import pytest

from tagwright.errors import SettingsError
from tagwright.io.outputs import check_output
from tagwright.io.read import read_posts
from tagwright.io.results import SUGGESTIONS, write_results

AWKWARD = [
    "007",
    "1.10",
    "null",
    "a,b",
    'a"b',
    "a\r\nb",
    "=1+1",
    "-1",
    "+1",
    "@a",
    "'=1",
    "'tis",
    "🍞",
    "a\\b",
]
RESULTS = [
    {"id": text, "tags": [{"tag": text, "score": 0.5}, {"tag": "x y", "score": 0.25}]} for text in AWKWARD
]
RESULTS += [
    {"id": "", "tags": []},
    {"id": "7 ", "tags": []},
    {"id": " =1", "tags": [{"tag": "a", "score": 1.0, "id": "gnd:1"}]},
]


def test_jsonl_holds_the_results_as_they_are(tmp_path):
    results = [*RESULTS, {"id": "half \ud83d", "tags": []}]
    write_results(tmp_path / "out.jsonl", iter(results))
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == results


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_results_read_back_unchanged(tmp_path, name):
    write_results(tmp_path / name, iter(RESULTS))
    posts = read_posts(tmp_path / name)
    assert posts.strings("id") == [result["id"] for result in RESULTS]
    assert posts.tag_lists() == [tuple(hit["tag"] for hit in result["tags"]) for result in RESULTS]


def test_parquet_has_typed_lists(tmp_path):
    write_results(
        tmp_path / "out.parquet", [RESULTS[-1], {"id": "half \ud83d", "tags": []}, {"id": None, "tags": []}]
    )
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [
        (" =1", ["a"], [1.0], ["gnd:1"]),
        ("half \\ud83d", [], [], None),
        (None, [], [], None),
    ]
    write_results(tmp_path / "out.parquet", [])
    assert pl.read_parquet(tmp_path / "out.parquet").columns == ["id", "tags", "scores", "tag_ids"]


@pytest.mark.parametrize("count", [0, 3, 40])
def test_parquet_is_written_and_read_in_batches_and_in_order(tmp_path, monkeypatch, count):
    monkeypatch.setattr("tagwright.io.results._PARQUET_BATCH_ROWS", 3)
    monkeypatch.setattr("tagwright.io.formats.parquet._BATCH_ROWS", 7)
    ids = list(map(str, range(count)))
    write_results(tmp_path / "out.parquet", ({"id": name, "tags": []} for name in ids))
    assert list(read_posts(tmp_path / "out.parquet").strings("id")) == ids


def test_no_csv_cell_is_a_formula(tmp_path):
    write_results(tmp_path / "out.CSV", RESULTS)
    with (tmp_path / "out.CSV").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["id", "tags", "scores", "tag_ids"]
    assert rows[-1] == ["' =1", '["a"]', "[1.0]", '["gnd:1"]']
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_an_interruption_leaves_the_old_file(saved):
    def interrupted():
        yield RESULTS[0]
        raise KeyboardInterrupt

    path = saved("old", "out.csv")
    with pytest.raises(KeyboardInterrupt):
        write_results(path, interrupted(), overwrite=True)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.txt", ".csv or .parquet"), ("absent/out.csv", "no folder"), ("", "is a folder")],
)
def test_an_unusable_path_is_refused_in_advance(tmp_path, name, message):
    with pytest.raises(SettingsError, match=message):
        check_output(tmp_path / name, SUGGESTIONS)
