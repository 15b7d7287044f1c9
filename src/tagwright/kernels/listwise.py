"""The arithmetic between the stages of `auto`'s ranker. For one query, NumPy's overhead would dwarf it."""

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import find_sorted, span
from tagwright.kernels.top_k import Pairs

# Stored rankers refer to these features by name.
LISTWISE_FEATURES = (
    "chance",  # The pair's own probability.
    "place",  # Its place among its query's top, or else the top's length.
    "best",  # The highest probability among the top.
    "mass",  # The sum of the top's probabilities.
    "share of best",
    "share of mass",
)
_CHANCE, _PLACE, _BEST, _MASS, _SHARE_OF_BEST, _SHARE_OF_MASS = range(len(LISTWISE_FEATURES))
_EPSILON = np.float32(1e-9)
_LOWEST, _HIGHEST = np.float32(1e-6), np.float32(1 - 1e-6)


def sigmoid(logits: Floats) -> Floats:
    """Turn logits into float32 probabilities, without overflow."""
    probabilities = np.array(logits, np.float32, order="C")
    _sigmoid(probabilities.ravel())
    return probabilities


def logit(probabilities: Floats) -> Floats:
    """Turn probabilities into float32 logits, which stay finite."""
    logits = np.array(probabilities, np.float32, order="C")
    _logit(logits.ravel())
    return logits


def noisy_or(table: Floats, rows: Offsets, weights: Floats) -> Floats:
    """Return the chance that any of some independent sources is right.

    Args:
        table: (n_features, n_pairs) float32.
        rows: (n_sources,) int64, the row of each source's scores.
        weights: (n_sources,) float32, by which those scores are multiplied.
    """
    chances = np.empty(table.shape[1], np.float32)
    _noisy_or(table, rows, weights, chances)
    return chances


def compare_with_top(pairs: Pairs, probabilities: Floats, tags: Ids, scores: Floats) -> Floats:
    """Compare each pair with its query's likeliest tags.

    Args:
        pairs: The (query, tag) candidates.
        probabilities: (n_pairs,) float32.
        tags, scores: (n_queries, k), the likeliest tags and their probabilities, best first.

    Returns:
        (len(LISTWISE_FEATURES), n_pairs) float32.
    """
    features = np.empty((len(LISTWISE_FEATURES), len(probabilities)), np.float32)
    _compare_with_top(pairs.indptr, pairs.columns, probabilities, tags, scores, features)
    return features


@kernel
def _sigmoid(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = np.float32(1) / (np.float32(1) + np.exp(-max(values[at], np.float32(-80))))


@kernel
def _logit(values: Floats) -> None:
    for at in range(len(values)):
        clipped = min(max(values[at], _LOWEST), _HIGHEST)
        values[at] = np.log(clipped / (np.float32(1) - clipped))


@kernel
def _noisy_or(table: Floats, rows: Offsets, weights: Floats, out: Floats) -> None:
    for pair in range(len(out)):
        all_wrong = np.float32(1)
        for source in range(len(rows)):
            all_wrong *= np.float32(1) - weights[source] * table[rows[source], pair]
        out[pair] = np.float32(1) - all_wrong


@kernel
def _compare_with_top(
    indptr: Offsets, columns: Ids, own: Floats, tags: Ids, scores: Floats, out: Floats
) -> None:
    for query in range(len(tags)):
        best, mass = scores[query, 0], np.float32(0)
        for place in range(tags.shape[1]):
            mass += scores[query, place]
        for pair in span(indptr, query):
            out[_CHANCE, pair], out[_PLACE, pair] = own[pair], tags.shape[1]
            out[_BEST, pair], out[_SHARE_OF_BEST, pair] = best, own[pair] / (best + _EPSILON)
            out[_MASS, pair], out[_SHARE_OF_MASS, pair] = mass, own[pair] / (mass + _EPSILON)
        for place in range(tags.shape[1]):
            found = find_sorted(columns, indptr[query], indptr[query + 1], tags[query, place])
            if found >= 0:
                out[_PLACE, found] = place
