"""Weighted sums of token vectors, and the sparse Adagrad step that learns those vectors."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import CACHE_LINE, prefetch
from tagwright.kernels.sparse import Csr, Indices, span

_TOKENS_AHEAD = 6


@kernel
def add_token_vectors(tokens: Csr, vectors: Floats, sums: Floats) -> None:
    """Add `tokens @ vectors` to `sums`, (n_rows, n_dims)."""
    for row in range(len(sums)):
        for entry in span(tokens.indptr, row):
            _prefetch_later_vector(vectors, tokens.indices, entry)
            token, weight = tokens.indices[entry], tokens.values[entry]
            for dim in range(np.uint64(vectors.shape[1])):
                sums[row, dim] += weight * vectors[token, dim]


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
        square = np.float32(0)
        for dim in range(np.uint64(vectors.shape[1])):
            square += gradients[row, dim] * gradients[row, dim]
        for entry in span(tokens.indptr, row):
            _prefetch_later_vector(vectors, tokens.indices, entry)
            token, weight = tokens.indices[entry], tokens.values[entry]
            squares[token] += weight * weight * square
            step = np.float32(rate) * weight / np.sqrt(squares[token])
            for dim in range(np.uint64(vectors.shape[1])):
                vectors[token, dim] -= step * gradients[row, dim]
            steps[row] += step * weight


@inline
def _prefetch_later_vector(vectors: Floats, token_ids: Indices, entry: Any) -> None:
    """The vectors are too many for the cache, so waiting for one takes longer than adding it."""
    later: Any = min(np.int64(entry) + _TOKENS_AHEAD, len(token_ids) - 1)
    start = np.int64(token_ids[later]) * vectors.shape[1]
    for dim in range(0, vectors.shape[1], CACHE_LINE // 4):
        prefetch(vectors, start + dim)
