import logging
import subprocess
import sys

import numpy as np
import pytest

from tagwright.errors import DataError
from tagwright.io.read import read_posts


def test_several_files_are_joined_in_order(saved):
    posts = read_posts(
        [saved("title\nfirst\n"), saved("", "empty.csv"), saved('{"text": "second"}', "b.jsonl")]
    )
    assert posts.columns == {"title": ["first", ""], "text": ["", "second"]}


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
def test_data_of_a_wrong_type_is_refused(given, message):
    with pytest.raises(DataError, match=message):
        read_posts(given)


def test_choices_are_logged(caplog):
    with caplog.at_level(logging.INFO, "tagwright"):
        read_posts([{"Body": "a", "tags": "b;c", "views": 3}])
    assert caplog.messages == [
        "the posts: the column 'Body' is read as text",
        "the posts: columns not read: 'views'",
        "the posts: tags are separated by ';'",
    ]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_pandas_and_polars_frames_are_read(library):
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


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frames_numbers_keep_their_spelling(library):
    columns = {"id": np.array([7, 1e16, np.nan]), "tags": np.array([1.1, 7, np.nan], np.float32)}
    posts = read_posts(pytest.importorskip(library).DataFrame(columns))
    assert posts.columns == {"id": ["7", "10000000000000000", ""], "tags": [("1.1",), ("7",), ()]}
