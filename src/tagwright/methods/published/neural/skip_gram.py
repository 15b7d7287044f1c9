"""Vectors that are learnt before the network is: of words, of tags, and of the nodes of a graph."""

from collections.abc import Callable

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.skip_gram import WIDTH, random_walks, train_skip_gram
from tagwright.kernels.sparse import Csr

_ROUNDS, _WALK_LENGTH = 10, 40
_RATE = 0.025
_NOISE = 1 << 20


def word2vec(indptr: Offsets, items: Ids, count: int, random: np.random.Generator) -> Floats:
    """(count, 64) from sequences of items."""
    return _learnt(lambda: (indptr, items), np.bincount(items, minlength=count), random)


def node2vec(graph: Csr, random: np.random.Generator) -> Floats:
    """(nodes, 64) from a symmetric matrix. With p = q = 1, a step goes to any neighbour alike."""

    def walks() -> tuple[Offsets, Ids]:
        starts = random.permutation(np.flatnonzero(graph.lengths())).astype(np.int32)
        steps = np.empty((len(starts), _WALK_LENGTH), np.int32)
        random_walks(graph, starts, random.random(steps.shape, np.float32), steps)
        return np.arange(len(starts) + 1, dtype=np.int64) * _WALK_LENGTH, steps.ravel()

    return _learnt(walks, graph.lengths(), random)


def _learnt(draw: Callable[[], tuple[Offsets, Ids]], uses: Offsets, random: np.random.Generator) -> Floats:
    """Centred, and of length 1. What is never used gets zeros."""
    if not uses.any():
        return np.zeros((len(uses), WIDTH), np.float32)
    own = (random.random((2 * len(uses), WIDTH // 2), np.float32) - 0.5) / WIDTH
    other, weights = np.zeros_like(own), uses**0.75
    noise = random.choice(len(uses), min(_NOISE, 64 * len(uses)), p=weights / weights.sum()).astype(np.int32)
    for done in range(_ROUNDS):
        train_skip_gram(*draw(), noise, _RATE * (1 - done / _ROUNDS), int(random.integers(2**62)), own, other)
    vectors = own.reshape(len(uses), WIDTH)
    return l2_normalise((vectors - vectors[uses > 0].mean(0)) * (uses > 0)[:, None])
