import json

import pytest
import xlsxwriter

from tagwright import DataError

POSTS = [{"id": "1", "title": "Rye", "tags": ["rye"]}, {"id": "2", "title": "Tea", "tags": ["tea"]}]


def tags_in(copy):
    return [json.loads(line)["tags"] for line in copy.splitlines()]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"id,tags\n1,rye\n", "has no column tag"),
        (b"id,tag,finding\n", "has no findings"),
        (b"<!doctype html>", "neither CSV nor xlsx"),
    ],
)
def test_other_files_are_not_findings(apply, tmp_path, content, words):
    (tmp_path / "back.csv").write_bytes(content)
    with pytest.raises(DataError, match=words):
        apply(POSTS, tmp_path / "back.csv")


@pytest.mark.parametrize(
    ("names", "cells", "words"),
    [("keep", "no", "'no' in the added column 'keep'"), (",", "x,", "'x' in a column with no name")],
)
def test_a_column_that_may_hold_verdicts_is_refused(apply, tmp_path, names, cells, words):
    (tmp_path / "back.csv").write_text(f"id,tag,finding,{names}\n1,tea,missing,{cells}\n")
    with pytest.raises(DataError, match=f"line 2: has {words}.*delete the rows"):
        apply(POSTS, tmp_path / "back.csv")
    assert not (tmp_path / "copy-posts.jsonl").exists()


def test_an_added_column_that_is_empty_does_no_harm(apply, tmp_path):
    (tmp_path / "back.csv").write_text("id,tag,finding,keep,,\n1,tea,missing,,,\n")
    assert tags_in(apply(POSTS, tmp_path / "back.csv")) == [["rye", "tea"], ["tea"]]


@pytest.mark.parametrize("mark", ["hidden", "struck through", None])
def test_a_row_that_is_hidden_or_struck_through_is_refused(apply, tmp_path, mark):
    with xlsxwriter.Workbook(tmp_path / "back.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "tag", "finding"])
        sheet.write_row(1, 0, ["1", "tea", "missing"], book.add_format({"bold": True}))
        style = book.add_format({"font_strikeout": mark == "struck through"})
        sheet.write_row(2, 0, ["2", "rye", "missing"], style)
        sheet.set_row(2, options={"hidden": mark == "hidden"})
        sheet.set_row(3, options={"hidden": True})
    if mark:
        with pytest.raises(DataError, match=f"row 3: is {mark}"):
            apply(POSTS, tmp_path / "back.xlsx")
    else:
        assert tags_in(apply(POSTS, tmp_path / "back.xlsx")) == [["rye", "tea"], ["tea", "rye"]]
