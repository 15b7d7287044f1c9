import gzip
import json

import pytest

import tagwright
from tagwright.errors import DataError, SettingsError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions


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


def test_bibtex_counts_match(shared_data):
    posts = read_posts(shared_data / "bibtex" / "train.txt.gz")
    assert (len(posts), posts.features.height, posts.features.width) == (4880, 4880, 1836)
    assert {tag for tags in posts.tag_lists() for tag in tags} == set(map(str, range(159)))


def lines(*records):
    return gzip.compress("\n".join(map(json.dumps, records)).encode())


def test_either_matrix_of_a_pair_reads_both(saved):
    features = saved("3 2\n0:1 1:2\n\n1:3\n", "trn_X_Xf.txt")
    labels = saved(gzip.compress(b"3 9\n\n8:1.0 3:1.0\n0:1 4:0\n"), "trn_X_Y.txt.gz")
    for given in (features, labels, [features, labels]):
        posts = read_posts(given)
        assert posts.tag_lists() == [(), ("3", "8"), ("0",)]
        assert posts.features.to_scipy().toarray().tolist() == [[1, 2], [0, 0], [0, 3]]


def test_matrices_that_do_not_pair_are_refused(saved):
    labels = saved("1 9\n3:1\n", "tst_X_Y.txt")
    with pytest.raises(DataError, match=r"put their features, tst_X_Xf\.txt, beside it"):
        read_posts(labels)
    saved("2 2\n0:1\n1:1\n", "tst_X_Xf.txt")
    with pytest.raises(DataError, match="has 1 rows, but"):
        read_posts(labels)


def test_json_labels_are_numbered_by_line(saved):
    post = {"uid": "a", "title": "R&amp;D", "content": "loaf", "target_ind": [1, 2], "target_rel": [1.0, 0.0]}
    train = saved(lines(post), "trn.json.gz")
    assert read_posts(train).columns == {"id": ["a"], "title": ["R&D"], "text": ["loaf"], "tags": [("1",)]}
    labels = saved(lines(*({"uid": "b", "title": title} for title in ("1", "rye", "oat"))), "lbl.json.gz")
    best = tagwright.train(train, "mp", vocabulary=labels).suggest("loaf")[0]
    assert (best.tag, best.id) == ("rye", "1")


def test_filtered_pairs_are_removed_before_the_top_k(saved):
    tagger = tagwright.train(saved("3 1 3\n0,1,2 0:1\n0,1 0:1\n0 0:1\n", "train.txt"), "mp")
    test = saved("3 1 3\n1 0:1\n0 0:1\n2 0:1\n", "test.txt")
    assert tagger.evaluate(test, 1)["P@1"] == pytest.approx(1 / 3)
    saved("0 0\n2 0\n2 1\n", "filter_labels_test.txt")
    assert tagger.evaluate([test, test], 1)["P@1"] == 1
    rows = tagger.suggest_many(test, 2)
    assert [[hit.tag for hit in hits] for hits in rows] == [["1", "2"], ["0", "1"], ["2"]]


def test_a_filter_file_counts_the_rows_that_are_skipped(saved):
    test = saved("3 1 3\nbad\n0 0:1\n2 0:1\n", "test.txt")
    saved("0 0\n2 1\n", "filter_labels_test.txt")
    assert read_posts(test, ReadOptions(skip_bad_rows=True)).tag_lists("excluded") == [(), ("1",)]


@pytest.mark.parametrize(("pairs", "message"), [("1 0", "row 1 is not among the 1"), ("0", "cannot read")])
def test_a_bad_filter_file_is_refused(saved, pairs, message):
    saved(pairs, "filter_labels_test.txt")
    with pytest.raises(DataError, match=f"filter_labels_test.txt, line 1: {message}"):
        read_posts(saved("1 1 3\n1 0:1\n", "test.txt"))


def test_any_of_the_splits_can_be_chosen(saved):
    saved("3 1 3\n0 0:1\n1 0:1\n2 0:1\n", "data.txt")
    rows = saved("1 3\n2 1\n", "trSplit.txt")
    second = ReadOptions(columns={"split": "2"})
    assert read_posts(rows).tag_lists() == [("0",), ("1",)]
    assert read_posts(rows, second).tag_lists() == [("2",), ("0",)]
    with pytest.raises(DataError, match="has no split '3'; give --column split= one of 1 to 2"):
        read_posts(rows, ReadOptions(columns={"split": "3"}))
    with pytest.raises(SettingsError, match="only for trSplit"):
        read_posts(saved("text,tags\na,b\n"), second)
