"""Posts as the composable network takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.strings import KeyIndex
from tagwright.features.media.choice import shape_of
from tagwright.features.media.records import Records
from tagwright.features.tokens import Sequences
from tagwright.methods.published.neural.lexicon import PADDING, UNKNOWN, Lexicon
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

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
    media: Mapping[str, Tensor]
    """By view, with zeros for a post that lacks the medium."""
    has: Mapping[str, Tensor]
    crop: int = 1
    """Which of a picture's is seen, outside training."""

    @property
    def mask(self) -> Tensor:
        return self.words != PADDING


@dataclass(frozen=True)
class Inputs:
    lexicon: Lexicon
    sequences: Sequences
    vectors: Floats | None
    users: Ids
    media: Mapping[str, Records]

    @classmethod
    def of(
        cls, dataset: Dataset, lexicon: Lexicon, users: KeyIndex, settings: NetworkSettings, sizes: Sizes
    ) -> Self:
        sequences = dataset.views["tokens"].take(range(len(dataset)), settings.words)
        vectors = dataset.views["dense"].posts if sizes.vector_width else None
        media = {
            view: dataset.views.get(view)
            or Records.none(len(dataset), shape_of(view, sizes.vision_width or 1))
            for view in settings.media_views()
        }
        return cls(lexicon, sequences, vectors, users.find_all(dataset.posts.strings("user")), media)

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
            {view: torch.tensor(own.read(rows), device=like.device) for view, own in self.media.items()},
            {
                view: torch.tensor(own.places[rows] >= 0, device=like.device)
                for view, own in self.media.items()
            },
        )
