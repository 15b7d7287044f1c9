"""The label tree on synthetic data of growing size, with as many tags as posts, beside PECOS."""

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from scipy import sparse

from benchmarks.matrices import describe
from benchmarks.matrix import PEERS, contender_row
from benchmarks.peers import peers_python
from benchmarks.processes import measure
from benchmarks.report import say, table
from benchmarks.synthetic import World

_SIZES = (100_000, 1_000_000)
_QUERIES = 20_000


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--posts", type=int, action="append", help="repeatable (default: 100000, 1000000)")
    command.add_argument("--against", nargs="*", choices=["pecos"], default=["pecos"], help="or no peer")


def run(options: Namespace) -> Iterator[str]:
    for posts in options.posts or _SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            say(f"Making {posts:,} posts")
            folder = write_matrices(posts, Path(scratch))
            say("Running tagwright")
            contenders = [measure("ours.label_tree", options.threads, folder=folder)]
            for name in options.against:
                say(f"Running {name}")
                contenders.append(
                    measure(PEERS[name], options.threads, peers_python(options.peers), folder=folder)
                )
            yield f"Synthetic: {describe(folder)}."
            yield table([contender_row(figures, contenders[0], folder) for figures in contenders])


def write_matrices(posts: int, folder: Path) -> Path:
    world = World(tags=posts, words=posts // 2)
    matrices = (*world.posts(posts), *world.posts(_QUERIES, part=1))
    for name, matrix in zip(("X", "Y", "queries", "truth"), matrices, strict=True):
        sparse.save_npz(folder / f"{name}.npz", sparse.csr_matrix(matrix.to_scipy()), compressed=False)
    return folder
