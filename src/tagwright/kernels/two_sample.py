"""Two-sample statistics for sets of rows, such as the posts of two tags that may be synonyms.

`find_markers` finds the columns that are over-represented in each set. `compare_sets` then tests whether two
sets have those columns at the same rates, as two samples of one population would.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.sparse import Csr, find_sorted, span
from tagwright.kernels.top_k import TopK, push

TWO_SAMPLE_FEATURES = (
    "shared",  # The rows in both sets. They would make any two sets look alike, so the rest leave them out.
    "agreement",  # Log Bayes factors for one rate against two, summed over the columns that favour one.
    "best_agreement",
    "dissent",  # The same, over the columns that favour two.
    "worst_dissent",
    "worst_gap",  # The squared number of standard errors between the two rates.
    "mean_gap",
    "overlap",  # The weighted Jaccard index of the rates.
    "lead_rate",  # The lower of the two rates of the strongest marker of both sets together.
    "lead_cover",  # The share of that marker's rows that lie in the two sets.
    "name_gap",  # How much commoner the columns of a set's name are in it than in the other.
    "name_agreement",
)
_SHARED, _AGREEMENT, _BEST_AGREEMENT, _DISSENT, _WORST_DISSENT, _WORST_GAP = range(6)
_MEAN_GAP, _OVERLAP, _LEAD_RATE, _LEAD_COVER, _NAME_GAP, _NAME_AGREEMENT = range(6, 12)


class RowSets(NamedTuple):
    """Sets of the rows of a binary matrix.

    Attributes:
        rows: (n_rows, n_columns). Its values are ignored. Column `s` says that a row is in set `s`.
        members: (n_sets, n_rows).
        counts: (n_sets, n_columns), how many of each set's rows have each column.
        rates: (n_columns,) float64, the share of all rows that have each column.
        names: (n_sets, n_columns), the columns that make up each set's name.
    """

    rows: Csr
    members: Csr
    counts: Csr
    rates: Doubles
    names: Csr


@kernel
def find_markers(sets: RowSets, start: int, stop: int, top: TopK) -> None:
    """Find the columns that are commoner in each set than in all rows, by their log-likelihood ratio.

    Args:
        sets: Only read.
        start, stop: The sets that this call handles.
        top: (n_sets, n_markers) heaps, updated in place.
    """
    counts, min_rate = sets.counts, 1.5 / (len(sets.rows.indptr) - 1)
    for set_id in range(start, stop):
        size = _size(sets, set_id)
        for entry in span(counts.indptr, set_id):
            column = counts.indices[entry]
            if column != set_id and sets.rates[column] > min_rate:
                ratio = _log_likelihood_ratio(counts.values[entry], size, sets.rates[column])
                if ratio > 0:
                    push(top, set_id, column, ratio)


@kernel
def compare_sets(sets: RowSets, markers: Ids, pairs: Ids, out: Floats) -> None:
    """Compare pairs of sets on the columns of their names and on their markers.

    Args:
        sets: Only read.
        markers: (n_sets, n_markers) int32 columns from `find_markers`, with -1 for none.
        pairs: (n_pairs, 2) int32 sets. It is fastest when they are grouped by their first set.
        out: (n_pairs, len(TWO_SAMPLE_FEATURES)) float32 zeros, filled in place.
    """
    positions = np.full(sets.rows.width, -1, np.int32)  # Where each column is in `columns`.
    columns = np.empty(2 * (markers.shape[1] + np.diff(sets.names.indptr).max()), np.int64)
    in_both, exclusive = np.empty(len(columns), np.float64), np.empty((2, len(columns)), np.float64)
    counts, counts_a = sets.counts, np.zeros(sets.rows.width, np.float32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if pair == 0 or a != pairs[pair - 1, 0]:  # Unpacking a's counts once saves many binary searches.
            for entry in span(counts.indptr, pairs[max(pair - 1, 0), 0]):
                counts_a[counts.indices[entry]] = 0
            for entry in span(counts.indptr, a):
                counts_a[counts.indices[entry]] = counts.values[entry]
        n_columns = 0
        for set_id in (a, b):
            for entry in span(sets.names.indptr, set_id):
                n_columns = _add_column(np.int64(sets.names.indices[entry]), positions, columns, n_columns)
        n_name_columns = n_columns
        for set_id in (a, b):
            for column in markers[set_id]:
                if column >= 0 and column != a and column != b:
                    n_columns = _add_column(np.int64(column), positions, columns, n_columns)
        in_both[:n_columns] = 0
        n_shared = _count_shared(sets, a, b, positions, in_both)
        positions[columns[:n_columns]] = -1
        out[pair, _SHARED] = n_shared
        if n_shared < min(_size(sets, a), _size(sets, b)):
            for at in range(n_columns):
                exclusive[0, at] = counts_a[columns[at]] - in_both[at]
                exclusive[1, at] = _value_at(counts, b, columns[at]) - in_both[at]
            _compare_rates(sets, a, b, columns[:n_columns], n_name_columns, exclusive, out[pair])


@inline
def _add_column(column: Any, positions: Ids, columns: Any, n_columns: int) -> int:
    """Append a column unless it is listed already, and return the new number of columns."""
    if positions[column] >= 0:
        return n_columns
    positions[column], columns[n_columns] = n_columns, column
    return n_columns + 1


@helper
def _count_shared(sets: RowSets, a: Any, b: Any, positions: Ids, in_both: Doubles) -> int:
    """Return the number of rows in both sets, and add their listed columns to `in_both`."""
    members, n_shared = sets.members, 0
    smaller, larger = (a, b) if _size(sets, a) < _size(sets, b) else (b, a)
    for member in span(members.indptr, smaller):
        row = members.indices[member]
        if _value_at(members, larger, row) > 0:
            n_shared += 1
            for entry in span(sets.rows.indptr, row):
                at = positions[sets.rows.indices[entry]]
                if at >= 0:
                    in_both[at] += 1
    return n_shared


@helper
def _compare_rates(
    sets: RowSets, a: Any, b: Any, columns: Any, n_name_columns: int, exclusive: Doubles, out: Floats
) -> None:
    """Fill one pair's features. `exclusive` has each set's counts of `columns`, without the shared rows."""
    size_a, size_b = _size(sets, a) - np.int64(out[_SHARED]), _size(sets, b) - np.int64(out[_SHARED])
    size, lead_weight, total_weight, union = size_a + size_b, 0.0, 1e-9, 1e-9
    for at, column in enumerate(columns):
        rate = sets.rates[column]
        in_a, in_b = exclusive[0, at], exclusive[1, at]
        ratio = _log_likelihood_ratio(in_a + in_b, size, rate)
        if ratio <= 0:
            continue
        rate_a, rate_b, pooled = in_a / size_a, in_b / size_b, (in_a + in_b) / size
        weight = _marker_evidence(ratio, rate)
        bayes_factor = weight - _marker_evidence(_log_likelihood_ratio(in_a, size_a, rate), rate)
        bayes_factor -= _marker_evidence(_log_likelihood_ratio(in_b, size_b, rate), rate)
        gap = (rate_a - rate_b) ** 2 * size_a * size_b * (size - 1) / (size**2 * pooled * (1 - pooled) + 1e-9)
        out[_AGREEMENT] += max(bayes_factor, 0)
        out[_BEST_AGREEMENT] = max(out[_BEST_AGREEMENT], bayes_factor)
        out[_DISSENT] += max(-bayes_factor, 0)
        out[_WORST_DISSENT] = max(out[_WORST_DISSENT], -bayes_factor)
        out[_WORST_GAP] = max(out[_WORST_GAP], gap)
        out[_MEAN_GAP] += weight * gap
        total_weight += weight
        out[_OVERLAP] += weight * min(rate_a, rate_b)
        union += weight * max(rate_a, rate_b)
        if weight > lead_weight:
            lead_weight = weight
            out[_LEAD_RATE] = min(rate_a, rate_b)
            out[_LEAD_COVER] = (in_a + in_b) / (rate * (len(sets.rows.indptr) - 1))
        if at < n_name_columns and _value_at(sets.names, a, column) * _value_at(sets.names, b, column) == 0:
            if (_value_at(sets.names, a, column) > 0) == (rate_a > rate_b):
                out[_NAME_GAP] = max(out[_NAME_GAP], gap)
            out[_NAME_AGREEMENT] = max(out[_NAME_AGREEMENT], bayes_factor)
    out[_MEAN_GAP] /= total_weight
    out[_OVERLAP] /= union


@inline
def _size(sets: RowSets, set_id: Any) -> Any:
    return sets.members.indptr[set_id + 1] - sets.members.indptr[set_id]


@inline
def _value_at(matrix: Csr, row: Any, column: Any) -> float:
    entry = find_sorted(matrix.indices, matrix.indptr[row], matrix.indptr[row + 1], column)
    return float(matrix.values[entry]) if entry >= 0 else 0.0


@inline
def _log_likelihood_ratio(count: Any, size: Any, rate: Any) -> Any:
    """Compare a set's own rate, `count / size`, with the general one. Return 0 unless its own is higher."""
    own = count / size
    if own <= rate * (1 + 1e-6):
        return 0.0
    rest = (size - count) * np.log((1 - own) / (1 - rate)) if count < size else 0.0
    return count * np.log(own / rate) + rest


@inline
def _marker_evidence(ratio: Any, rate: Any) -> Any:
    """Return log(1 + the odds that a column is a marker), with its general rate as the prior odds.

    Rare columns are many, so each is as unlikely to mark a set as it is rare: one row proves nothing.
    """
    return np.logaddexp(0.0, ratio + np.log(rate))
