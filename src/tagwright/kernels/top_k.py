"""The candidates of a batch of queries, and the selection of each query's top k.

Ties go to the lower id, so a result does not depend on the order in which candidates arrive.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, Offsets, fast_full, to_offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, Indices, find_sorted, span


class TopK(NamedTuple):
    """The best k ids of each row. A row is a min-heap, with its worst entry first, until `sort_top_k`.

    Attributes:
        ids: (n_rows, k) int32, with -1 in an unfilled place.
        scores: (n_rows, k) float32, with minus infinity in an unfilled place.
    """

    ids: Ids
    scores: Floats

    @classmethod
    def empty(cls, n_rows: int, k: int) -> Self:
        ids, scores = np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32)
        _clear(ids, scores)
        return cls(ids, scores)


class Pairs(NamedTuple):
    """Sorted, distinct (row, column) pairs: usually each query of a batch with each of its candidate tags.

    Attributes:
        indptr: (n_rows + 1,) int64. Row `r` has the pairs from `indptr[r]` up to `indptr[r + 1]`.
        rows: (n_pairs,) int32.
        columns: (n_pairs,) int32.
    """

    indptr: Offsets
    rows: Ids
    columns: Ids

    @classmethod
    def distinct(cls, columns: Ids) -> Self:
        """Pair each row of an (n_rows, n) int32 array with its distinct values, leaving out -1."""
        ordered, indptr = columns.copy(), np.zeros(len(columns) + 1, np.int64)
        rows, found = np.empty(columns.size, np.int32), np.empty(columns.size, np.int32)
        ordered.sort()
        n_pairs = _list_distinct(ordered, indptr, rows, found)
        return cls(indptr, rows[:n_pairs].copy(), found[:n_pairs].copy())

    def where(self, keep: Mask) -> "Pairs":
        """Return the pairs for which `keep`, (n_pairs,), is true."""
        return Pairs(to_offsets(keep)[self.indptr], self.rows[keep], self.columns[keep])

    def top_k(self, scores: Floats, k: int) -> TopK:
        """Return each row's `k` columns with the highest `scores`, (n_pairs,) float32, best first."""
        top = TopK.empty(len(self.indptr) - 1, k)
        _push_pairs(self.rows, self.columns, scores, top)
        sort_top_k(top)
        return top

    def positions_in(self, lists: Ids) -> Ids:
        """Find each pair's column in its row's list.

        Args:
            lists: (n_rows, n) int32, such as the tags of a ranking.

        Returns:
            (n_pairs,) int32: the first position at which the column is listed, or -1.
        """
        positions: Ids = fast_full(len(self.columns), -1, np.int32)
        _find_positions(self.indptr, self.columns, lists, positions)
        return positions

    def find_ranks(self, ids: Ids, scores: Floats) -> Floats:
        """Find each pair in its row's ranking, whose (n_rows, k) `ids` and `scores` are sorted best first.

        Returns:
            (4, n_pairs) float32: its score or 0, its place or k, its row's best score, and its share of that.
        """
        ranks = np.zeros((4, len(self.columns)), np.float32)
        _find_ranks(self.indptr, self.columns, ids, scores, ranks)
        return ranks

    def lookup(self, table: Csr, keys: Ids) -> Floats:
        """Read `table[key, column]` for each pair, and each key of the pair's row.

        Args:
            table: (n_keys, n_columns), such as each user's counts of tags.
            keys: (n_rows, n) int32 rows of `table`, with -1 for none.

        Returns:
            (n, n_pairs) float32, with 0 where the table has no entry.
        """
        values = np.zeros((keys.shape[1], len(self.columns)), np.float32)
        _lookup(self.indptr, self.columns, *table[:3], keys, values)
        return values

    def found_in(self, matrix: Csr) -> Mask:
        """Return whether each pair is a non-zero entry of an (n_rows, n_columns) matrix."""
        found: Mask = self.lookup(matrix, np.arange(matrix.height, dtype=np.int32)[:, None])[0] != 0
        return found


def top_k_columns(scores: Floats, k: int) -> TopK:
    """Return the `k` columns with the highest positive scores in each row of a 2-D array, best first."""
    top = TopK.empty(len(scores), k)
    _push_columns(scores, top)
    sort_top_k(top)
    return top


@inline
def push(top: TopK, row: Any, candidate: Any, score: Any) -> None:
    """Put a candidate into a row's heap, if it beats the worst entry there."""
    if _is_worse(top.scores[row, 0], top.ids[row, 0], score, candidate):
        _sift_down(
            top.ids[row], top.scores[row], np.uint64(top.ids.shape[1]), np.int32(candidate), np.float32(score)
        )


@kernel
def sort_top_k(top: TopK) -> None:
    """Sort each heap in place: best first, and unfilled places last."""
    ids, scores = top
    for row in range(len(ids)):
        for last in range(ids.shape[1] - 1, 0, -1):
            moved, moved_score = ids[row, last], scores[row, last]
            ids[row, last], scores[row, last] = ids[row, 0], scores[row, 0]
            _sift_down(ids[row], scores[row], np.uint64(last), moved, moved_score)


@kernel
def clip_scores(scores: Floats) -> None:
    """Clip a 2-D array to [0, 1] in place. On one query's scores, NumPy would take ten times as long."""
    for row in range(len(scores)):
        for place in range(scores.shape[1]):
            scores[row, place] = min(max(scores[row, place], np.float32(0)), np.float32(1))


@kernel
def push_sums(ids: Ids, scores: Floats, totals: Floats, top: TopK) -> None:
    """Push each distinct id of a row with the sum of its scores, which merges several rankings.

    Args:
        ids: (n_rows, n) int32, with repeats, and -1 for none.
        scores: (n_rows, n) float32, positive.
        totals: (n_ids,) float32 scratch space of zeros, which is left so.
        top: Updated in place.
    """
    for row in range(len(ids)):
        for position in range(ids.shape[1]):
            if ids[row, position] >= 0:
                totals[ids[row, position]] += scores[row, position]
        for candidate in ids[row]:
            if candidate >= 0 and totals[candidate] > 0:
                push(top, row, candidate, totals[candidate])
                totals[candidate] = 0


@kernel
def _clear(ids: Ids, scores: Floats) -> None:
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            ids[row, place], scores[row, place] = -1, -np.inf


@inline
def _is_worse(score: Any, candidate: Any, other_score: Any, other: Any) -> Any:
    return (score < other_score) | ((score == other_score) & (candidate > other))


@helper
def _sift_down(ids: Ids, scores: Floats, size: Any, candidate: Any, score: Any) -> None:
    """Replace the root of the heap in the first `size` places of one row."""
    one, at = np.uint64(1), np.uint64(0)  # Numba tests a signed index for being negative.
    while at + at + one < size:
        child = at + at + one
        right = min(child + one, size - one)
        child += np.uint64(_is_worse(scores[right], ids[right], scores[child], ids[child]))
        if not _is_worse(scores[child], ids[child], score, candidate):
            break
        ids[at], scores[at] = ids[child], scores[child]
        at = child
    ids[at], scores[at] = candidate, score


@kernel
def _push_pairs(rows: Ids, columns: Ids, scores: Floats, top: TopK) -> None:
    """Push each pair's column and score to its row of `top`."""
    for pair in range(len(rows)):
        push(top, np.int64(rows[pair]), columns[pair], scores[pair])


@kernel
def _push_columns(scores: Floats, top: TopK) -> None:
    """Push each row's positive scores to `top`."""
    for row in range(len(scores)):
        threshold = np.float32(0)
        for column in range(scores.shape[1]):
            if scores[row, column] > threshold:
                push(top, row, np.int32(column), scores[row, column])
                threshold = max(top.scores[row, 0], np.float32(0))


@kernel
def _list_distinct(sorted_columns: Ids, indptr: Offsets, rows: Ids, columns: Ids) -> int:
    """Fill the fields of `Pairs` from an (n_rows, n) array with sorted rows. Return the number of pairs."""
    n_pairs = 0
    for row in range(len(sorted_columns)):
        previous = -1
        for at in range(sorted_columns.shape[1]):
            column = sorted_columns[row, at]
            if column > previous:
                rows[n_pairs], columns[n_pairs], previous = row, column, column
                n_pairs += 1
        indptr[row + 1] = n_pairs
    return n_pairs


@kernel
def _find_ranks(indptr: Offsets, columns: Ids, ids: Ids, scores: Floats, out: Floats) -> None:
    """Fill `out`, which starts as zeros, as `Pairs.find_ranks` describes."""
    for row in range(len(ids)):
        for pair in span(indptr, row):
            out[1, pair], out[2, pair] = ids.shape[1], scores[row, 0]
        for place in range(ids.shape[1] - 1, -1, -1):
            pair = find_sorted(columns, indptr[row], indptr[row + 1], ids[row, place])
            if pair >= 0:
                out[0, pair], out[1, pair] = scores[row, place], place
                out[3, pair] = scores[row, place] / (scores[row, 0] + np.float32(1e-12))


@kernel
def _find_positions(indptr: Offsets, columns: Ids, lists: Ids, out: Ids) -> None:
    """Write each listed pair's first position to `out`, and leave the others alone."""
    for row in range(len(lists)):
        for position in range(lists.shape[1] - 1, -1, -1):
            pair = find_sorted(columns, indptr[row], indptr[row + 1], lists[row, position])
            if pair >= 0:
                out[pair] = position


@kernel
def _lookup(
    indptr: Offsets, columns: Ids, starts: Offsets, indices: Indices, values: Floats, keys: Ids, out: Floats
) -> None:
    """Fill `out` from the table whose arrays are `starts`, `indices` and `values`."""
    for row in range(len(keys)):
        for position in range(keys.shape[1]):
            key = keys[row, position]
            if key >= 0:
                for pair in span(indptr, row):
                    entry = find_sorted(indices, starts[key], starts[key + 1], columns[pair])
                    if entry >= 0:
                        out[position, pair] = values[entry]
