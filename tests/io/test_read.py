import gzip
import io
import logging
import subprocess
import sys

import numpy as np
import pytest

from tagwright.core.vocabulary import TagEntry
from tagwright.errors import DataError, SettingsError
from tagwright.io import limits
from tagwright.io.inputs import ReadReport
from tagwright.io.read import read_posts, read_posts_with_reports, read_vocabulary
from tagwright.io.schema import ReadOptions

SAMPLES = {
    "posts.jsonl": b'{"id": 1, "text": "loaf", "tags": ["3"], "time": "31 Jan 2024"}\n' * 3,
    "posts.csv": b"id,text,tags,time\n" + b"1,\"flat, loaf\",['3'],31/01/2024\n" * 3,
    "posts.json": b'[{"tags": [3]},\n{"tags": "3"}, {"tags": 3}]',
    "train.txt": b"3 9 9\n" + b"3 1:0.5 2:1\n" * 3,
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_content_tells_the_format_and_the_compression(saved, name):
    packed = gzip.compress(SAMPLES[name])
    for path in saved(SAMPLES[name], name), saved(packed, f"{name.upper()}.GZ"), saved(packed, "export"):
        assert read_posts(str(path)).tag_lists() == [("3",)] * 3


def test_several_files_are_joined_in_order(saved):
    posts = read_posts(
        [saved("title\nfirst\n"), saved("", "empty.csv"), saved('{"text": "second"}', "b.jsonl")]
    )
    assert posts.columns == {"title": ["first", ""], "text": ["", "second"]}


def test_a_legacy_code_page_needs_its_name(saved):
    path = saved(("text\n" + "plain\n" * 5000 + "crème\n").encode("cp1252"))
    with pytest.raises(DataError, match=r"line 5002: .*--encoding"):
        read_posts(path)
    marked = saved("text\nbrûlée".encode("utf-8-sig"), "marked.csv")
    assert read_posts([path, marked], ReadOptions(encoding="cp1252")).strings("text")[-2:] == [
        "crème",
        "brûlée",
    ]


def test_unreadable_files(saved, tmp_path):
    for path, message in [
        (tmp_path / "absent.csv", "cannot read .*absent.csv"),
        (tmp_path, "is a folder"),
        (saved(gzip.compress(SAMPLES["posts.csv"])[:-12], "cut.csv.gz"), "cut short"),
        (saved(b"PK\x03\x04\xff", "posts.xlsx"), "workbook is damaged"),
        (saved(b"\xd0\xcf\x11\xe0", "posts.xls"), "save it as xlsx"),
        (saved(b"a" * (limits.MAX_RECORD_LENGTH + 1), "long.jsonl"), "line 1: is longer than"),
    ]:
        with pytest.raises(DataError, match=message):
            read_posts(path)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "give a path"),
        ({"text": "a"}, "put it in a list"),
        (["why is my loaf flat?"], "or dicts"),
        ([{"text": "a"}, 3], "row 2: 3 is not a dict"),
        ([{"question": "a"}], "none of the columns 'question'"),
    ],
)
def test_what_is_not_posts(given, message):
    with pytest.raises(DataError, match=message):
        read_posts(given)


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"body": "x"}},
        {"columns": ["x"]},
        {"tag_separator": ""},
        {"encoding": "x"},
        {"encoding": "zip"},
    ],
)
def test_bad_options(options):
    with pytest.raises(SettingsError):
        ReadOptions(**options)


def test_a_named_column_wins_and_must_exist():
    rows = [{"title": "a", "text": "b"}]
    assert read_posts(rows, ReadOptions(columns={"text": "Title"})).columns == {"text": ["a"]}
    with pytest.raises(DataError, match="no column is named 'body'"):
        read_posts(rows, ReadOptions(columns={"text": "body"}))


def test_choices_are_told(caplog):
    with caplog.at_level(logging.INFO, "tagwright"):
        read_posts([{"Body": "a", "tags": "b;c", "views": 3}])
    assert caplog.messages == [
        "the posts: the column 'Body' is read as text",
        "the posts: columns not read: 'views'",
        "the posts: tags are separated by ';'",
    ]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library):
    frame = pytest.importorskip(library).DataFrame(
        {"id": [7, None], "Text": [None, "b"], "tags": [["a,b"], None]}
    )
    other_form = frame.set_index("id") if library == "pandas" else frame.lazy()
    for given in frame, other_form:
        assert read_posts(given).columns == {"id": ["7", ""], "text": ["", "b"], "tags": [("a,b",), ()]}


def test_dicts_need_no_table_library():
    code = (
        "import sys; from tagwright.io.read import read_posts;"
        "read_posts([{'text': 'a', 'time': '2024-01-31'}]);"
        "print({'pandas', 'polars', 'scipy.sparse', 'dateutil'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_vocabulary_reads_alike_from_csv_and_dicts(saved):
    fields = {"id": "007", "notation": "1.10", "labels": {"de": "Eis"}, "deprecated": True}
    entry = TagEntry("ice cream", "Cold", ("gelato", "soft serve"), ("cold food",), **fields)
    row = {"tag": "ice cream", "text": "Cold", "aliases": ["gelato", "soft serve"], "parents": ["cold food"]}
    path = saved(
        "Tag,Description,Aliases,Parents,URI,Notation,Labels,Deprecated\n"
        'ice cream,Cold,gelato; soft serve,cold food,007,1.10,"{""de"": ""Eis""}",TRUE\n'
        "bread,,,,,,,\n"
    )
    assert (
        read_vocabulary(path)
        == read_vocabulary([row | fields, {"tag": "bread"}])
        == [entry, TagEntry("bread")]
    )


def test_a_space_between_the_posts_tags_does_not_split_aliases():
    entries = read_vocabulary([{"tag": "a", "aliases": "soft serve"}], ReadOptions(tag_separator=" "))
    assert entries[0].aliases == ("soft serve",)


@pytest.mark.parametrize("row", [{"text": "a"}, {"tag": "a", "deprecated": "?"}, {"tag": "a", "labels": "b"}])
def test_a_bad_vocabulary_row_is_named(row):
    with pytest.raises(DataError, match="the vocabulary, row 2"):
        read_vocabulary([{"tag": "fine"}, row])


def test_standard_input(monkeypatch):
    content = gzip.compress("text;tags\ncrème;a|b\n".encode("utf-16"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    posts, [report] = read_posts_with_reports("-")
    assert posts.columns == {"text": ["crème"], "tags": [("a", "b")]}
    assert report == ReadReport(
        "standard input",
        format="CSV",
        gzipped=True,
        encoding="utf-16",
        delimiter=";",
        columns={"text": "text", "tags": "tags"},
        separators={"tags": "'|'"},
        rows=1,
    )


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frames_numbers_keep_their_spelling(library):
    columns = {"id": np.array([7, 1e16, np.nan]), "tags": np.array([1.1, 7, np.nan], np.float32)}
    posts = read_posts(pytest.importorskip(library).DataFrame(columns))
    assert posts.columns == {"id": ["7", "10000000000000000", ""], "tags": [("1.1",), ("7",), ()]}
