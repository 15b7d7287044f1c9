"""How the vectors of a text's tokens become one: pooling, and then any dense layers."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.strings import Strings
from tagwright.kernels.linalg import l2_normalise

POOLING_MODES: dict[str, Callable[[Floats, int], Any]] = {
    "cls": lambda tokens, start: tokens[start],
    "max": lambda tokens, start: tokens[start:].max(0),
    "mean": lambda tokens, start: tokens[start:].mean(0),
    "mean_sqrt_len_tokens": lambda tokens, start: tokens[start:].sum(0) / (len(tokens) - start) ** 0.5,
    "weightedmean": lambda tokens, start: np.average(tokens[start:], 0, np.arange(start, len(tokens)) + 1),
    "lasttoken": lambda tokens, start: tokens[-1],
}
"""By their names in sentence-transformers. Each pools (tokens, width) vectors from the token `start` on."""


class DenseLayer(NamedTuple):
    """A linear layer, with (outputs, inputs) weights, and perhaps a tanh after it."""

    weights: Annotated[Floats, Stored("weights")]
    bias: Annotated[Floats, Stored("bias")]
    has_tanh: Annotated[bool, Stored("tanh")]


class Pooling(NamedTuple):
    """The steps after a transformer.

    Attributes:
        modes: Keys of `POOLING_MODES`, whose results are concatenated.
        skips_prompt: Whether the prompt's tokens are left out.
        layers: The dense layers, in order.
        dimensions: How many of the result's first dimensions are kept, or None for all.
    """

    modes: Annotated[Strings, Stored("modes")]
    skips_prompt: Annotated[bool, Stored("skips_prompt")]
    layers: Annotated[tuple[DenseLayer, ...], Stored("layers")]
    dimensions: Annotated[int | None, Stored("dimensions")]

    def apply(self, tokens: Floats, n_skipped: int) -> Floats:
        """Turn (tokens, width) vectors into one of length 1, without the first `n_skipped`."""
        start = min(n_skipped, len(tokens) - 1)
        vector = np.concatenate([POOLING_MODES[mode](tokens, start) for mode in self.modes])
        for weights, bias, has_tanh in self.layers:
            vector = np.einsum("oi,i", weights, vector) + bias  # The bits of BLAS change with its threads.
            vector = np.tanh(vector) if has_tanh else vector
        return l2_normalise(vector[: self.dimensions])
