"""Weighted sums of token vectors, the sparse Adagrad step that learns them, and comparisons of the sums."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import CACHE_LINE, prefetch
from tagwright.kernels.quantised import QuantisedVectors, dot_codes
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.top_k import Pairs

# Stored rankers refer to these features by name.
AFFINITY_FEATURES = (
    "likeness",  # The weighted sum of the candidate's cosines with the given tags, apart from itself.
    "behind best logit",  # How far its logit is below the highest of theirs.
    "behind mean logit",
)
_LIKENESS, _BEHIND_BEST, _BEHIND_MEAN = range(len(AFFINITY_FEATURES))
_TOKENS_AHEAD = 12


@kernel
def add_token_vectors(tokens: Csr, vectors: Floats, sums: Floats) -> None:
    """Add `tokens @ vectors` to `sums`, (n_rows, n_dims)."""
    for row in range(len(sums)):
        total = sums[row]
        for entry in span(tokens.indptr, row):
            _prefetch_later_vector(vectors, tokens.indices, entry)
            vector, weight = vectors[tokens.indices[entry]], tokens.values[entry]
            for dim in range(len(vector)):
                total[dim] += weight * vector[dim]


@kernel
def step_token_vectors(
    tokens: Csr, gradients: Floats, rate: float, vectors: Floats, squares: Floats, steps: Floats
) -> None:
    """Take a step of Adagrad, with one step size for each token.

    Args:
        tokens: (n_rows, n_tokens), the weights of the sums.
        gradients: (n_rows, n_dims), the loss's gradient by each sum.
        rate: The learning rate.
        vectors: (n_tokens, n_dims), which it changes.
        squares: (n_tokens,), the positive sum of each token's squared gradients so far, which it adds to.
        steps: (n_rows,) zeros. It writes the multiple of its own gradient that it took from each sum.
    """
    for row in range(len(gradients)):
        gradient, square = gradients[row], np.float32(0)
        for dim in range(len(gradient)):
            square += gradient[dim] * gradient[dim]
        for entry in span(tokens.indptr, row):
            _prefetch_later_vector(vectors, tokens.indices, entry)
            token, weight = tokens.indices[entry], tokens.values[entry]
            squares[token] += weight * weight * square
            vector, step = vectors[token], np.float32(rate) * weight / np.sqrt(squares[token])
            for dim in range(len(vector)):
                vector[dim] -= step * gradient[dim]
            steps[row] += step * weight


@kernel
def compare_tag_vectors(
    posts: QuantisedVectors,
    tags: QuantisedVectors,
    cosine_scale: float,
    priors: Floats,
    given: Ids,
    weights: Floats,
    pairs: Pairs,
    out: Floats,
) -> None:
    """Compare each candidate with some tags of its query.

    Args:
        posts, tags: Their vectors, of unit length.
        cosine_scale, priors: A tag's logit is its cosine with the post times the first, plus its prior.
        given: (n_queries, n) int32 tags, with -1 for none.
        weights: (n_queries, n) float32, a weight for each given tag.
        pairs: The (query, tag) candidates.
        out: (len(AFFINITY_FEATURES), n_pairs) zeros, which it fills.
    """
    for query in range(len(given)):
        best, total, total_weight = 0.0, 0.0, 1e-6
        for position in range(given.shape[1]):
            other, weight = given[query, position], weights[query, position]
            if other >= 0:
                logit = cosine_scale * _cosine(posts, query, tags, other) + priors[other]
                best, total, total_weight = max(best, logit), total + weight * logit, total_weight + weight
                for pair in span(pairs.indptr, query):
                    if pairs.columns[pair] != other:
                        out[_LIKENESS, pair] += weight * _cosine(tags, other, tags, pairs.columns[pair])
        for pair in span(pairs.indptr, query):
            tag = pairs.columns[pair]
            logit = cosine_scale * _cosine(posts, query, tags, tag) + priors[tag]
            out[_BEHIND_BEST, pair], out[_BEHIND_MEAN, pair] = best - logit, total / total_weight - logit


@inline
def _cosine(left: QuantisedVectors, left_row: Any, right: QuantisedVectors, right_row: Any) -> Any:
    product = dot_codes(left.codes, np.uint64(left_row), right.codes, np.uint64(right_row))
    return product * left.scales[left_row] * right.scales[right_row]


@inline
def _prefetch_later_vector(vectors: Floats, token_ids: Indices, entry: Any) -> None:
    """The vectors are too many for the cache, so waiting for one takes longer than adding it."""
    later: Any = min(np.int64(entry) + _TOKENS_AHEAD, len(token_ids) - 1)
    start = np.int64(token_ids[later]) * vectors.shape[1]
    for dim in range(0, vectors.shape[1], CACHE_LINE // 4):
        prefetch(vectors, start + dim)
