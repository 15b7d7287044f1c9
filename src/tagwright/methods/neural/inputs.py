"""Posts as the composable network takes them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.data.dataset import Dataset
from tagwright.data.strings import KeyIndex
from tagwright.features.tokens import Sequences
from tagwright.methods.neural.lexicon import PADDING, UNKNOWN, Lexicon

_LENGTH_STEP = 8
"""PyTorch compiles a kernel for each shape that it meets."""


class Batch(NamedTuple):
    words: Tensor
    """(posts, places), padded at the end. A post without words has one unknown word."""
    opens: Tensor
    stressed: Tensor
    vectors: Tensor | None
    """An encoder's."""
    users: Tensor
    """-1 for one who is unknown."""
    rows: Tensor
    """Where each post is among those that are learnt from, so that a history can leave it out; or -1."""

    @property
    def mask(self) -> Tensor:
        return self.words != PADDING


@dataclass(frozen=True)
class Inputs:
    lexicon: Lexicon
    sequences: Sequences
    vectors: Floats | None
    users: Ids

    @classmethod
    def of(cls, dataset: Dataset, lexicon: Lexicon, users: KeyIndex, words: int, with_vectors: bool) -> Self:
        sequences = dataset.views["tokens"].take(range(len(dataset)), words)
        vectors = dataset.views["dense"].posts if with_vectors else None
        return cls(lexicon, sequences, vectors, users.find_all(dataset.posts.strings("user")))

    def batch(self, rows: Offsets, like: Tensor, learning: bool = False) -> Batch:
        """On the device of `like`, and in its precision."""
        own = self.sequences.take(rows)
        longest = -(-own.lengths().max(initial=1) // _LENGTH_STEP) * _LENGTH_STEP
        mask = np.arange(longest) < own.lengths()[:, None]

        def padded(values: Array, first: int) -> Tensor:
            table = np.zeros(mask.shape, values.dtype)
            table[:, 0], table[mask] = first, values
            return torch.tensor(table, device=like.device)

        return Batch(
            padded(self.lexicon.numbers(own.hashes), UNKNOWN).long(),
            padded(own.opens, True),
            padded(own.stressed, False),
            None if self.vectors is None else like.new_tensor(self.vectors[rows]),
            torch.tensor(self.users[rows], device=like.device).long(),
            torch.tensor(rows if learning else np.full(len(rows), -1), device=like.device).long(),
        )
