import json
import logging
import pickle
import sys

import pytest

from tagwright import DataError
from tagwright.core.posts import SKIPPED, Posts
from tagwright.core.strings import SpilledTexts
from tagwright.io.readers import ReadOptions, read_in_runs, read_posts, read_shelved

SKIPPING = ReadOptions(skip_bad_rows=True)


def written(folder, name, lines):
    (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return folder / name


@pytest.mark.parametrize("size", [3, 4, 6, 7])
def test_runs_add_up_to_the_whole_and_each_choice_is_told_once(tmp_path, size, caplog):
    rows = ["a,x;y,13/01/2024", "b,y,02/01/2024", "c,,", "d,ice cream,03/02/2024", "e,z,", "f,x;z,04/05/2024"]
    path = written(tmp_path, "posts.csv", ["body,known,time,spare", *(f"{row}," for row in rows)])
    caplog.set_level(logging.INFO)
    whole, told = read_posts(path), list(caplog.messages)
    caplog.clear()
    runs = list(read_in_runs(path, size=size))
    assert max(map(len, runs)) == min(size, 6)
    joined = Posts.concatenate(runs)
    assert (joined.columns["known"], joined.columns["text"]) == (
        whole.columns["known"],
        whole.columns["text"],
    )
    assert str(joined.times()) == str(whole.times())
    assert sorted(caplog.messages) == sorted(told)


def test_a_run_is_given_before_the_next_is_read(tmp_path):
    runs = read_in_runs(written(tmp_path, "posts.jsonl", ['{"text": "a"}', '{"text": "b"}', "{"]), size=2)
    assert next(runs).columns == {"text": ["a", "b"]}
    with pytest.raises(DataError, match="line 3"):
        next(runs)


def test_the_first_run_is_let_go_like_any_other(tmp_path):
    runs = read_in_runs(written(tmp_path, "posts.jsonl", ['{"text": "a"}'] * 9), size=2)
    first, second, *_ = (next(runs).columns["text"] for _ in range(4))
    holders = [sys.getrefcount(texts) for texts in (first, second)]
    assert holders[0] == holders[1]


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_a_skipped_row_keeps_its_place(tmp_path, size, caplog):
    good, late = (
        json.dumps({"id": name, "text": "a"} | more) for name, more in (("g", {}), ("l", {"time": "?"}))
    )
    path = written(tmp_path, "posts.jsonl", [good, "{", late, good, good, late, "{"])
    runs = list(read_in_runs(path, SKIPPING, size))
    assert [name for run in runs for name in run.strings("id")] == ["g", "", "l", "g", "g", "l", ""]
    marks = [mark for run in runs for mark in run.columns.get(SKIPPED, [False] * len(run))]
    assert marks == [False, True, True, False, False, True, True]
    assert "read 3 and skipped 4 bad rows, from line 2" in caplog.text


def test_triples_are_grouped_across_runs(tmp_path):
    path = written(tmp_path, "triples.csv", ["user,item,tag", "u,i,a", "v,i,b", "u,i,c"])
    (posts,) = read_in_runs(path, size=2)
    assert posts.tag_lists() == [("a", "c"), ("b",)]


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_shelved_posts_are_the_same_posts(tmp_path, size):
    rows = [
        {"text": "<p>Größe &amp; 面包</p>", "tags": "ice cream", "time": "01/02/2024"},
        {"text": {"no": "text"}, "tags": "a"},
        {"text": "half an emoji \ud83d", "tags": ["a", 7], "user": "u"},
        {"title": "A late title", "tags": "a;b", "time": "?"},
        {"title": "Kept", "tags": "b;c", "time": "13/02/2024", "user": 7},
    ]
    path = written(tmp_path, "posts.jsonl", map(json.dumps, rows * 2))
    other = written(tmp_path, "more.csv", ["text,tags", "flat loaf,bread"])
    for source in (path, [other, path]):
        shelved, whole = read_shelved(source, SKIPPING, size), read_posts(source, SKIPPING)
        assert isinstance(shelved.columns["text"], SpilledTexts)
        for got, wanted in ((shelved, whole), (shelved.take([2, 0]), whole.take([2, 0]))):
            assert as_lists(got) == as_lists(pickle.loads(pickle.dumps(got))) == as_lists(wanted)
    assert shelved.strings("title")[-1] == "Kept"


def as_lists(posts):
    return {name: list(map(str, column)) for name, column in posts.columns.items()}
