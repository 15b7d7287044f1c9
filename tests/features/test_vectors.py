import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tagwright
from tagwright.cli.app import run
from tagwright.core.duplicates import content_hashes
from tagwright.core.vectors import list_numbers
from tagwright.errors import DataError
from tagwright.io.read import read_posts
from tagwright.io.schema import ReadOptions

CENTRES = dict(zip("abc", np.eye(3, 6), strict=True))


def make_posts(n_posts, **fields):
    random = np.random.default_rng(0)
    return [
        {"vector": (CENTRES[tag] + 0.1 * random.normal(size=6)).tolist(), "tags": [tag], **fields}
        for tag in "abc" * (n_posts // 3)
    ]


def read_vectors(data, **options):
    return list(map(list_numbers, read_posts(data, ReadOptions(**options)).strings("vector")))


@pytest.fixture(scope="module")
def tagger():
    return tagwright.train(make_posts(30))


@pytest.mark.parametrize(
    "cell",
    [
        [0.1, -2],
        (0.1, -2),
        np.array([0.1, -2], "f4"),
        "[0.1, -2]",
        "0.1 -2",
        "[ 0.1\n -2. ]",
        "{0.1,-2}",
        "1e-1;-2",
    ],
)
def test_a_vector_is_read_as_people_save_it(cell):
    assert read_vectors([{"vector": cell}, {"vector": None}, {"vector": []}]) == [[0.1, -2], [], []]


def test_files_and_frames_give_the_same_vectors(tmp_path):
    rows = [{"vector": [0.5, -2.0], "tags": "a"}, {"vector": None, "tags": "b"}]
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame(rows).write_ndjson(tmp_path / "a.jsonl")
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    for data in (*tmp_path.iterdir(), pl.DataFrame(rows), pd.DataFrame(rows)):
        assert read_vectors(data) == [[0.5, -2], []]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1, 2, 3], "3 numbers, but other posts have 2"),
        ([1, float("nan")], "missing, infinite"),
        ([1, None], "missing, infinite"),
        ([1, 1e30], "too large"),
        ([[1, 2]], "give one row"),
        ("one two", "not a list of numbers"),
        ("[0.1 ... 0.2]", "cut short"),
        ([0] * 20_000, "at most 16,384"),
    ],
)
def test_a_bad_vector_is_named_with_its_row(cell, message):
    with pytest.raises(DataError, match=f"row 2: in vector, .*{message}"):
        read_vectors([{"vector": [1, 2]}, {"vector": cell}, {"vector": [3, 4]}])


@pytest.mark.parametrize("cell", ["network", "CVSS:3.1/AV:N", 7, "7", ["email", "usb"], {"a": 1}, True])
def test_a_column_that_only_has_the_name_is_left_out(cell):
    assert read_vectors([{"text": "A flaw", "vector": cell}]) == [[]]


@pytest.mark.parametrize("method", ["auto", "label-tree", "one-vs-all", "vector-classifier"])
@pytest.mark.parametrize("fields", [{}, {"text": "The same words"}])
def test_vectors_tell_apart_what_the_words_do_not(method, fields, tmp_path):
    tagwright.train(make_posts(30, **fields), method).save(tmp_path / "a.model")
    tagger = tagwright.load(tmp_path / "a.model")
    for tag, centre in CENTRES.items():
        assert tagger.suggest(**fields, vector=1000 * centre)[0].tag == tag
    assert tagger.info()["posts"] == 30


def test_another_length_is_refused_everywhere(tagger):
    post = {"id": "x", "vector": [1, 2], "tags": ["a"]}
    calls = (tagger.suggest_many, tagger.evaluate, lambda posts: tagger.learn(posts[0], ["a"]))
    for call in (*calls, lambda _: tagger.suggest(vector=[1, 2])):
        with pytest.raises(DataError, match="2 numbers, but this model has learnt from 6"):
            call([post])


def test_retraining_learns_the_vectors_of_feedback(tagger, tmp_path):
    tagger.copy_in_memory().save(model := tmp_path / "a.model")
    tagger, centre = tagwright.load(model), np.eye(6)[5]
    for number in range(3):
        tagger.learn({"vector": centre + 0.1 * np.eye(6)[number]}, ["d"])
    assert tagger.suggest(vector=CENTRES["a"])[0].tag == "a"
    (data := tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, make_posts(30))))
    assert run(["train", str(data), "--from", str(model), "-o", str(model)]) == 0
    assert tagwright.load(model).suggest(vector=centre)[0].tag == "d"


def test_split_and_apply_keep_the_vectors(tmp_path):
    posts = [*make_posts(60), {"vector": CENTRES["b"].tolist(), "tags": []}]
    (data := tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    assert run(["split", str(data), "-o", str(tmp_path / "split")]) == 0
    parts = [tmp_path / "split" / name for name in ("train.jsonl", "test.jsonl")]
    assert sorted(read_vectors(parts)) == sorted(read_vectors(data))
    assert [change.added[0].tag for change in tagwright.apply(data, threshold=0.5)] == ["b"]


def test_a_vector_tells_posts_apart_only_if_they_have_nothing_else():
    posts = [{"text": text, "vector": [1, value]} for text in ("a loaf", "") for value in (0.5, 0.501)]
    hashes = content_hashes(read_posts([*posts, {"text": "a loaf"}]))
    assert hashes[0] == hashes[1] == hashes[4]
    assert len({*hashes[1:4]}) == 3
