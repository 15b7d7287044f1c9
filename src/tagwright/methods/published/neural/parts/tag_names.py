"""Tag modules that know the words of each tag's name."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from tagwright.methods.published.neural.lexicon import PADDING
from tagwright.methods.published.neural.parts.base import Material, masked_mean, masked_softmax
from tagwright.methods.published.neural.parts.scoring import Post, TagModule, small_rows
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_NAME_WORDS = 4


class Named(TagModule):
    names: Tensor
    """(tags, words), padded."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.declare("names")

    def prepare(self, material: Material) -> None:
        super().prepare(material)
        words = material.names.padded(_NAME_WORDS).clip(PADDING)
        self.fill(names=np.pad(words, ((0, 0), (0, _NAME_WORDS - words.shape[1]))))

    def name_vectors(self, post: Post, tags: Tensor) -> Tensor:
        return masked_mean(embedding(self.names[tags], post.embeddings), self.names[tags] != PADDING)


class LabelAttention(Named):
    reads_states = True

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.widen, self.inner = (
            nn.Linear(sizes.word_width, settings.width),
            nn.Linear(settings.width, settings.width),
        )
        self.asking, self.rows = (small_rows(sizes.tags, settings.width) for _ in range(2))
        self.gates = nn.Linear(settings.width, 2, bias=False)

    def word_weights(self, post: Post, tags: Tensor) -> tuple[Tensor, Tensor]:
        """Two (posts, tags, places): by the likeness of a word to the tag's name, and by learnt attention."""
        mask, states = post.mask.unsqueeze(1), post.states.transpose(1, 2)
        alike = self.widen(self.name_vectors(post, tags)) @ (states * (mask / mask.sum(2, keepdim=True)))
        asked = self.asking.index_select(0, tags) @ self.inner(post.states).tanh().transpose(1, 2)
        return alike, masked_softmax(asked, mask)

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        # Products come before the sums over words, so that no tag's own vector of a post is ever made.
        values, gates = self.rows.index_select(0, tags) @ post.states.transpose(1, 2), self.gates(post.states)
        weights = self.word_weights(post, tags)
        first, second = (
            (each @ gates[..., at, None]).squeeze(-1).sigmoid() for at, each in enumerate(weights)
        )
        by_name, by_attention = ((each * values).sum(-1) for each in weights)
        return torch.lerp(by_attention, by_name, (first / (first + second + 1e-6)).to(by_name.dtype))
