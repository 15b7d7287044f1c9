"""Steps of expectation-maximisation for texts that mix topics, each a sparse distribution over words.

A word also has a fixed chance by no topic: `background[word]`, which is positive.
"""

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import kernel
from tagwright.kernels.pairs import position_of
from tagwright.kernels.sparse import Csr, Indices, span


@kernel
def find_cells(counts: Csr, mixes: Csr, emissions: Csr, cells: Indices) -> None:
    """For each text, each of its words and each of its topics in turn: the entry of (words, topics)."""
    at = 0
    for row in range(len(counts.indptr) - 1):
        for entry in span(counts.indptr, row):
            start, stop = emissions.indptr[counts.indices[entry]], emissions.indptr[counts.indices[entry] + 1]
            for own in span(mixes.indptr, row):
                cells[at] = position_of(emissions.indices, start, stop, mixes.indices[own])
                at += 1


@kernel
def share_words(
    counts: Csr,
    mixes: Csr,
    cells: Indices,
    chances: Floats,
    background: Floats,
    shares: Floats,
    totals: Floats,
) -> None:
    """Share each word among its text's own topics. `shares` is laid out as `cells`, `totals` as `mixes`."""
    at = np.uint64(0)
    for row in range(len(counts.indptr) - 1):
        for entry in span(counts.indptr, row):
            first, whole = at, background[counts.indices[entry]]
            for own in span(mixes.indptr, row):
                shares[at] = mixes.values[own] * chances[cells[at]]
                whole += shares[at]
                at += np.uint64(1)
            for own in span(mixes.indptr, row):
                shares[first] *= counts.values[entry] / whole
                totals[own] += shares[first]
                first += np.uint64(1)


@kernel
def fit_mixes(
    counts: Csr, emissions: Csr, background: Floats, prior: Floats, rounds: int, mixes: Floats
) -> None:
    """Each text's shares of all topics. `prior` sums to 1, and counts as one more word."""
    gains = np.empty(len(prior), np.float32)
    for row in range(len(mixes)):
        mix = mixes[row]
        for topic in range(len(mix)):
            mix[topic] = prior[topic]
        for _ in range(rounds):
            gains[:] = 0
            for entry in span(counts.indptr, row):
                word = counts.indices[entry]
                whole = background[word]
                for cell in span(emissions.indptr, word):
                    whole += mix[emissions.indices[cell]] * emissions.values[cell]
                factor = counts.values[entry] / whole
                for cell in span(emissions.indptr, word):
                    gains[emissions.indices[cell]] += factor * emissions.values[cell]
            total = np.float32(0)
            for topic in range(len(mix)):
                mix[topic] = mix[topic] * gains[topic] + prior[topic]
                total += mix[topic]
            for topic in range(len(mix)):
                mix[topic] /= total
