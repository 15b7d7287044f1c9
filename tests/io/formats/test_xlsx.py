import io
import zipfile
from datetime import UTC, datetime

import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts, read_posts_with_reports, read_vocabulary


def test_cells_stay_what_they_were(saved, workbook):
    cells = ["007", 7, 7.0, "1.10", 1.1, "null", "NA", "#N/A", "=1+1", "c#", "🍞", 123456789012345]
    texts = ["007", "7", "7", "1.10", "1.1", "null", "NA", "#N/A", "=1+1", "c#", "🍞", "123456789012345"]
    posts = read_posts(saved(workbook([["ID", "Keywords"], *zip(cells, cells, strict=True)]), "posts.xlsx"))
    assert posts.columns == {"id": texts, "tags": [(text,) for text in texts]}


def test_the_table_is_found_below_a_title_and_behind_a_cover(saved, workbook):
    day = datetime(2024, 1, 31, 9, 30)
    table = [[], ["Posts"], [], [None, " Body ", "Tags", "Date"], [], [None, " loaf ", "a; b", day]]
    posts, [report] = read_posts_with_reports(saved(workbook([["Title"], ["Report"]], [], table), "export"))
    assert posts.columns == {
        "text": ["loaf"],
        "tags": [("a", "b")],
        "time": [day.replace(tzinfo=UTC).timestamp()],
    }
    assert report.notes[:2] == [
        "of 2 sheets, only 'Sheet3' is read",
        "the header is on row 4, and what is above it is left out",
    ]


def test_a_workbook_may_hold_a_vocabulary(saved, workbook):
    [entry] = read_vocabulary(saved(workbook([["tag", "deprecated"], [7, True]]), "tags.xlsx"))
    assert (entry.tag, entry.deprecated) == ("7", True)


def test_a_bad_row_has_the_sheets_own_number(saved, workbook):
    with pytest.raises(DataError, match=r"posts\.xlsx, row 5: in time"):
        read_posts(saved(workbook([[], [], ["text", "time"], [], ["loaf", "soon"]]), "posts.xlsx"))


def test_a_stray_cell_is_refused_before_its_rectangle_is_made(saved, workbook):
    rows = [["text"], *[[]] * 9_998, [*[None] * 16_383, "stray"]]
    with pytest.raises(DataError, match="reaches XFD10000"):
        read_posts(saved(workbook(rows), "posts.xlsx"))


def test_another_zip_file_is_named(saved):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("posts.csv", "text\nloaf")
    with pytest.raises(DataError, match="unpack it"):
        read_posts(saved(content.getvalue(), "posts.zip"))
