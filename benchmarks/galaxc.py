"""Compare GalaXC with the label tree, with and without known tags, and switch off its parts one at a time.

For warm start, half of each test post's tags are known, and R@5 is of the others. The shortlist's recall is
the share of a post's tags that reach the final ranking.
"""

import json
import random
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.corpus import Corpus, read_posts
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, say, table
from benchmarks.workers.measuring import Figures

ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "label-tree": ("label-tree", {}),
    "whole": ("galaxc", {}),
    "no-token-training": ("galaxc", {"token_passes": 0}),
    **{
        f"no-{part}": ("galaxc", {part: False})
        for part in ("names", "graph", "attention", "hints", "votes", "overlap")
    },
    "no-hard-negatives": ("galaxc", {"refining_passes": 0}),
}
_TRAINING_POSTS_PER_TEST_POST = 5


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="se-physics", help="(default: se-physics)")
    command.add_argument("--titles", action="store_true", help="read only the posts' titles")
    command.add_argument("--posts", type=int, help="train on this many, and test on a fifth as many")
    command.add_argument("--encoder", default="", help="for GalaXC (default: none)")
    command.add_argument("--static", action="store_true", help="use the encoder's static form")
    command.add_argument("--row", action="append", choices=ROWS, help="repeatable (default: all)")


def run(options: Namespace) -> Iterator[str]:
    corpus, rows = Corpus(options.data / options.set), []
    encoding = {"encoder": options.encoder, "static": options.static}
    n_test = options.posts and options.posts // _TRAINING_POSTS_PER_TEST_POST
    with tempfile.TemporaryDirectory() as scratch:
        train = _write(corpus.training(), options.posts, options.titles, Path(scratch, "train.jsonl"))
        test = _write([corpus.file("test")], n_test, options.titles, Path(scratch, "test.jsonl"))
        for name in options.row or ROWS:
            say(f"Running {name} on {options.set}")
            method, settings = ROWS[name]
            figures = measure(
                "ours.cold_and_warm",
                options.threads,
                files=[train],
                test=test,
                method=method,
                # A sample would leave most of the listed tags without a post.
                vocabulary=None if options.posts else corpus.optional("labels"),
                settings=settings | (encoding if method == "galaxc" else {}),
            )
            rows.append(_row(name, figures))
    yield f"{options.set}, scored on test. Warm R@5 is of the tags that are left when half are known."
    yield table(rows)


def _write(files: list[Path], count: int | None, titles: bool, path: Path) -> Path:
    posts = [post for file in files for post in read_posts(file)]
    if count and count < len(posts):
        posts = random.Random(0).sample(posts, count)
    kept = ({"title": post.get("title"), "tags": post["tags"]} if titles else post for post in posts)
    path.write_text("".join(json.dumps(post) + "\n" for post in kept))
    return path


def _row(name: str, figures: Figures) -> dict[str, str]:
    metrics = ("P@1", "nDCG@5", "PSP@5", "cold R@5", "warm R@5", "shortlist's recall")
    return {
        "method": name,
        **{metric: percent(figures[metric]) if metric in figures else "" for metric in metrics},
        "train": duration(figures["train"]),
        "processor time": duration(figures["processor"]),
        "peak memory": megabytes(figures["peak"]),
    }
