"""What is written reads back, and mangled bytes are read or refused in one line."""

import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.data.readers import ReadOptions, read_posts
from tagwright.data.spreadsheet import guarded
from tagwright.errors import DataError

AWKWARD = ["007", "7", "1.10", "null", "NA", "a,b", "c#", "two words", "🍞", "=1", "[a]", "<b>"]
WORDS = st.sampled_from(AWKWARD) | st.text("a7é \n\t,;|\"'\\[{-", min_size=1).map(str.strip).filter(bool)
POSTS = st.lists(st.fixed_dictionaries({"id": WORDS, "text": WORDS, "tags": st.lists(WORDS)}), min_size=1)
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9999),
        st.integers(0, 3),
        st.lists(st.sampled_from(b"\0\xff\n\r\t \"'\\,;:<>[]{}-.09e"), max_size=3).map(bytes),
    ),
    min_size=1,
    max_size=4,
)
SAMPLE = [{"id": "1", "text": "<p>flat, loaf</p>", "tags": ["a", "b"], "time": "31/01/2024"}] * 3


def table(posts):
    names = list(posts[0])
    return [
        names,
        *([json.dumps(post[name]) if name == "tags" else post[name] for name in names] for post in posts),
    ]


def delimited(posts, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(guarded, row) for row in table(posts))
    return text.getvalue().encode()


def parquet(posts):
    content = io.BytesIO()
    pl.DataFrame(posts, schema_overrides={"tags": pl.List(pl.String)}).write_parquet(content)
    return content.getvalue()


@pytest.fixture(scope="module", params=["csv", "tsv", "csv.gz", "jsonl", "json", "xlsx", "parquet"])
def written(request, workbook, tmp_path_factory):
    """A path, and what turns posts into the bytes of its format."""
    writers = {
        "csv": lambda posts: delimited(posts, ","),
        "tsv": lambda posts: delimited(posts, "\t"),
        "csv.gz": lambda posts: gzip.compress(delimited(posts, ";"), mtime=0),
        "jsonl": lambda posts: "\n".join(map(json.dumps, posts)).encode(),
        "json": lambda posts: json.dumps(posts, indent=1, ensure_ascii=False).encode(),
        "xlsx": lambda posts: workbook(table(posts)),
        "parquet": parquet,
    }
    return tmp_path_factory.mktemp("written") / f"posts.{request.param}", writers[request.param]


def check_mangled(path, content, edits, skip):
    content = bytearray(content)
    for at, length, replacement in edits:
        at %= len(content)
        content[at : at + length] = replacement
    path.write_bytes(content)
    try:
        posts = read_posts(path, ReadOptions(skip_bad_rows=skip))
    except DataError as error:
        lines = str(error).split("\n")
        assert [path.name in line for line in lines] == [True]
    else:
        assert all(len(column) == len(posts) for column in posts.columns.values())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(POSTS)
def test_what_is_written_reads_back(written, posts):
    path, write = written
    path.write_bytes(write(posts))
    assert read_posts(path).columns == {
        "id": [post["id"] for post in posts],
        "text": [post["text"] for post in posts],
        "tags": [tuple(post["tags"]) for post in posts],
    }


@settings(derandomize=True, deadline=None, max_examples=150)
@given(EDITS, st.booleans())
def test_a_mangled_table(written, edits, skip):
    path, write = written
    check_mangled(path, write(SAMPLE), edits, skip)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(EDITS, st.booleans())
def test_a_mangled_xc_file(tmp_path_factory, edits, skip):
    check_mangled(
        tmp_path_factory.getbasetemp() / "train.txt", b"3 9 9\n" + b"3,4 1:0.5 2:1\n" * 3, edits, skip
    )


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.lists(st.integers(0, 8)), st.dictionaries(st.integers(0, 8), st.floats(-9, 9, width=32)))
    )
)
def test_a_written_xc_file_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    lines = (
        ",".join(map(str, labels)) + "".join(f" {index}:{value}" for index, value in features.items()) + "\n"
        for labels, features in rows
    )
    path.write_text(f"{len(rows)} 9 9\n" + "".join(lines))
    posts = read_posts(path)
    assert posts.tag_lists() == [tuple(map(str, labels)) for labels, _ in rows]
    assert posts.features.to_scipy().toarray().tolist() == [
        [row.get(at, 0) for at in range(9)] for _, row in rows
    ]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(AWKWARD[:5] + AWKWARD[6:9]), min_size=2, max_size=4).map(tuple), min_size=1
    ),
    st.sampled_from(
        [
            ", ".join,
            ";".join,
            "|".join,
            repr,
            lambda tags: f"|{'|'.join(tags)}|",
            lambda tags: f"<{'><'.join(tags)}>",
        ]
    ),
)
def test_a_written_tag_column_reads_back(tag_lists, spell):
    assert read_posts([{"tags": spell(tags)} for tags in tag_lists]).tag_lists() == tag_lists
