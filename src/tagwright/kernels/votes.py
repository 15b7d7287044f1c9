"""Weighted votes. Each query has some voters (-1: none), and each voter's ballot is a row of a matrix."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.pairs import Pairs, position_of
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best
from tagwright.memory import fast_full


def elect(voters: Ids, weights: Floats, ballots: Csr, k: int) -> Best:
    """Each query's `k` columns with the highest positive totals. `weights` has the shape of `voters`."""
    best = Best.empty(len(voters), k)
    _elect(voters, weights, ballots, np.zeros(ballots.width, np.float32), best)
    sort_best(best)
    return best


def count_votes(voters: Ids, weights: Floats, ballots: Csr, pairs: Pairs) -> tuple[Floats, Ids]:
    """For (ways, queries, voters) weights: (ways, pairs) totals, and where each pair's first voter is."""
    totals = np.zeros((len(weights), len(pairs.columns)), np.float32)
    first = fast_full(len(pairs.columns), -1, np.int32)
    _count(voters, weights, ballots, pairs.indptr, pairs.columns, totals, first)
    return totals, first


def agreement(voters: Ids, ballots: Csr, queries: Csr) -> Floats:
    """The dot product of each voter's ballot with its query's row."""
    products = np.zeros(voters.shape, np.float32)
    if len(queries.indices):
        _agree(voters, ballots, queries, products)
    return products


def shares(weights: Any, spare: float = 1e-9) -> Floats:
    """Scaled to sum to 1 along the last axis, as if there were one more weight of `spare`."""
    scaled: Floats = weights / (weights.sum(-1, keepdims=True) + np.float32(spare))
    return scaled


@kernel
def _elect(voters: Ids, weights: Floats, ballots: Csr, totals: Floats, best: Best) -> None:
    for row in range(len(voters)):
        for place, voter in enumerate(voters[row]):
            if voter >= 0:
                for entry in span(ballots.indptr, voter):
                    totals[ballots.indices[entry]] += weights[row, place] * ballots.values[entry]
        for voter in voters[row]:
            if voter >= 0:
                for entry in span(ballots.indptr, voter):
                    column = ballots.indices[entry]
                    if totals[column] > 0:
                        offer(best, row, column, totals[column])
                    totals[column] = 0


@kernel
def _count(
    voters: Ids, weights: Floats, ballots: Csr, indptr: Offsets, columns: Ids, totals: Floats, first: Ids
) -> None:
    for row in range(len(voters)):
        for place, voter in enumerate(voters[row]):
            if voter < 0:
                continue
            for entry in span(ballots.indptr, voter):
                pair = position_of(columns, indptr[row], indptr[row + 1], ballots.indices[entry])
                if pair >= 0:
                    first[pair] = place if first[pair] < 0 else first[pair]
                    for way in range(len(weights)):
                        totals[way, pair] += weights[way, row, place] * ballots.values[entry]


@kernel
def _agree(voters: Ids, ballots: Csr, queries: Csr, products: Any) -> None:
    for row in range(len(voters)):
        start, stop = queries.indptr[row], queries.indptr[row + 1]
        for place, voter in enumerate(voters[row]):
            if voter >= 0:
                for entry in span(ballots.indptr, voter):
                    shared = position_of(queries.indices, start, stop, ballots.indices[entry])
                    if shared >= 0:
                        products[row, place] += ballots.values[entry] * queries.values[shared]
