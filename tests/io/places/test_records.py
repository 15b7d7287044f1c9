import csv
import gzip
import io
import json
import random

import pymarc
import pytest

from tagwright.core.tag_change import TagChange
from tagwright.core.vocabulary import tag_key
from tagwright.io.places.registry import open_files
from tagwright.io.schema import ReadOptions
from tagwright.tools.apply.changes import make_plan
from tagwright.tools.apply.collection import FileCollection
from tagwright.tools.apply.undo import undo

OPTIONS = ReadOptions()
SAFE_TAGS = ["no", "1.10", "c#", "a: b", "thé", "茶", "r&b", "<x>", 'say "hi"', "50%", "-x", "a_b", "~\\"]
AWKWARD_TAGS = ["Smith, J", "a;b", "a|b", "x--y", "*z", "end.", "{", "two\nlines"]


def make_table(posts, delimiter):
    rows = [("id", "tags", "text"), *((i, "; ".join(tags), f'A "b",\n{i}') for i, tags in enumerate(posts))]
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def make_objects(posts):
    return [{"id": i, "tags": tags, "text": f"Text {i}"} for i, tags in enumerate(posts)]


def make_marc(posts, is_utf8=True):
    for i, tags in enumerate(posts):
        record = pymarc.Record(force_utf8=is_utf8, to_unicode=is_utf8)
        for tag, value in [("245", f"Title {i}"), *(("650", tag) for tag in tags), ("700", "Smith")]:
            record.add_field(pymarc.Field(tag, pymarc.Indicators(" ", "0"), [pymarc.Subfield("a", value)]))
        yield record


def join(form, posts, format_tags):
    return "".join(form.format(i=i, tags=format_tags(tags) if tags else "") for i, tags in enumerate(posts))


FORMATS = {
    "p.csv": lambda posts: make_table(posts, ","),
    "p.tsv": lambda posts: make_table(posts, "\t"),
    "p.jsonl": lambda posts: "".join(f"{json.dumps(post)}\n" for post in make_objects(posts)),
    "p.json": lambda posts: json.dumps({"items": make_objects(posts)}, indent=1),
    "p.bib": lambda posts: join(
        "@book{{k{i},\n  title = {{Title {i}}},\n{tags}}}\n\n",
        posts,
        lambda t: f"  keywords = {{{', '.join(t)}}},\n",
    ),
    "p.ris": lambda posts: join(
        "TY  - JOUR\n{tags}TI  - Title {i}\nER  - \n\n",
        posts,
        lambda t: "".join(f"KW  - {tag}\n" for tag in t),
    ),
    "p.html": lambda posts: (
        "<!DOCTYPE NETSCAPE-Bookmark-file-1>\n"
        + join('<DT><A HREF="u{i}"{tags}>Title {i}</A>\n', posts, lambda t: f' TAGS="{",".join(t)}"')
    ),
    "p.xml": lambda posts: "<collection>\n{}\n</collection>".format(
        "\n".join(pymarc.record_to_xml(record).decode() for record in make_marc(posts))
    ),
    "utf8.mrc": lambda posts: b"".join(record.as_marc() for record in make_marc(posts)),
    "marc8.mrc": lambda posts: b"".join(record.as_marc() for record in make_marc(posts, False)),
}


def write(path, changes, options=OPTIONS):
    plan = make_plan(FileCollection(path, options), changes)
    plan.write()
    return plan


def read_tags(path, options=OPTIONS):
    return list(map(list, open_files(path, options).posts.tag_lists()))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(4))
def test_tags_read_back_and_undo_restores_every_byte(tmp_path, name, seed):
    rng, path = random.Random(f"{name} {seed}"), tmp_path / name
    posts = [["rye", "tea"], *(rng.sample(["rye", "tea", "milk"], rng.randrange(4)) for _ in range(11))]
    if isinstance(old := FORMATS[name](posts), str):
        old = old.replace("\n", rng.choice(["\n", "\r\n"])).encode(
            rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        )
    path.write_bytes(old)
    added = {
        row: rng.sample(SAFE_TAGS if row % 3 else AWKWARD_TAGS, rng.randint(1, 3)) for row in range(1, 11)
    }
    changes = {row: TagChange(added=tags) for row, tags in added.items()}

    plan = write(path, changes)
    assert all(row % 3 == 0 for row in plan.problems)
    assert all(plan.changes[row] == changes[row] for row in changes.keys() - plan.problems.keys())
    expected = [list(plan.changes.get(row, TagChange()).apply(tags)) for row, tags in enumerate(posts)]
    assert read_tags(path) == expected
    undo(path)
    assert path.read_bytes() == old

    written = write(path, changes).changes
    write(path, {row: TagChange(set(map(tag_key, change.added))) for row, change in written.items()})
    assert path.read_bytes() == old


def test_undo_keeps_later_edits(tmp_path):
    (path := tmp_path / "p.csv").write_text("id,text,tags\n1,a,rye\n2,b,\n")
    write(path, {0: TagChange(added=["tea"]), 1: TagChange(added=["tea"])})
    path.write_text(path.read_text().replace("rye", "rye;mine") + "3,c,new\n")
    undo(path)
    assert path.read_text() == "id,text,tags\n1,a,rye;mine\n2,b,\n3,c,new\n"


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("p.jsonl", b"{oops\n"),
        ("p.jsonl", b'{"id": 9, "tags": [["a"]]}\n'),
        ("p.bib", b"@book{bad, title = {oops\n"),
        ("utf8.mrc", b"oops\x1d"),
    ],
)
def test_a_skipped_row_does_not_shift_the_changes(tmp_path, name, bad):
    path, options, part = tmp_path / name, ReadOptions(skip_bad_rows=True), FORMATS[name]([["rye"], []])
    part = part if isinstance(part, bytes) else part.encode()
    path.write_bytes(part + bad + part)
    write(path, {2: TagChange(added=["tea"])}, options)
    assert read_tags(path, options) == [["rye"], [], ["rye", "tea"], []]
    assert path.read_bytes().startswith(part + bad)


def test_a_change_that_would_make_the_column_unclear_is_left_out_alone(tmp_path):
    (path := tmp_path / "p.csv").write_text("id,tags\n" + "0,ice cream\n" * 9 + "1,\n2,\n3,\n")
    changes = {9: TagChange(added=["tea"]), 10: TagChange(added=["tea", "oat"]), 11: TagChange(added=["rye"])}
    assert write(path, changes).problems == {
        10: "the file would not read back with its new tags; give --tag-separator ';'"
    }
    assert read_tags(path)[9:] == [["tea"], [], ["rye"]]
    assert not write(path, {10: changes[10]}, ReadOptions(tag_separator=";")).problems


def test_a_folder_has_each_post_written_to_its_own_file(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.ris").write_text(FORMATS["p.ris"]([["rye"], []]).replace("Title", name))
    plan = write(tmp_path, {1: TagChange(added=["tea"]), 4: TagChange({"rye"}, ["milk"])})
    assert [file.path.name for file in plan.files] == ["a.ris", "c.ris"]
    assert read_tags(tmp_path) == [["rye"], ["tea"], ["rye"], [], ["milk"], []]


def test_a_folder_of_json_shares_its_key_and_its_separator(tmp_path):
    for name, more in {"a": {"labels": "rye,tea"}, "b": {"labels": "rye"}, "c": {}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"text": name} | more))
    plan = write(tmp_path, {1: TagChange(added=["milk", "a;b"]), 2: TagChange(added=["milk"])})
    assert list(plan.problems) == [1]
    assert (tmp_path / "b.json").read_text() == '{"text": "b", "labels": "rye,milk"}'
    assert (tmp_path / "c.json").read_text() == '{"text": "c", "labels": ["milk"]}'


@pytest.mark.parametrize(
    ("name", "content", "is_folder"),
    [
        ("p.csv.gz", gzip.compress(b"text,tags\na,b\n"), False),
        ("p.csv", b"user,item,tag\nu,i,rye\n", False),
        ("p.ris.gz", gzip.compress(b"TY  - JOUR\nER  - \n"), True),
        ("p.txt", b"Some prose.", True),
    ],
    ids=["gzip", "triples", "gzipped folder", "documents"],
)
def test_other_files_are_not_writable(tmp_path, name, content, is_folder):
    (tmp_path / name).write_bytes(content)
    assert not open_files(tmp_path if is_folder else tmp_path / name, OPTIONS).is_writable
