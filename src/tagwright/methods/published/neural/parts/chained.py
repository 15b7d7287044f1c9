"""A network for each level of the hierarchy, each told what the level above it found."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from tagwright.methods.published.neural.hierarchy import Hierarchy
from tagwright.methods.published.neural.losses import Targets
from tagwright.methods.published.neural.parts.base import Material
from tagwright.methods.published.neural.parts.scoring import Post, TagModule, small_rows
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes


class ChainedHierarchy(TagModule):
    parents: Tensor
    depths: Tensor
    used: Tensor
    """Whether any post has the tag itself. A mere heading would outscore all the tags under it."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.levels = nn.ModuleList(nn.Linear(settings.width, settings.width) for _ in range(sizes.levels))
        self.rows, self.tidings = (small_rows(sizes.tags, settings.width) for _ in range(2))
        self.declare("parents", "depths", "used")

    def prepare(self, material: Material) -> None:
        hierarchy, uses = Hierarchy.of(material.dataset.vocabulary), material.tags.column_counts()
        self.fill(parents=hierarchy.parents.astype(np.int64), depths=hierarchy.depths, used=uses > 0)
        counts = self._closed(torch.tensor(uses[None], dtype=torch.float32))[0]
        among = torch.where(self.parents < 0, len(material.learnt), counts[self.parents])
        self.bias.data = ((counts + 0.1) / (among + 1)).clamp(max=0.9).logit()

    def level_logits(self, vector: Tensor) -> Tensor:
        """(posts, tags): of each tag, given its parent."""
        logits, above = self.bias.expand(len(vector), -1), torch.zeros_like(vector)
        for depth, layer in enumerate(self.levels):
            tags = (self.depths == depth).nonzero()[:, 0]
            own = (vector + (layer(vector) + above).relu()) @ self.rows[tags].T
            logits = logits.index_add(1, tags, own.to(logits.dtype))
            above = logits[:, tags].sigmoid() @ self.tidings[tags]
        return logits

    def loss(self, post: Post, targets: Targets) -> Tensor:
        given = targets.given.new_zeros(len(targets.given), self.sizes.tags)
        given = self._closed(given.index_copy(1, targets.tags, targets.given)).clamp(max=1)
        applies = torch.where(self.parents < 0, 1, given[:, self.parents])
        logits = self.level_logits(post.vector)
        return binary_cross_entropy_with_logits(logits, given, applies, reduction="sum") / len(given)

    def chained(self, vector: Tensor) -> Tensor:
        scores = self.level_logits(vector).sigmoid()
        for depth in range(1, len(self.levels)):
            scores = torch.where(self.depths == depth, scores * scores[:, self.parents], scores)
        return scores

    def scores(self, post: Post) -> Tensor:
        return self.chained(post.vector) * self.used

    def _closed(self, counts: Tensor) -> Tensor:
        """Each tag's column with its descendants' added."""
        for depth in range(len(self.levels) - 1, 0, -1):
            tags = (self.depths == depth).nonzero()[:, 0]
            counts = counts.index_add(1, self.parents[tags], counts[:, tags])
        return counts
