"""Latent Dirichlet allocation for short sets of tokens."""

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, span


@kernel
def resample(sets: Csr, topics: Ids, counts: Floats, lots: Floats, mixing: float, smoothing: float) -> None:
    """A sweep of collapsed Gibbs sampling. `topics` and `lots`, from [0, 1), go with the entries of `sets`.

    `counts` is (tokens, topics). `mixing` is added to each topic of a set, `smoothing` to each count.
    """
    width = counts.shape[1]
    sizes, own = np.full(width, smoothing * len(counts)), np.full(width, mixing, np.float32)
    for topic in topics:
        sizes[topic] += 1
    inverses, weights = (1 / sizes).astype(np.float32), np.empty(width, np.float32)
    for row in range(len(sets.indptr) - 1):
        for entry in span(sets.indptr, row):
            own[topics[entry]] += 1
        for entry in span(sets.indptr, row):
            token, topic = sets.indices[entry], topics[entry]
            own[topic], sizes[topic] = max(own[topic] - 1, mixing), sizes[topic] - 1
            counts[token, topic], inverses[topic] = counts[token, topic] - 1, 1 / sizes[topic]
            total = np.float32(0)
            for other in range(width):
                total += own[other] * (counts[token, other] + np.float32(smoothing)) * inverses[other]
                weights[other] = total
            topic = topics[entry] = min(np.searchsorted(weights, lots[entry] * total), width - 1)
            own[topic], sizes[topic] = own[topic] + 1, sizes[topic] + 1
            counts[token, topic], inverses[topic] = counts[token, topic] + 1, 1 / sizes[topic]
        for entry in span(sets.indptr, row):
            own[topics[entry]] = mixing


@kernel
def infer(given: Ids, chances: Floats, prior: Floats, rounds: int, mixes: Floats) -> None:
    """Each row's mix of topics, from its tokens (-1: none) and their (topics, tokens) `chances`.

    Each token is shared among the topics by what the others say (Asuncion and others, 2009).
    """
    shares = np.empty((given.shape[1], len(prior)), np.float32)
    for row in range(len(given)):
        count = 0
        while count < given.shape[1] and given[row, count] >= 0:
            shares[count] = 0
            count += 1
        for topic in range(len(prior)):
            mixes[row, topic] = prior[topic]
        for step in range(rounds * count):
            place, total = step % count, np.float32(0)
            for topic in range(len(prior)):
                mixes[row, topic] = max(mixes[row, topic] - shares[place, topic], prior[topic])
                shares[place, topic] = mixes[row, topic] * chances[topic, given[row, place]]
                total += shares[place, topic]
            for topic in range(len(prior)):
                shares[place, topic] /= total
                mixes[row, topic] += shares[place, topic]
