"""The method and the reader that docs/extending.md shows work as it says."""

import importlib
import re
from pathlib import Path

import pytest

import tagwright
from tagwright.io import registry as readers
from tagwright.methods import registry as methods

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
METHOD, READER = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def _example_modules(tmp_path, monkeypatch):
    (tmp_path / "by_length.py").write_text(METHOD)
    (tmp_path / "todo.py").write_text(READER)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_new_method_trains_saves_and_serves_as_a_source(tmp_path, monkeypatch):
    monkeypatch.setitem(methods._METHODS, "by-length", "by_length:ByLength")
    posts = [{"text": "flat", "tags": ["short"]}, {"text": " ".join(map(str, range(99))), "tags": ["long"]}]

    tagwright.train(posts, "by-length").save(tmp_path / "model")

    suggestions = tagwright.load(tmp_path / "model").suggest_many(posts)
    assert [hits[0].tag for hits in suggestions] == ["short", "long"]
    assert "by-length" in tagwright.train(posts, include=["by-length"]).info()["settings"]["sources"]


def test_the_new_reader_reads_posts_and_names_a_bad_line(saved, monkeypatch):
    reader = importlib.import_module("todo").TodoReader()
    monkeypatch.setattr(readers, "READERS", (reader, *readers.READERS))

    tagger = tagwright.train(saved("Water the beans +garden\nPay the rent +money\n", "tasks.todo"))

    assert tagger.suggest("Pick the beans")[0].tag == "garden"
    with pytest.raises(tagwright.DataError, match=r"line 2.*has no project"):
        tagwright.train(saved("Water the beans +garden\nSleep\n", "bad.todo"))
