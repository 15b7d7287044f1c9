import pytest

from tagwright.errors import DataError, SettingsError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions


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
def test_bad_options_are_refused(options):
    with pytest.raises(SettingsError):
        ReadOptions(**options)


def test_a_named_column_wins_and_must_exist():
    rows = [{"title": "a", "text": "b"}]
    assert read_posts(rows, ReadOptions(columns={"text": "Title"})).columns == {"text": ["a"]}
    with pytest.raises(DataError, match="no column is named 'body'"):
        read_posts(rows, ReadOptions(columns={"text": "body"}))


@pytest.mark.parametrize(
    "header",
    [
        "post_title,post_content,post_tags",
        "Title,Abstract Note,Manual Tags",
        "Title,Abstract,Author Keywords",
    ],
)
def test_column_names_of_blogs_and_bibliographies_are_known(saved, header):
    columns = read_posts(saved(f"{header}\nRye,loaf,a; b\n")).columns
    assert columns == {"title": ["Rye"], "text": ["loaf"], "tags": [("a", "b")]}
