"""Training on files of ready features, whatever their columns' sizes and order."""

import numpy as np
import pytest

from tagwright.core.runtime import Runtime
from tagwright.io.read import read_posts
from tagwright.tools.compare.splits import make_random_folds


def write_arff(path, columns, tags):
    """Write numeric columns by name, and each row's tag, which is 0 or 1."""
    header = ["@relation 'rows: -C 2'", "@attribute low {0,1}", "@attribute high {0,1}"]
    header += [f"@attribute {name} numeric" for name in columns]
    rows = (",".join(map(str, row)) for row in zip(1 - tags, tags, *columns.values(), strict=True))
    path.write_text("\n".join([*header, "@data", *rows]))
    return path


def measurements(seed):
    """Two small columns tell the tag. A large one is noise, and another is constant."""
    random = np.random.default_rng(seed)
    tags = random.integers(0, 2, 200)
    a, b = (0.001 * (1 + signal + 0.1 * random.random(200)) for signal in (tags, 1 - tags))
    return {"a": a, "b": b, "noise": random.uniform(500, 900, 200), "same": np.ones(200)}, tags


@pytest.fixture
def precision(cli, tmp_path):
    """P@1 on a test file, through a stored model."""

    def call(train, test, method="label-tree"):
        trained = cli("train", *train, "--method", method, "-o", tmp_path / "ready.model")
        assert trained.status == 0, trained.err
        return cli("evaluate", tmp_path / "ready.model", test, "--json").json()["P@1"]

    return call


@pytest.mark.parametrize("method", ["label-tree", "neighbours", "triggers"])
def test_a_large_column_does_not_drown_small_ones(precision, tmp_path, method):
    train, test = (write_arff(tmp_path / f"{seed}.arff", *measurements(seed)) for seed in (0, 1))
    assert precision([train], test, method) > 0.95


def swapped(seed):
    """The same measurements, with the two columns that tell the tag in each other's place."""
    columns, tags = measurements(seed)
    return {name: columns[name] for name in ("b", "a", "noise", "same")}, tags


def test_attributes_may_come_in_any_order(precision, tmp_path):
    plain = write_arff(tmp_path / "plain.arff", *measurements(0))
    other = write_arff(tmp_path / "other.arff", *swapped(1))
    columns, tags = swapped(2)
    test = write_arff(tmp_path / "test.arff", {"further": tags, **columns}, tags)
    assert precision([plain], test) > 0.95
    assert precision([plain, other], test) > 0.95


def test_the_files_of_a_split_keep_the_names(cli, precision, tmp_path):
    assert cli("split", write_arff(tmp_path / "all.arff", *measurements(0)), "-o", tmp_path).status == 0
    assert precision([tmp_path / "train.arff"], write_arff(tmp_path / "other.arff", *swapped(1))) > 0.95


def test_a_file_that_lacks_a_feature_is_refused(cli, precision, tmp_path):
    columns, tags = measurements(0)
    whole = write_arff(tmp_path / "whole.arff", columns, tags)
    lacking = write_arff(tmp_path / "lacking.arff", {"a": columns["a"]}, tags)
    precision([whole], whole)
    for command in (["evaluate", tmp_path / "ready.model"], ["train", "-o", tmp_path / "new.model", whole]):
        refused = cli(*command, lacking)
        assert refused.status == 2
        assert "the feature 'b' is in" in refused.err


def test_no_fold_scores_a_row_that_it_learnt(tmp_path):
    (tmp_path / "rows.txt").write_text("".join(f"{n} {n}:1\n" for n in range(10)) * 3)
    folds = make_random_folds(read_posts(tmp_path / "rows.txt"), 5, Runtime(1))
    assert [len(fold.held_out) for fold in folds] == [2] * 5
    assert not any(set(fold.held_out % 10) & set(fold.train % 10) for fold in folds)
