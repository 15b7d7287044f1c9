"""Whether two sets of rows could be two samples of one kind, judged by the columns that mark each set."""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer

MEASURES = (
    "shared",  # Rows in both sets. They would make any two sets look alike, so no other measure counts them.
    "agreement",  # Log Bayes factors for one rate against two, summed over the columns that favour one.
    "best_agreement",
    "dissent",  # The same, over the columns that favour two.
    "worst_dissent",
    "worst_gap",  # Squared standard errors between the two rates.
    "mean_gap",
    "overlap",  # Weighted Jaccard index of the rates.
    "lead_rate",  # Of the column that most marks the two together: the lower of its rates,
    "lead_cover",  # and the share of all its rows that the two have.
    "name_gap",  # How much commoner a set's naming columns are in it than in the other.
    "name_agreement",
)


class Sets(NamedTuple):
    rows: Csr
    """(rows, columns), of which only presence counts. Column `s` says that a row is in set `s`."""
    members: Csr
    """(sets, rows)"""
    counts: Csr
    """(sets, columns): how many of the set's rows have the column."""
    rates: Doubles
    """The share of all rows that have each column."""
    names: Csr
    """(sets, columns): the columns that name each set."""


@kernel
def mark(sets: Sets, start: int, stop: int, best: Best) -> None:
    """Offer each set the columns that are commoner in it than elsewhere, by how surprising that is."""
    counts, lone = sets.counts, 1.5 / (len(sets.rows.indptr) - 1)
    for one in range(start, stop):
        size = _size(sets, one)
        for entry in span(counts.indptr, one):
            column = counts.indices[entry]
            if column != one and sets.rates[column] > lone:
                surprise = _surprise(counts.values[entry], size, sets.rates[column])
                if surprise > 0:
                    offer(best, one, column, surprise)


@kernel
def contrast(sets: Sets, marks: Ids, pairs: Ids, out: Floats) -> None:
    """Fill a row of `MEASURES` for each pair of sets."""
    place = np.full(sets.rows.width, -1, np.int32)
    columns = np.empty(2 * (marks.shape[1] + np.diff(sets.names.indptr).max()), np.int64)
    in_both, own = np.empty(len(columns), np.float64), np.empty((2, len(columns)), np.float64)
    counts, of_a = sets.counts, np.zeros(sets.rows.width, np.float32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if pair == 0 or a != pairs[pair - 1, 0]:  # Unpacked once for a run of pairs, to spare searches.
            for entry in span(counts.indptr, pairs[max(pair - 1, 0), 0]):
                of_a[counts.indices[entry]] = 0
            for entry in span(counts.indptr, a):
                of_a[counts.indices[entry]] = counts.values[entry]
        count = 0
        for one in (a, b):
            for entry in span(sets.names.indptr, one):
                count = _enlist(np.int64(sets.names.indices[entry]), place, columns, count)
        named = count
        for one in (a, b):
            for column in marks[one]:
                if column >= 0 and column != a and column != b:
                    count = _enlist(np.int64(column), place, columns, count)
        in_both[:count] = 0
        shared = _count_shared(sets, a, b, place, in_both)
        place[columns[:count]] = -1
        out[pair, 0] = shared
        if shared < min(_size(sets, a), _size(sets, b)):
            for at in range(count):
                own[0, at] = of_a[columns[at]] - in_both[at]
                own[1, at] = _cell(counts, b, columns[at]) - in_both[at]
            _measure(sets, a, b, columns[:count], named, own, out[pair])


@inline
def _enlist(column: Any, place: Ids, columns: Any, count: int) -> int:
    if place[column] >= 0:
        return count
    place[column], columns[count] = count, column
    return count + 1


@helper
def _count_shared(sets: Sets, a: Any, b: Any, place: Ids, in_both: Doubles) -> int:
    members, shared = sets.members, 0
    smaller, larger = (a, b) if _size(sets, a) < _size(sets, b) else (b, a)
    for member in span(members.indptr, smaller):
        row = members.indices[member]
        if _cell(members, larger, row) > 0:
            shared += 1
            for entry in span(sets.rows.indptr, row):
                at = place[sets.rows.indices[entry]]
                if at >= 0:
                    in_both[at] += 1
    return shared


@helper
def _measure(sets: Sets, a: Any, b: Any, columns: Any, named: int, own: Doubles, out: Floats) -> None:
    """The first `named` columns are names. `own` has each set's counts, without the shared rows."""
    size_a, size_b = _size(sets, a) - np.int64(out[0]), _size(sets, b) - np.int64(out[0])
    size, lead, weights, union = size_a + size_b, 0.0, 1e-9, 1e-9
    for at, column in enumerate(columns):
        rate = sets.rates[column]
        in_a, in_b = own[0, at], own[1, at]
        surprise = _surprise(in_a + in_b, size, rate)
        if surprise <= 0:
            continue
        rate_a, rate_b, pooled = in_a / size_a, in_b / size_b, (in_a + in_b) / size
        weight = _log_odds_marked(surprise, rate)
        factor = weight - _log_odds_marked(_surprise(in_a, size_a, rate), rate)
        factor -= _log_odds_marked(_surprise(in_b, size_b, rate), rate)
        gap = (rate_a - rate_b) ** 2 * size_a * size_b * (size - 1) / (size**2 * pooled * (1 - pooled) + 1e-9)
        out[1] += max(factor, 0)
        out[2] = max(out[2], factor)
        out[3] += max(-factor, 0)
        out[4] = max(out[4], -factor)
        out[5] = max(out[5], gap)
        out[6] += weight * gap
        weights += weight
        out[7] += weight * min(rate_a, rate_b)
        union += weight * max(rate_a, rate_b)
        if weight > lead:
            lead = weight
            out[8] = min(rate_a, rate_b)
            out[9] = (in_a + in_b) / (rate * (len(sets.rows.indptr) - 1))
        if at < named and _cell(sets.names, a, column) * _cell(sets.names, b, column) == 0:
            if (_cell(sets.names, a, column) > 0) == (rate_a > rate_b):
                out[10] = max(out[10], gap)
            out[11] = max(out[11], factor)
    out[6] /= weights
    out[7] /= union


@inline
def _size(sets: Sets, one: Any) -> Any:
    return sets.members.indptr[one + 1] - sets.members.indptr[one]


@inline
def _cell(matrix: Csr, row: Any, column: Any) -> float:
    low, high = matrix.indptr[row], matrix.indptr[row + 1]
    end = high
    while low < high:
        middle = (low + high) // 2
        if matrix.indices[middle] < column:
            low = middle + 1
        else:
            high = middle
    return float(matrix.values[low]) if low < end and matrix.indices[low] == column else 0.0


@inline
def _surprise(count: Any, size: Any, rate: Any) -> Any:
    """The log likelihood ratio of the set's own rate to the general one, if it is higher."""
    own = count / size
    if own <= rate * (1 + 1e-6):
        return 0.0
    rest = (size - count) * np.log((1 - own) / (1 - rate)) if count < size else 0.0
    return count * np.log(own / rate) + rest


@inline
def _log_odds_marked(surprise: Any, rate: Any) -> Any:
    """Rare columns are many, so each is as unlikely to mark a set as it is rare: one row proves nothing."""
    return np.logaddexp(0.0, surprise + np.log(rate))
