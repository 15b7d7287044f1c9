import csv
import json

import pytest

from tagwright.io.schema import ReadOptions
from tagwright.tools.audit.corrections import apply_findings


@pytest.fixture
def apply(tmp_path):
    """Return a function that applies findings (a file, or rows of cells) to data, and returns the copy."""

    def call(data, findings, name="posts.jsonl", output=None, **reading):
        if isinstance(data, list):
            data = "".join(json.dumps(post) + "\n" for post in data)
        original = data.encode() if isinstance(data, str) else data
        (tmp_path / name).write_bytes(original)
        if isinstance(findings, list):
            with (tmp_path / "findings.csv").open("w", encoding="utf-8", newline="") as file:
                header = ("id", "tag", "finding", "score", "reason")
                csv.writer(file).writerows([header, *((*row, "", "")[:5] for row in findings)])
            findings = tmp_path / "findings.csv"
        copy = tmp_path / (output or f"copy-{name}")
        apply_findings([tmp_path / name], findings, copy, ReadOptions(**reading))
        assert (tmp_path / name).read_bytes() == original
        return copy.read_bytes()

    return call
