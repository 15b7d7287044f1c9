import gzip
import json

import pytest

import tagwright
from tagwright.errors import DataError, SettingsError
from tagwright.io.readers import ReadOptions, read_posts


def lines(*records):
    return gzip.compress("\n".join(map(json.dumps, records)).encode())


def test_either_matrix_of_a_pair_reads_both(saved):
    features = saved("3 2\n0:1 1:2\n\n1:3\n", "trn_X_Xf.txt")
    labels = saved(gzip.compress(b"3 9\n\n8:1.0 3:1.0\n0:1 4:0\n"), "trn_X_Y.txt.gz")
    for given in (features, labels, [features, labels]):
        posts = read_posts(given)
        assert posts.tag_lists() == [(), ("3", "8"), ("0",)]
        assert posts.features.to_scipy().toarray().tolist() == [[1, 2], [0, 0], [0, 3]]


def test_matrices_that_do_not_pair(saved):
    labels = saved("1 9\n3:1\n", "tst_X_Y.txt")
    with pytest.raises(DataError, match=r"put their features, tst_X_Xf\.txt, beside it"):
        read_posts(labels)
    saved("2 2\n0:1\n1:1\n", "tst_X_Xf.txt")
    with pytest.raises(DataError, match="has 1 rows, but"):
        read_posts(labels)


def test_json_with_labels_that_are_numbered_by_line(saved):
    post = {"uid": "a", "title": "R&amp;D", "content": "loaf", "target_ind": [1, 2], "target_rel": [1.0, 0.0]}
    train = saved(lines(post), "trn.json.gz")
    assert read_posts(train).columns == {"id": ["a"], "title": ["R&D"], "text": ["loaf"], "tags": [("1",)]}
    labels = saved(lines(*({"uid": "b", "title": title} for title in ("1", "rye", "oat"))), "lbl.json.gz")
    best = tagwright.train(train, "mp", vocabulary=labels).suggest("loaf")[0]
    assert (best.tag, best.id) == ("rye", "1")


def test_filtered_pairs_go_before_the_cut(saved):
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
def test_a_bad_filter_file(saved, pairs, message):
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
