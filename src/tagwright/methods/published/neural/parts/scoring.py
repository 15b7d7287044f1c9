"""From a post's vector to its tags: what every tag module does, and the plain one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.losses import Targets, chances, compute_loss
from tagwright.methods.published.neural.parts.base import Material, Part
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_CELLS_AT_ONCE = 1 << 21
_HIDDEN_UNITS = 128


class Post(NamedTuple):
    """All that the network has made of a batch."""

    batch: Batch
    states: Tensor
    mask: Tensor
    vector: Tensor
    """With the encoder's and the user's in it."""
    user: Tensor | None
    embeddings: Tensor
    """The table of word vectors."""
    tag_nodes: Callable[[Tensor], Tensor] | None
    """The given tags' vectors in the user module's graph, if it has one."""


class TagModule(Part):
    reads_states = False

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.bias = nn.Parameter(torch.zeros(sizes.tags))

    def prepare(self, material: Material) -> None:
        """The tags start out as likely as they are common."""
        if self.settings.loss == "cross-entropy":
            shares = (material.tags.column_counts() + 0.1) / (len(material.learnt) + 1)
            self.bias.data = torch.tensor(np.log(shares / (1 - shares)), dtype=torch.float32)

    def settle(self) -> None:
        """After a pass: work out what suggesting can reuse."""

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        """(posts, tags), without the bias."""
        raise NotImplementedError

    def loss(self, post: Post, targets: Targets) -> Tensor:
        settings = self.settings
        return compute_loss(
            self.of_targets(post, targets), targets, settings.head, settings.loss, settings.rivals
        )

    def of_targets(self, post: Post, targets: Targets) -> Tensor:
        return self.logits(post, targets.tags) + self.bias[targets.tags]

    def scores(self, post: Post) -> Tensor:
        """(posts, all tags)"""
        step = max(_CELLS_AT_ONCE // (len(post.vector) * self.cells_per_pair(post)), 1)
        runs = torch.arange(self.sizes.tags, device=self.bias.device).split(step)
        return chances(
            torch.cat([self.logits(post, tags) for tags in runs], 1) + self.bias, self.settings.head
        )

    def cells_per_pair(self, post: Post) -> int:
        return post.mask.shape[1] if self.reads_states else 1


class Plain(TagModule):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.rows = small_rows(sizes.tags, settings.width)

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        return post.vector @ self.rows.index_select(0, tags).T


def small_rows(count: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(count, width) * 0.3 / width**0.5)


class Mlp(TagModule):
    """One hidden layer before the tags."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        units = min(_HIDDEN_UNITS, 2 * settings.width)
        self.hidden, self.rows = nn.Linear(settings.width, units), small_rows(sizes.tags, units)

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        logits: Tensor = self.hidden(post.vector).relu() @ self.rows.index_select(0, tags).T
        return logits


class TanhMlp(Mlp):
    """With tanh in the hidden layer and on the outputs, whose bias is inside it."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.bias.requires_grad_(False)
        self.inner_bias = nn.Parameter(torch.zeros(sizes.tags))

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        hidden = self.hidden(post.vector).tanh()
        return torch.tanh(hidden @ self.rows.index_select(0, tags).T + self.inner_bias[tags])
