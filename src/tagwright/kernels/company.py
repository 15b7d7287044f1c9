"""How well each candidate goes with some weighted tags of its query."""

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.pairs import Pairs, position_of
from tagwright.kernels.sparse import Csr, span

MEASURES = ("sum", "most", "lift", "implies", "never with")
_SUM, _MOST, _LIFT, _IMPLIES, _NEVER_WITH = range(len(MEASURES))
_TINY = np.float32(1e-9)


def measure_company(partners: Csr, shares: Floats, given: Ids, weights: Floats, pairs: Pairs) -> Floats:
    """(`MEASURES`, pairs), for (queries, n) `given` tags (-1: none). No candidate keeps itself company.

    `partners` holds the share of each tag's posts that have another, and `shares` that of all posts.
    """
    measures = np.zeros((len(MEASURES), len(pairs.columns)), np.float32)
    _measure(partners, shares, given, np.ascontiguousarray(weights), pairs.indptr, pairs.columns, measures)
    return measures


@kernel
def _measure(
    partners: Csr, shares: Floats, given: Ids, weights: Floats, indptr: Offsets, tags: Ids, measures: Floats
) -> None:
    for row in range(len(given)):
        for pair in span(indptr, row):
            tag = tags[pair]
            of_tag = max(shares[tag], _TINY)
            total = mass = most = implies = never = np.float32(0)
            for place, other in enumerate(given[row]):
                if other < 0 or other == tag:
                    continue
                weight = weights[row, place]
                mass += weight
                at = position_of(partners.indices, partners.indptr[other], partners.indptr[other + 1], tag)
                if at < 0:
                    never = max(never, weight * shares[other])
                    continue
                weighted = partners.values[at] * weight
                total += weighted
                most, implies = max(most, weighted), max(implies, weighted * shares[other] / of_tag)
            measures[_SUM, pair], measures[_LIFT, pair] = total, total / (of_tag * max(mass, _TINY))
            measures[_MOST, pair], measures[_IMPLIES, pair] = most, implies
            measures[_NEVER_WITH, pair] = never * of_tag
