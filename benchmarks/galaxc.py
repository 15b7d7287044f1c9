"""Compare GalaXC with the label tree, with and without known tags, its graph and its attention.

For warm start, half of each test post's tags are known, and R@5 is of the others. The shortlist's recall is
the share of a post's tags that reach the final ranking.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from benchmarks.corpus import Corpus
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, say, table
from benchmarks.workers.measuring import Figures

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ROWS = {
    "label-tree": ("label-tree", {}),
    "whole": ("galaxc", {}),
    "no-attention": ("galaxc", {"attention": False}),
    "no-graph": ("galaxc", {"graph": False}),
    "refined": ("galaxc", {"refining_passes": 1}),
}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-physics", help="(default: se-physics)")
    command.add_argument("--encoder", default=_ENCODER, help=f"(default: {_ENCODER})")
    command.add_argument("--static", action="store_true", help="use the encoder's static form")
    command.add_argument("--row", action="append", choices=ROWS, help="repeatable (default: all)")


def run(options: Namespace) -> Iterator[str]:
    corpus, rows = Corpus(options.data / options.set), []
    encoding = {"encoder": options.encoder, "static": options.static}
    for name in options.row or ROWS:
        say(f"Running {name} on {options.set}")
        method, settings = ROWS[name]
        figures = measure(
            "ours.cold_and_warm",
            options.threads,
            files=corpus.training(),
            test=corpus.file("test"),
            method=method,
            vocabulary=corpus.optional("labels"),
            settings=settings | (encoding if method == "galaxc" else {}),
        )
        rows.append(_row(name, figures))
    yield f"{options.set}, scored on test. Warm R@5 is of the tags that are left when half are known."
    yield table(rows)


def _row(name: str, figures: Figures) -> dict[str, str]:
    metrics = ("P@1", "nDCG@5", "PSP@5", "cold R@5", "warm R@5", "shortlist's recall")
    return {
        "method": name,
        **{metric: percent(figures[metric]) if metric in figures else "" for metric in metrics},
        "train": duration(figures["train"]),
        "peak memory": megabytes(figures["peak"]),
    }
