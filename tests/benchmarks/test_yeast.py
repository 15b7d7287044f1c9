"""The yeast benchmark, on a small planted file."""

import numpy as np
import pytest
from scipy.io import savemat

from benchmarks.__main__ import main
from benchmarks.yeast import average_precisions


def test_average_precision_leaves_out_rows_without_labels():
    truth = np.array([[1, 0, 1], [0, 0, 0]], bool)
    assert average_precisions(truth, np.array([[3, 2, 1], [1, 2, 3]])) == pytest.approx([(1 + 2 / 3) / 2])
    assert average_precisions(truth, np.ones((2, 3))) == pytest.approx([2 / 3])


def test_planted_labels_are_learnt_and_the_false_ones_found(tmp_path, capsys):
    truth = np.eye(4, dtype=np.uint8)[np.arange(200) % 4]
    candidates = truth | (np.random.default_rng(0).random(truth.shape) < 0.1)
    (tmp_path / "pml-yeast").mkdir()
    matrices = {"data": truth, "target": truth.T, "partial_labels": candidates.T}
    savemat(tmp_path / "pml-yeast" / "YeastCC.mat", matrices)
    assert main(["yeast", "--set=YeastCC", f"--data={tmp_path}", "--threads=1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    cells = dict(map(str.strip, line.split("|")[1:3]) for line in lines if "|" in line)
    assert cells["`fpml`"] == cells["`one-vs-all`, tuned"] == "100.0 ± 0.0"
    assert cells["`fpml`: its confidence"] == "1.000"
    assert cells["Schirn, published"] == "66.5"


def test_absent_data_is_one_line(tmp_path, capsys):
    assert main(["yeast", f"--data={tmp_path}"]) == 2
    assert "--data" in capsys.readouterr().err
