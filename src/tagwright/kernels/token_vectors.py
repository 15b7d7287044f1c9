"""Weighted sums of token vectors, and the sparse Adagrad step that learns those vectors."""

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import kernel
from tagwright.kernels.linalg import add_scaled
from tagwright.kernels.sparse import Csr, span


@kernel
def add_token_vectors(tokens: Csr, vectors: Floats, sums: Floats) -> None:
    """Add `tokens @ vectors` to `sums`, (n_rows, n_dims)."""
    for row in range(len(sums)):
        for entry in span(tokens.indptr, row):
            add_scaled(sums[row], tokens.values[entry], vectors[tokens.indices[entry]])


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
        for value in gradients[row]:
            square += value * value
        for entry in span(tokens.indptr, row):
            token, weight = tokens.indices[entry], tokens.values[entry]
            squares[token] += weight * weight * square
            step = np.float32(rate * weight / np.sqrt(squares[token]))
            add_scaled(vectors[token], -step, gradients[row])
            steps[row] += step * weight
