"""The method and the reader that docs/extending.md shows work as it says."""

import importlib
import re
from pathlib import Path

import pytest

import tagwright
from tagwright.io import registry as readers
from tagwright.methods import registry as methods

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "extending.md").read_text(encoding="utf-8")
METHOD, READER = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def _example_modules(tmp_path, monkeypatch):
    (tmp_path / "term_votes.py").write_text(METHOD)
    (tmp_path / "todo.py").write_text(READER)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_new_method_learns_saves_and_serves_as_a_source(examples, tmp_path, monkeypatch):
    monkeypatch.setitem(methods._METHODS, "term-votes", "term_votes:TermVotes")
    train, test = examples / "cooking.jsonl", examples / "new-posts.jsonl"

    tagwright.train(train, "term-votes").save(tmp_path / "model")

    baseline = tagwright.train(train, "mp").evaluate(test)["P@1"]
    assert tagwright.load(tmp_path / "model").evaluate(test)["P@1"] > 2 * baseline
    assert "term-votes" in tagwright.train(train, include=["term-votes"]).info()["settings"]["sources"]


def test_the_manual_lists_the_default_sources():
    table = (DOCS / "auto.md").read_text(encoding="utf-8").split("| evidence | sources |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(.+?)`", table)) == set(methods.AUTO_SOURCES)


def test_the_new_reader_reads_posts_and_names_a_bad_line(saved, monkeypatch):
    reader = importlib.import_module("todo").TodoReader()
    monkeypatch.setattr(readers, "READERS", (reader, *readers.READERS))

    tagger = tagwright.train(saved("Water the beans +garden\nPay the rent +money\n", "tasks.todo"))

    assert tagger.suggest("Pick the beans")[0].tag == "garden"
    with pytest.raises(tagwright.DataError, match=r"line 2.*has no project"):
        tagwright.train(saved("Water the beans +garden\nSleep\n", "bad.todo"))
