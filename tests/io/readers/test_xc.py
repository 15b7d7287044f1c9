import pytest

from tagwright.errors import DataError
from tagwright.io.readers import read_posts


def read(saved, text):
    posts = read_posts(saved(text, "train.txt"))
    return posts.tag_lists(), posts.features.to_scipy().toarray().tolist()


def test_rows_may_lack_labels_or_features_and_be_unsorted(saved):
    tags, features = read(saved, "5 3 20\r\n3,17 2:0.5 0:-2e0\r\n 1:4\r\n7\r\n\r\n07 2\r\n\r\n")
    assert tags == [("3", "17"), (), ("7",), (), ("7",)]
    assert features == [[-2, 0, 0.5], [0, 4, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("header", ["", "2 2 2\n"])
def test_blank_lines_that_no_header_counts_are_not_posts(saved, header):
    assert read(saved, header + "0 1:1\n\n1 0:2\n") == ([("0",), ("1",)], [[0, 1], [2, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 3 2\n2 0:1", "line 2: label 2 is not among the 2"),
        ("1 3 2\n1 3:1", "line 2: feature 3 is not among the 3"),
        ("1 3 2\n1 0:1 0:2", "line 2: a feature is given twice"),
        ("1 3 2\n1 0:nan", "line 2: cannot read"),
        ("1 3 2\n1 -1:1", "line 2: cannot read"),
        ("1 3 2\n1 0:1e", "line 2: .* not a number"),
        ("1 3 2\n1 0:1e19", "line 2: .* is beyond"),
        ("2 3 2\n1 0:1", "promises 2 rows, but there are 1"),
        ("1 3 2\n1 0:1\n1 0:1", "promises 1 rows, but there are 2"),
        ("1 99999999999 2\n1 0:1", "line 1: at most"),
        ("1 3\n0:1", "line 1: the header has two numbers"),
    ],
)
def test_a_bad_file_is_refused(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved, text)


def test_bibtex(shared_data):
    posts = read_posts(shared_data / "bibtex" / "train.txt.gz")
    assert (len(posts), posts.features.height, posts.features.width) == (4880, 4880, 1836)
    assert {tag for tags in posts.tag_lists() for tag in tags} == set(map(str, range(159)))
