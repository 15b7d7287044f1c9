"""Reproduce the Extreme Classification Repository's tables for bibtex and delicious."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.comparing import Entry, compare
from benchmarks.report import duration, percent, table

_METRICS = ("P@1", "P@3", "P@5")
_PARABEL = "trees=3 branching=2 leaf_size=100 cost=0.5"


class Row(NamedTuple):
    name: str
    """In the published table."""
    method: str
    published: tuple[float, float, float]
    settings: str = ""


TABLES = {
    "bibtex": [
        Row("1-vs-All", "one-vs-all", (62.62, 39.09, 28.79)),
        Row("CPLST", "cplst", (62.38, 37.84, 27.62)),
        Row("FastXML", "fastxml", (63.42, 39.23, 28.86), "cost=8 trees=100"),
        Row("LEML", "leml", (62.54, 38.41, 28.21)),
        Row("MLRF", "mlrf", (62.81, 38.74, 28.45)),  # From table 2 of the FastXML paper.
        Row("Parabel", "label-tree", (64.53, 38.56, 27.94), _PARABEL),
        Row("PfastreXML", "pfastrexml", (63.46, 39.22, 29.14)),
        Row("SLEEC", "sleec", (65.08, 39.64, 28.87)),
        Row("kNN", "neighbours", (57.04, 34.38, 25.44)),
    ],
    "delicious": [
        Row("CPLST", "cplst", (65.31, 59.95, 55.31)),
        Row("FastXML", "fastxml", (69.61, 64.12, 59.27)),
        Row("LEML", "leml", (65.67, 60.55, 56.08)),
        Row("Parabel", "label-tree", (67.44, 61.83, 56.75), _PARABEL),
        Row("PfastreXML", "pfastrexml", (67.13, 62.33, 58.62), "tree_weight=0.95"),
        Row("SLEEC", "sleec", (67.59, 61.38, 56.56)),
        Row("kNN", "neighbours", (64.95, 58.89, 54.11)),
    ],
}
_ALSO_WITH_DEFAULTS = "bibtex"


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", action="append", choices=TABLES, help="repeatable (default: both)")


def run(options: Namespace) -> Iterator[str]:
    for name in options.set or TABLES:
        rows = TABLES[name]
        if name == _ALSO_WITH_DEFAULTS:
            rows = [each for row in rows for each in dict.fromkeys([row, row._replace(settings="")])]
        results = _compare(options.data / name, rows, options.threads)
        yield f"{name}: means over the splits, and in brackets the difference from the published figure."
        yield table([_beside(row, result) for row, result in zip(rows, results, strict=True)])


def _compare(folder: Path, rows: list[Row], threads: int) -> list[dict[str, Any]]:
    entries = [Entry(row.method + ("-set" if row.settings else ""), row.method, row.settings) for row in rows]
    return compare([folder / "trSplit.txt.gz", "--test", folder / "tstSplit.txt.gz"], entries, threads)


def _beside(row: Row, result: dict[str, Any]) -> dict[str, str]:
    ours = result["metrics"]
    return {
        "published row": row.name,
        "method": f"`{row.method}`",
        "settings": f"`{row.settings}`" if row.settings else "defaults",
        **{
            metric: f"{percent(ours[metric])} ({100 * ours[metric] - theirs:+.2f})"
            for metric, theirs in zip(_METRICS, row.published, strict=True)
        },
        "PSP@5": percent(ours["PSP@5"]),
        "train": duration(result["train_seconds"]),
    }
