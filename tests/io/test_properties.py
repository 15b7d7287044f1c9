"""What is written reads back, and corrupted bytes are read or refused in one line."""

import csv
import gzip
import io
import json
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.core.posts import Posts
from tagwright.errors import DataError
from tagwright.io.formats.csv import escape_cell
from tagwright.io.post_files import choose_format
from tagwright.io.read import read_posts, read_vocabulary
from tagwright.io.schema import ReadOptions
from tagwright.kernels.sparse import Csr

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
    csv.writer(text, delimiter=delimiter).writerows(map(escape_cell, row) for row in table(posts))
    return text.getvalue().encode()


def parquet(posts):
    content = io.BytesIO()
    pl.DataFrame(posts, schema_overrides={"tags": pl.List(pl.String)}).write_parquet(content)
    return content.getvalue()


@pytest.fixture(scope="module", params=["csv", "tsv", "csv.gz", "jsonl", "json", "xlsx", "parquet"])
def written(request, workbook, tmp_path_factory):
    """Return a path, and a function that turns posts into the bytes of its format."""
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


def stack_exchange(posts):
    def row(post):
        cells = post | {"PostTypeId": "1", "Tags": "".join(f"<{tag}>" for tag in post["tags"])}
        return " ".join(f"{name}={quoteattr(cell)}" for name, cell in cells.items() if name != "tags")

    return "<posts>" + "".join(f"<row {row(post)}/>\n" for post in posts) + "</posts>"


def fasttext(posts):
    return "".join(f"__label__{' __label__'.join(post['tags'])} {post['text']}\n" for post in posts)


def annif(posts):
    return "".join(f"{post['text']}\t<{'> <'.join(post['tags'])}>\n" for post in posts)


def triples(posts):
    rows = (f'u1\t{item}\t"{tag}"\n' for item, post in enumerate(posts) for tag in post["tags"] * 2)
    return "".join(rows)


def hetrec(posts):
    return "userID\tartistID\ttagID\n" + triples(posts)


def arff(posts):
    features = Csr.from_scipy(np.ones((len(posts), 2)))
    named = Posts(len(posts), {"tags": [post["tags"] for post in posts]}, features)
    _, lines_of = choose_format([named, Posts(1, {"tags": [["a name"]]})])
    return "\n".join(lines_of(named))


def note(posts):
    return f"---\n{yaml.safe_dump({'tags': posts[0]['tags']})}---\n{posts[0]['text']}"


# These formats have no place for some fields or characters, so only what each can hold is written.
UNSPACED = st.sampled_from([tag for tag in AWKWARD if not {" ", "<"} & set(tag)])
OTHER_TOOLS_FORMATS = {
    "Posts.xml": (stack_exchange, WORDS.filter(lambda tag: not {"<", "|"} & set(tag))),
    "fasttext.txt": (fasttext, UNSPACED),
    "annif.tsv": (annif, UNSPACED),
    "triples.tsv": (triples, st.sampled_from(AWKWARD)),
    "user_taggedartists.dat": (hetrec, st.sampled_from(AWKWARD)),
    "posts.arff": (arff, WORDS),
    "note.md": (note, WORDS),
}
SKOS = "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n<urn:1> a s:Concept; s:prefLabel 'rye'@en .\n"
OTHER_FILES = {
    "dense.arff": (
        "@relation 'a: -C 1'\n@attribute a {0,1}\n@attribute b real\n@data\n1,0.5\n0,2\n",
        read_posts,
    ),
    "trn_X_Xf.txt": ("2 9\n1:0.5 2:1\n3:1\n", read_posts),
    "trn.json": ('{"uid": "a", "title": "b", "target_ind": [1, 2], "target_rel": [1, 1]}\n' * 2, read_posts),
    "hugo.md": ('+++\ntags = ["a", 1.10]\ndate = 2024-01-31\n+++\nloaf', read_posts),
    "lbl.json": ('{"uid": "a", "title": "rye", "content": "b"}\n' * 2, read_vocabulary),
    "subjects.tsv": ("<urn:1>\trye\t007\n<urn:2>\toat\n", read_vocabulary),
    "subjects.csv": ("uri,label_en,label_fi\nurn:1,rye,ruis\nurn:2,,\n", read_vocabulary),
    "subjects.ttl": (SKOS, read_vocabulary),
}


def check_corrupted(path, content, edits, skip, read=read_posts):
    content = bytearray(content)
    for at, length, replacement in edits:
        at %= len(content)
        content[at : at + length] = replacement
    path.write_bytes(content)
    try:
        posts = read(path, ReadOptions(skip_bad_rows=skip))
    except DataError as error:
        lines = str(error).split("\n")
        assert [path.name in line for line in lines] == [True]
    else:
        columns = posts.columns.values() if read is read_posts else [[entry for entry in posts if entry.tag]]
        assert all(len(column) == len(posts) for column in columns)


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
def test_a_corrupted_table_is_read_or_refused(written, edits, skip):
    path, write = written
    check_corrupted(path, write(SAMPLE), edits, skip)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(EDITS, st.booleans())
def test_a_corrupted_xc_file_is_read_or_refused(tmp_path_factory, edits, skip):
    check_corrupted(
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


@pytest.mark.parametrize("name", OTHER_TOOLS_FORMATS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_another_tools_format_reads_back(tmp_path_factory, name, data):
    write, tags = OTHER_TOOLS_FORMATS[name]
    post = st.fixed_dictionaries({"text": UNSPACED, "tags": st.lists(tags, min_size=1, unique=True)})
    posts = data.draw(st.lists(post, min_size=1, max_size=1 if write is note else 5))
    path = tmp_path_factory.mktemp("written") / name
    path.write_bytes(write(posts).encode())
    read = read_posts(path)
    assert list(map(sorted, read.tag_lists())) == [sorted(post["tags"]) for post in posts]
    if write not in (triples, hetrec, arff):
        assert read.strings("text") == [post["text"] for post in posts]


@pytest.mark.parametrize("name", [*OTHER_TOOLS_FORMATS, *OTHER_FILES])
@settings(derandomize=True, deadline=None, max_examples=100)
@given(edits=EDITS, skip=st.booleans())
def test_a_corrupted_file_of_another_tool_is_read_or_refused(tmp_path_factory, name, edits, skip):
    text, read = OTHER_FILES.get(name) or (OTHER_TOOLS_FORMATS[name][0](SAMPLE), read_posts)
    folder = tmp_path_factory.getbasetemp() / f"corrupted-{name}"
    folder.mkdir(exist_ok=True)
    check_corrupted(folder / name, text.encode(), edits, skip, read)
