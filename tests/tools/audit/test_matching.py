"""Matching findings that a spreadsheet has changed, or that belong to other data."""

import csv
import io
import json
from unicodedata import normalize

import pytest
import xlsxwriter

from tagwright import DataError
from tagwright.io.read import read_posts
from tagwright.tools.audit.findings import Finding, format_findings
from tagwright.tools.audit.matching import PostIndex


def tags_in(copy):
    return [json.loads(line).get("tags") for line in copy.splitlines()]


def format_rows(posts, *findings):
    """Return the CSV rows that `audit` would write for each (row, tag, finding)."""
    index = PostIndex(read_posts(posts))
    lines = format_findings(
        Finding(row, index.make_reference(row), index.headings[row], tag, kind, 0.75, "Because; of, this.")
        for row, tag, kind in findings
    )
    return list(csv.reader(lines))[1:]


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding, "replace")


def as_xlsx(rows):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return packed.getvalue()


WAYS_TO_SAVE = {
    "untouched": as_csv,
    "bom": lambda rows: as_csv(rows, "utf-8-sig"),
    "utf-16 tabs": lambda rows: as_csv(rows, "utf-16", delimiter="\t"),
    "european": lambda rows: as_csv(
        [[cell.replace("0.75", "0,75") for cell in row] for row in rows], "cp1252", delimiter=";"
    ),
    "rearranged": lambda rows: as_csv([["note", *rows[0][::-1]], *(["", *row[::-1]] for row in rows[:0:-1])]),
    "apostrophes dropped": lambda rows: as_csv([[cell.removeprefix("'") for cell in row] for row in rows]),
    "curled and decomposed": lambda rows: as_csv(
        [[*row[:4], normalize("NFD", row[4].replace("'", "’"))] for row in rows]
    ),
    "xlsx": as_xlsx,
    "xlsx opened as cp1252": lambda rows: as_xlsx(
        [[cell.encode().decode("cp1252") for cell in row] for row in rows]
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_findings_apply_however_they_were_saved(apply, tmp_path, way):
    posts = [
        {"id": "007", "title": 'Crème "brûlée"', "tags": ["thé", "1.10", "1.1"]},
        {"id": "7", "title": "Хлеб", "tags": ["=sum", "чай", "1.10"]},
        {"id": "@x", "title": "same", "tags": ["a", "b"]},
        {"id": "@x", "title": "same", "tags": ["a", "b"]},
        {"text": "no id", "tags": ["a"]},
        {"id": "post 1", "tags": ["a"]},
    ]
    doubtful = [(0, "thé"), (0, "1.10"), (1, "=sum"), (1, "чай"), (3, "a")]
    rows = format_rows(
        posts, *((*each, "doubtful") for each in doubtful), (4, "1.10", "missing"), (5, "b", "missing")
    )
    assert [row[0] for row in rows[3:]] == ["7", "'@x (post 4)", "post 5", "post 1 (post 6)"]
    (tmp_path / "back").write_bytes(WAYS_TO_SAVE[way]([["id", "tag", "finding", "score", "reason"], *rows]))
    copy = apply(posts, tmp_path / "back")
    assert tags_in(copy) == [["1.1"], ["1.10"], ["a", "b"], ["b"], ["a", "1.10"], ["a", "b"]]


CHANGED_CELLS = [
    ("007", "7"),
    ("007", "'007"),
    ("1.10", "1.1"),
    ("1.10", "1,1"),
    ("1.200", "1200"),
    ("123456789012345678", "1.23457E+17"),
    ("123456789012345678", "1,23E+17"),
    ("123456789012345678", "123456789012345000"),
    ("1234567890", "1.23E+09"),
    ("12e45", "1.20E+46"),
    ("1-2", "2-Jan"),
    ("1-2", "01/02/2026"),
    ("1-2", "2026-02-01 00:00:00"),
    ("sept2", "02-Sep"),
    ("2024-01-05", "1/5/2024"),
    ("2024-01-05", "45296"),
    ("true", "TRUE"),
    ("true", "WAHR"),
]


@pytest.mark.parametrize(("original", "cell"), CHANGED_CELLS)
def test_a_changed_cell_is_restored_without_the_reason(apply, original, cell):
    posts = [{"id": original, "tags": ["a", original]}, {"id": "x", "tags": ["a"]}]
    rows = [(cell, "a", "doubtful"), ("x", cell, "missing")]
    assert tags_in(apply(posts, rows)) == [[original], ["a", original]]


@pytest.mark.parametrize(
    ("first", "second", "cell", "cause"),
    [
        ("007", "7", "7", "a spreadsheet may have changed it"),
        ("123456789012345678", "123456789012345679", "1.23457E+17", "rounded a long number"),
        ("1-2", "2-1", "2-Jan", "made a date"),
        ("1-2", "01/02/2026", "01/02/2026", "made a date"),
        ("чай", "сок", "???", "lost characters"),
    ],
)
def test_of_two_originals_only_the_reason_can_choose(apply, first, second, cell, cause):
    posts = [
        {"id": first, "title": "one", "tags": ["a"]},
        {"id": second, "title": "two", "tags": ["a", first, second]},
    ]
    with pytest.raises(DataError, match=f"findings.csv, line 2: the id .*{cause}.* may mean"):
        apply(posts, [(cell, "a", "doubtful")])
    with pytest.raises(DataError, match=f"line 2: the tag .*{cause}.* may mean"):
        apply(posts, [(f"{second} (post 2)", cell, "doubtful")])
    (row,) = format_rows(posts, (0, "a", "doubtful"))
    assert tags_in(apply(posts, [(cell, *row[1:])])) == [[], posts[1]["tags"]]


def test_posts_that_nothing_else_tells_apart_go_by_number():
    posts = [{"id": post_id, "title": "same", "tags": ["a"]} for post_id in ("007", "7", "8")]
    rows = format_rows(posts, *((row, "a", "doubtful") for row in range(3)))
    assert [row[0] for row in rows] == ["007", "7 (post 2)", "8"]


def test_the_reason_restores_a_tag_from_any_date(apply, caplog):
    posts = [{"id": "a", "tags": ["x", "1.10"]}]
    (row,) = format_rows(posts, (0, "1.10", "doubtful"))
    assert tags_in(apply(posts, [("a", "01. Okt", *row[2:])])) == [["x"]]
    assert "'01. Okt' is '1.10'" in caplog.text


POSTS = [{"id": "1", "title": "Rye", "tags": ["rye"]}, {"id": "2", "title": "Tea", "tags": ["tea"]}]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("3", "tea", "missing"), "no post has the id '3'"),
        (("post 3", "tea", "missing"), "no post has the id"),
        (("#NAME?", "tea", "missing"), "run it as a formula"),
        (("1", "tea", "doubtful"), "does not have the tag"),
        (("1", "RYE", "missing"), "already has the tag"),
        (("1", "oats", "missing", "0.9"), "clear the row's score"),
        (("1", "2-Jan", "missing"), "made a date"),
        (("1", "tea", "missing", "0.9", 'So. Post: "Tea"'), "is 'Rye', but the reason quotes 'Tea'"),
        (("1", "tea", "no"), "neither doubtful nor missing"),
        (("", "tea", "missing"), "has no id"),
    ],
)
def test_a_row_that_does_not_fit_is_named_and_nothing_is_format_rows(apply, tmp_path, row, words):
    with pytest.raises(DataError, match=f"findings.csv, line 3: .*{words}"):
        apply(POSTS, [("2", "rye", "missing"), row])
    assert not (tmp_path / "copy-posts.jsonl").exists()


def test_a_reviewer_can_add_rows_and_repeat_them(apply):
    assert tags_in(apply(POSTS, [("1", "oats", "Missing")] * 2)) == [["rye", "oats"], ["tea"]]


def test_posts_without_ids_that_have_moved_are_caught(apply):
    posts = [{"text": text, "tags": ["a", "b"]} for text in ("one", "two")]
    with pytest.raises(DataError, match="data has changed"):
        apply(posts[::-1], format_rows(posts, (0, "a", "doubtful")))


@pytest.mark.parametrize("tag", ["2024", "why?", "1-2"])
def test_a_new_tag_that_looks_converted_needs_an_apostrophe(apply, caplog, tag):
    with pytest.raises(DataError, match="put an apostrophe in front"):
        apply(POSTS, [("1", tag, "missing")])
    copy = apply(POSTS, [("1", f"'{tag}", "missing"), ("1", "'tis", "missing")])
    assert f'["rye", "{tag}", "\'tis"]' in copy.decode()
    assert "put right" not in caplog.text
