"""The harness's own logic. None of it needs the peers."""

import gzip
import json
import sys

import numpy as np
import pytest

from benchmarks import BenchmarkError
from benchmarks.__main__ import main
from benchmarks.corpus import Corpus
from benchmarks.matrices import prepare, score
from benchmarks.processes import execute, measure
from benchmarks.report import table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")

BREAD, COFFEE = {"title": "flat loaf", "tags": ["bread"]}, {"text": "sour espresso", "tags": ["coffee"]}


def write(corpus, part, posts):
    corpus.folder.mkdir(exist_ok=True)
    with gzip.open(corpus.folder / f"{part}.jsonl.gz", "wt") as file:
        file.writelines(json.dumps(post) + "\n" for post in posts)


@pytest.fixture
def corpus(tmp_path):
    corpus = Corpus(tmp_path / "kitchen")
    write(corpus, "train", [BREAD, COFFEE] * 5 + [{"text": "?", "tags": ["bread"]}])
    write(corpus, "test", [BREAD, COFFEE, COFFEE, {"text": "green leaves", "tags": ["tea"]}])
    return corpus


def test_a_run_prints_a_table_in_which_an_unseen_tag_is_a_miss(corpus, tmp_path, capsys):
    assert main(["--set=kitchen", f"--data={tmp_path}", f"--cache={tmp_path}", "--against"]) == 0
    output = capsys.readouterr().out
    headings, _, cells = (map(str.strip, line.split("|")) for line in output.splitlines() if "|" in line)
    row = dict(zip(headings, cells, strict=True))
    assert (row["rows"], row["P@1"], row["P@5"], row["train / ours"]) == ("4", "75.00", "15.00", "1.00x")
    assert "11 x 4" in output


def test_a_sample_is_scored_against_its_own_rows(corpus, tmp_path):
    folder = prepare(corpus, "test", False, tmp_path)
    assert score(folder, [[0], [1, 0]], step=2)["P@1"] == 1
    assert score(folder, [[], [1]], step=2)["P@1"] == 0.5


def test_omikuji_gets_no_row_without_features(corpus, tmp_path):
    header, *rows = (prepare(corpus, "test", False, tmp_path) / "train.txt").read_text().splitlines()
    assert (header, len(rows)) == ("10 4 2", 10)


def test_matrices_are_kept_until_the_data_changes(corpus, tmp_path):
    folder = prepare(corpus, "test", False, tmp_path)
    (folder / "X.npz").write_text("kept")
    assert (prepare(corpus, "test", False, tmp_path) / "X.npz").read_text() == "kept"
    write(corpus, "test", [BREAD])
    assert prepare(corpus, "test", False, tmp_path) != folder


def test_peak_memory_is_the_workers_own(corpus):
    ballast = np.ones(500_000_000, np.uint8)
    files = {part: corpus.file(part) for part in ("train", "test")}
    assert 1e7 < measure("peer_sklearn.text_features", 1, characters=False, **files)["peak"] < ballast.nbytes


def test_a_failed_process_shows_its_output():
    with pytest.raises(BenchmarkError, match="ended with 1:\nout of luck"):
        execute([sys.executable, "-c", "raise SystemExit('out of luck')"])


def test_a_missing_set_gets_one_line(tmp_path, capsys):
    assert main(["accuracy", f"--data={tmp_path}", "--set=nothing"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no train.jsonl.gz" in line


def test_tables_are_markdown():
    rows = [{"who": "ours", "time": "1 s"}, {"who": "theirs", "time": "10 s"}]
    assert table(rows) == "| who    | time |\n| ------ | ---: |\n| ours   |  1 s |\n| theirs | 10 s |"
