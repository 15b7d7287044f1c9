"""Measure this machine's memory bandwidth on one thread, and how near the lane solver comes to it.

Memory's rate is the best of four sums over a table of 1 GB. The solver's counts only the bytes that it reads
for margins, and not its updates.
"""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import sparse

import tagwright
from benchmarks.corpus import Corpus
from benchmarks.matrices import prepare
from benchmarks.report import duration, ratio, table
from benchmarks.workers.measuring import timed
from tagwright.kernels import solver
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import LANES, load, splat, store, zero_table

_ROW_BYTES, _ENTRY_BYTES = 4 * LANES, 8
_TABLE_ROWS = 1 << 23
"""A gigabyte, far beyond any cache."""
_SIZES = {"up to 1 MB": 1e6, "1 to 10 MB": 1e7, "over 10 MB": np.inf}


def add_options(command: ArgumentParser) -> None:
    command.add_argument("--set", default="tib-sid", help="the data set (default: tib-sid)")


def run(options: Namespace) -> Iterator[str]:
    rows = np.arange(_TABLE_ROWS, dtype=np.uint32)
    in_order, at_random = _bandwidth(rows), _bandwidth(np.random.default_rng(0).permutation(rows))
    yield (
        f"Reading rows of {_ROW_BYTES} bytes from memory: {in_order / 1e9:.1f} GB/s in order, "
        f"and {at_random / 1e9:.1f} GB/s at random."
    )
    folder = prepare(Corpus(options.data / options.set), "test", options.characters, options.cache)
    spent = _solving(*(sparse.load_npz(folder / name) for name in ("X.npz", "Y.npz")))
    yield f"The solver on {options.set}. Only the reads for its margins are counted, and not its updates."
    yield table(
        [
            {
                "a node's weights": size,
                "time": duration(seconds),
                "GB/s": f"{read / seconds / 1e9:.1f}",
                "over memory's, in order": ratio(read / seconds, in_order),
                "at random": ratio(read / seconds, at_random),
            }
            for size in _SIZES
            for read, seconds in [np.sum(spent[size] or [(0, 0)], 0)]
            if seconds
        ]
    )


def _bandwidth(order: Any) -> float:
    rows = zero_table(_TABLE_ROWS)
    rows[:] = 1
    return float(rows.nbytes / min(timed(_sum_rows, rows, order)[1] for _ in range(4)))


@kernel
def _sum_rows(rows: Any, order: Any) -> None:
    total = splat(0)
    for row in order:
        total = total + load(rows, row)
    store(rows, 0, total)


def _solving(features: Any, tags: Any) -> dict[str, list[tuple[float, float]]]:
    """By the size of a block's table: the bytes that it read, and the seconds that it took."""
    spent, descend = defaultdict(list), solver._descend

    def noted(rows: Any, *arguments: Any) -> None:
        _, seconds = timed(descend, rows, *arguments)
        order, weights = arguments[4], arguments[-2]
        read = rows.lengths()[order].sum() * (_ROW_BYTES // 2 + _ENTRY_BYTES)  # Its weights have 16 bits.
        weights = weights[: rows.width + rows.height]
        spent[next(size for size, most in _SIZES.items() if weights.nbytes <= most)].append((read, seconds))

    classifier = tagwright.TagClassifier(method="label-tree", threads=1)
    classifier.fit(features[:100], tags[:100])  # Loads the kernels.
    with patch.object(solver, "_descend", noted):
        classifier.fit(features, tags)
    return spent
