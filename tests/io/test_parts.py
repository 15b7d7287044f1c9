import gzip
import json
import logging

import polars as pl
import pytest

from tagwright.errors import DataError
from tagwright.io import parts
from tagwright.io.parts import read_in_parts
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

PLAIN = [{"Body": f"loaf number {n} <b>é</b>", "tags": ["bread", f"t{n % 3}"]} for n in range(30)]


@pytest.fixture(autouse=True)
def whole_reads(monkeypatch):
    """Make pieces of a few lines, and list the files that are read whole."""
    paths = []
    monkeypatch.setattr(parts, "_PIECE_BYTES", 200)
    monkeypatch.setattr(parts, "read", lambda path, *a, **k: paths.append(path.name) or read(path, *a, **k))
    return paths


read = parts.read


def write(tmp_path, rows, name="posts.jsonl", ending="\n"):
    content = "".join((row if isinstance(row, str) else json.dumps(row)) + ending for row in rows).encode()
    (tmp_path / name).write_bytes(gzip.compress(content, 0) if name.endswith(".gz") else content)
    return tmp_path / name


def check_same(paths, caplog, **options):
    def describe(read):
        caplog.clear()
        with caplog.at_level(logging.INFO, "tagwright"):
            posts = read(paths, ReadOptions(**options))
        times = str(posts.times().tolist())
        return (
            times,
            {name: list(posts.columns[name]) for name in posts.columns.keys() - {"time"}},
            caplog.messages,
        )

    assert describe(read_in_parts) == describe(read_posts)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_pieces_give_the_posts_and_the_messages_of_the_whole_file(tmp_path, caplog, whole_reads, ending):
    rows = [*PLAIN, {"title": "A late field", "user": "me", "likes": 3}, *PLAIN]
    fasttext = write(tmp_path, [f"__label__t{n} loaf {n}" for n in range(40)], "more.txt", ending)
    check_same([write(tmp_path, rows, ending=ending), fasttext], caplog)
    assert not whole_reads


@pytest.mark.parametrize(
    "rows",
    [
        [{"text": "x", "tags": "ice cream"}] * 30 + [{"text": "x", "tags": "a;b"}] * 30,
        [{"text": "x", "keywords": ["a"]}] * 30 + [{"text": "x", "tags": ["b"]}] * 30,
        [{"text": "x", "time": "01/02/1970"}] * 30 + [{"text": "x", "time": "13/02/1970"}],
        [{"user": "u", "item": str(n % 2), "tag": str(n)} for n in range(30)],
        [
            {"tags": ["a"], "labels": ["b"]},
            *[{"tags": ["a"]}] * 30,
            {"labels": ["b"]},
            *[{"tags": ["a"]}] * 30,
        ],
        [{"items": PLAIN[:2]}] * 9,
    ],
)
def test_a_file_whose_pieces_would_be_misread_is_read_whole(tmp_path, caplog, whole_reads, rows):
    check_same([write(tmp_path, rows), write(tmp_path, PLAIN, "next.jsonl")], caplog)
    assert whole_reads == ["posts.jsonl"]


@pytest.mark.parametrize(("name", "ending"), [("posts.jsonl.gz", "\n"), ("posts.jsonl", "\r")])
def test_a_file_that_cannot_be_cut_is_one_part(tmp_path, caplog, whole_reads, name, ending):
    check_same([write(tmp_path, PLAIN, name, ending)], caplog)
    assert whole_reads == [name]


def test_a_bad_row_is_named_by_its_line_in_the_file(tmp_path, caplog, whole_reads):
    path = write(tmp_path, [*PLAIN, "", '{"Body": ', *PLAIN, "[]"])
    check_same([path], caplog, skip_bad_rows=True)
    assert "read 60 and skipped 2 bad rows, from line 32" in caplog.text
    assert not whole_reads
    with pytest.raises(DataError, match=r"posts\.jsonl, line 32: .* is not JSON"):
        read_in_parts([path], ReadOptions())


def test_a_parquet_file_is_cut_by_rows_and_a_bad_one_is_named_by_its_row(tmp_path, caplog, whole_reads):
    rows = [row | {"time": "soon" if n == 22 else "2020-01-31", "likes": n} for n, row in enumerate(PLAIN)]
    pl.DataFrame(rows).write_parquet(path := tmp_path / "posts[1].parquet", row_group_size=7)
    check_same([path], caplog, skip_bad_rows=True)
    assert "read 29 and skipped 1 bad row, from row 23" in caplog.text
    assert not whole_reads
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match="damaged or cut short"):
        read_in_parts([path], ReadOptions())
