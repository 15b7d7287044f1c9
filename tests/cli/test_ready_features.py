"""Training on files of ready features, whatever their columns' sizes and order."""

import numpy as np
import pytest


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


@pytest.mark.parametrize("method", ["label-tree", "neighbours"])
def test_a_large_column_does_not_drown_small_ones(precision, tmp_path, method):
    train, test = (write_arff(tmp_path / f"{seed}.arff", *measurements(seed)) for seed in (0, 1))
    assert precision([train], test, method) > 0.95
