"""Inference for two topic models.

`gibbs_sweep` and `infer_topics` are latent Dirichlet allocation (LDA) for short sets of tokens. The others
are expectation-maximisation (EM) for texts that mix sparse topics with a fixed background distribution.
"""

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, Indices, find_sorted, span


@kernel
def gibbs_sweep(sets: Csr, topics: Ids, counts: Floats, uniforms: Floats, alpha: float, beta: float) -> None:
    """Resample the topic of every token once, by collapsed Gibbs sampling.

    Args:
        sets: (n_sets, n_tokens). Its values are ignored.
        topics: (n_entries,) int32, the topic of each entry of `sets`, updated in place.
        counts: (n_tokens, n_topics) float32, how often each token has each topic, updated in place.
        uniforms: (n_entries,) float32 random numbers from [0, 1).
        alpha: The Dirichlet prior that is added to each topic of a set.
        beta: The Dirichlet prior that is added to each of `counts`.
    """
    n_topics = counts.shape[1]
    sizes, in_set = np.full(n_topics, beta * len(counts)), np.full(n_topics, alpha, np.float32)
    for topic in topics:
        sizes[topic] += 1
    inverses, cumulative = (1 / sizes).astype(np.float32), np.empty(n_topics, np.float32)
    for row in range(len(sets.indptr) - 1):
        for entry in span(sets.indptr, row):
            in_set[topics[entry]] += 1
        for entry in span(sets.indptr, row):
            token, topic = sets.indices[entry], topics[entry]
            in_set[topic], sizes[topic] = max(in_set[topic] - 1, alpha), sizes[topic] - 1
            counts[token, topic], inverses[topic] = counts[token, topic] - 1, 1 / sizes[topic]
            total = np.float32(0)
            for other in range(n_topics):
                total += in_set[other] * (counts[token, other] + np.float32(beta)) * inverses[other]
                cumulative[other] = total
            topic = topics[entry] = min(np.searchsorted(cumulative, uniforms[entry] * total), n_topics - 1)
            in_set[topic], sizes[topic] = in_set[topic] + 1, sizes[topic] + 1
            counts[token, topic], inverses[topic] = counts[token, topic] + 1, 1 / sizes[topic]
        for entry in span(sets.indptr, row):
            in_set[topics[entry]] = alpha


@kernel
def infer_topics(tokens: Ids, emissions: Floats, prior: Floats, n_rounds: int, out: Floats) -> None:
    """Infer the topics of new sets, without sampling.

    Each token is shared among the topics according to the set's other tokens (Asuncion and others, 2009).

    Args:
        tokens: (n_sets, n) int32, padded at the end with -1.
        emissions: (n_topics, n_tokens) float32, P(token | topic).
        prior: (n_topics,) float32 pseudo-counts.
        n_rounds: How often each token is updated.
        out: (n_sets, n_topics) float32, overwritten with the prior plus each topic's expected count.
    """
    shares = np.empty((tokens.shape[1], len(prior)), np.float32)
    for row in range(len(tokens)):
        length = 0
        while length < tokens.shape[1] and tokens[row, length] >= 0:
            shares[length] = 0
            length += 1
        for topic in range(len(prior)):
            out[row, topic] = prior[topic]
        for step in range(n_rounds * length):
            at, total = step % length, np.float32(0)
            for topic in range(len(prior)):
                out[row, topic] = max(out[row, topic] - shares[at, topic], prior[topic])
                shares[at, topic] = out[row, topic] * emissions[topic, tokens[row, at]]
                total += shares[at, topic]
            for topic in range(len(prior)):
                shares[at, topic] /= total
                out[row, topic] += shares[at, topic]


@kernel
def find_emission_entries(counts: Csr, mixtures: Csr, emissions: Csr, out: Indices) -> None:
    """Look up, once for all rounds of EM, the emission of every (text, word, topic) triple.

    Args:
        counts: (n_texts, n_words).
        mixtures: (n_texts, n_topics), listing the topics that each text may use.
        emissions: (n_words, n_topics), with an entry for every triple's word and topic.
        out: (n_triples,) uint32, overwritten with entries of `emissions`: by text, then word, then topic.
    """
    triple = 0
    for row in range(len(counts.indptr) - 1):
        for entry in span(counts.indptr, row):
            word = counts.indices[entry]
            start, stop = emissions.indptr[word], emissions.indptr[word + 1]
            for component in span(mixtures.indptr, row):
                out[triple] = find_sorted(emissions.indices, start, stop, mixtures.indices[component])
                triple += 1


@kernel
def expectation_step(
    counts: Csr,
    mixtures: Csr,
    emission_entries: Indices,
    emissions: Floats,
    background: Floats,
    expected: Floats,
    topic_totals: Floats,
) -> None:
    """Share the count of each word among its text's own topics and the background.

    Args:
        counts: (n_texts, n_words).
        mixtures: (n_texts, n_topics), P(topic | text).
        emission_entries: (n_triples,) uint32, from `find_emission_entries`.
        emissions: float32 P(word | topic), indexed by `emission_entries`.
        background: (n_words,) float32, each word's positive weight under no topic.
        expected: (n_triples,) float32, overwritten with each triple's expected count.
        topic_totals: float32, to which the expected count of each entry of `mixtures` is added.
    """
    triple = np.uint64(0)
    for row in range(len(counts.indptr) - 1):
        for entry in span(counts.indptr, row):
            at, total = triple, background[counts.indices[entry]]
            for component in span(mixtures.indptr, row):
                expected[triple] = mixtures.values[component] * emissions[emission_entries[triple]]
                total += expected[triple]
                triple += np.uint64(1)
            for component in span(mixtures.indptr, row):
                expected[at] *= counts.values[entry] / total
                topic_totals[component] += expected[at]
                at += np.uint64(1)


@kernel
def infer_mixtures(
    counts: Csr, emissions: Csr, background: Floats, prior: Floats, n_rounds: int, out: Floats
) -> None:
    """Infer how new texts mix all the topics, by EM.

    Args:
        counts: (n_texts, n_words).
        emissions: (n_words, n_topics), P(word | topic).
        background: (n_words,) float32, each word's positive weight under no topic.
        prior: (n_topics,) float32, summing to 1. It is the starting point, and counts as one more word.
        n_rounds: The number of rounds.
        out: (n_texts, n_topics) float32, overwritten with P(topic | text).
    """
    gains = np.empty(len(prior), np.float32)
    for row in range(len(out)):
        mixture = out[row]
        for topic in range(len(mixture)):
            mixture[topic] = prior[topic]
        for _ in range(n_rounds):
            gains[:] = 0
            for entry in span(counts.indptr, row):
                word = counts.indices[entry]
                likelihood = background[word]
                for at in span(emissions.indptr, word):
                    likelihood += mixture[emissions.indices[at]] * emissions.values[at]
                factor = counts.values[entry] / likelihood
                for at in span(emissions.indptr, word):
                    gains[emissions.indices[at]] += factor * emissions.values[at]
            total = np.float32(0)
            for topic in range(len(mixture)):
                mixture[topic] = mixture[topic] * gains[topic] + prior[topic]
                total += mixture[topic]
            for topic in range(len(mixture)):
                mixture[topic] /= total
