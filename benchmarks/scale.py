"""Time the label tree and PECOS on synthetic data of growing size."""

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import product, zip_longest
from pathlib import Path

from scipy import sparse

from benchmarks.matrices import describe
from benchmarks.matrix import PEERS, library_row
from benchmarks.peers import peers_python
from benchmarks.processes import measure
from benchmarks.report import duration, megabytes, percent, say, table
from benchmarks.synthetic import World
from benchmarks.workers.stages import add_up

_SIZES = (100_000, 1_000_000)
_QUERIES, _ASKED, _WARM_UP_POSTS = 20_000, 5000, 5000


def _matrix(posts: int, tags: int | None, options: Namespace, scratch: Path) -> Iterator[str]:
    folder = write_matrices(posts, scratch, tags)
    say("Running tagwright")
    libraries = [measure("ours.label_tree", options.threads, folder=folder)]
    for name in options.against:
        say(f"Running {name}")
        libraries.append(measure(PEERS[name], options.threads, peers_python(options.peers), folder=folder))
    yield f"Synthetic: {describe(folder)}."
    yield table([library_row(figures, libraries[0], folder) for figures in libraries])


def _text(posts: int, tags: int | None, options: Namespace, scratch: Path) -> Iterator[str]:
    world, model = World.extreme(posts, tags), scratch / "bench.model"
    train, test = scratch / "train.jsonl", world.write(scratch / "test.jsonl.gz", _ASKED, 1)
    # A small run first compiles the kernels.
    for size, each in ((_WARM_UP_POSTS, World.extreme(_WARM_UP_POSTS)), (posts, world)):
        each.write(train, size)
        say(f"Running {options.method} on {size:,} posts")
        trained = measure("stages.train", options.threads, files=[train], method=options.method, model=model)
    stages = [
        {
            "stage": name,
            "time": duration(spent["clock"]),
            "processor": duration(spent["processor"]),
            "peak memory so far": megabytes(spent["peak"]),
        }
        for name, spent in add_up(trained["stages"]).items()
    ]
    yield f"Synthetic: {options.method}, from raw text."
    yield table(stages)
    tested = measure("ours.evaluate_stored", options.threads, model=model, test=test)
    row = {
        "posts": f"{posts:,}",
        "tags": f"{world.tags:,}",
        "train": duration(trained["clock"]),
        "processor": duration(trained["processor"]),
        "peak memory": megabytes(trained["peak"]),
        "model": megabytes(model.stat().st_size),
        "P@1": percent(tested["P@1"]),
        "opening": duration(tested["open"]),
        "warm suggestion": duration(tested["warm"]),
    }
    yield table([row])


PARTS = {"matrix": _matrix, "text": _text}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    command.add_argument("--posts", type=int, action="append", help="repeatable (default: 100000, 1000000)")
    command.add_argument("--tags", type=int, action="append", help="for each --posts (default: as many)")
    command.add_argument("--against", nargs="*", choices=["pecos"], default=["pecos"], help="or no peer")
    command.add_argument("--method", default="label-tree", help="for the text (default: label-tree)")


def run(options: Namespace) -> Iterator[str]:
    sizes = options.posts or _SIZES
    tag_counts = (options.tags or [])[: len(sizes)]
    for part, (posts, tags) in product(options.part or PARTS, zip_longest(sizes, tag_counts)):
        with tempfile.TemporaryDirectory() as scratch:
            say(f"Making {posts:,} posts")
            yield from PARTS[part](posts, tags, options, Path(scratch))


def write_matrices(posts: int, folder: Path, tags: int | None = None) -> Path:
    world = World.extreme(posts, tags)
    matrices = (*world.posts(posts), *world.posts(_QUERIES, part=1))
    for name, matrix in zip(("X", "Y", "queries", "truth"), matrices, strict=True):
        sparse.save_npz(folder / f"{name}.npz", sparse.csr_matrix(matrix.to_scipy()), compressed=False)
    return folder
