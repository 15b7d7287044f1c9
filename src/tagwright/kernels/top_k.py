"""The best k of a stream of scored ids, for each of many rows. The order of arrival does not matter."""

from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.memory import fast_full


class Best(NamedTuple):
    """Two (rows, k) arrays. Until `sort_best`, each row is a heap with its worst entry first."""

    ids: Ids
    scores: Floats

    @classmethod
    def empty(cls, rows: int, k: int) -> Self:
        return cls(fast_full((rows, k), -1, np.int32), fast_full((rows, k), -np.inf, np.float32))


@inline
def offer(best: Best, row: Any, candidate: Any, score: Any) -> None:
    if _worse(best.scores[row, 0], best.ids[row, 0], score, candidate):
        _sink(best.ids, best.scores, row, best.ids.shape[1], np.int32(candidate), np.float32(score))


@kernel
def sort_best(best: Best) -> None:
    """Put each row best first, ties by rising id, unfilled places last."""
    ids, scores = best
    for row in range(len(ids)):
        for last in range(ids.shape[1] - 1, 0, -1):
            moved, moved_score = ids[row, last], scores[row, last]
            ids[row, last], scores[row, last] = ids[row, 0], scores[row, 0]
            _sink(ids, scores, row, last, moved, moved_score)


@kernel
def best_sums(ids: Ids, scores: Floats, totals: Floats, best: Best) -> None:
    """Offer each distinct id of a row with the sum of its positive scores. `totals` is zeroed scratch."""
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            if ids[row, place] >= 0:
                totals[ids[row, place]] += scores[row, place]
        for candidate in ids[row]:
            if candidate >= 0 and totals[candidate] > 0:
                offer(best, row, candidate, totals[candidate])
                totals[candidate] = 0


@inline
def _worse(score: Any, candidate: Any, other_score: Any, other: Any) -> Any:
    return (score < other_score) | ((score == other_score) & (candidate > other))


@helper
def _sink(ids: Ids, scores: Floats, row: Any, size: int, candidate: Any, score: Any) -> None:
    """Put an entry in place of the worst among the first `size`."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _worse(scores[row, child + 1], ids[row, child + 1], scores[row, child], ids[row, child])
        if not _worse(scores[row, child], ids[row, child], score, candidate):
            break
        ids[row, at], scores[row, at] = ids[row, child], scores[row, child]
        at = child
    ids[row, at], scores[row, at] = candidate, score
