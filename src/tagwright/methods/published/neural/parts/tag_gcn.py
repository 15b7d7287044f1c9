"""Tag vectors from a graph of the tags."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from tagwright.arrays import to_offsets
from tagwright.methods.published.neural import tag_graph
from tagwright.methods.published.neural.hierarchy import Hierarchy
from tagwright.methods.published.neural.parts.base import Material
from tagwright.methods.published.neural.parts.scoring import Post, TagModule, small_rows
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_KINDS = 4


class TagGcn(TagModule):
    starts: Tensor
    neighbours: Tensor
    """For each kind of edge, the runs of each tag's neighbours."""
    settled: Tensor

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.rows = small_rows(sizes.tags, settings.width)
        self.layers = nn.ModuleList(
            nn.Linear((1 + _KINDS) * settings.width, settings.width, False) for _ in range(2)
        )
        self.declare("starts", "neighbours", "settled")

    def prepare(self, material: Material) -> None:
        super().prepare(material)
        hierarchy = Hierarchy.of(material.dataset.vocabulary)
        kinds = (
            tag_graph.by_composition(material.names),
            tag_graph.by_descent(hierarchy),
            tag_graph.by_similarity(hierarchy),
            tag_graph.by_company(material.tags),
        )
        self.fill(
            starts=to_offsets(np.concatenate([kind.lengths() for kind in kinds]))[:-1],
            neighbours=np.concatenate([kind.indices for kind in kinds]).astype(np.int64),
        )

    def settle(self) -> None:
        self.settled = self._convolved()

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        return post.vector @ (self._convolved() if self.training else self.settled).index_select(0, tags).T

    def _convolved(self) -> Tensor:
        rows: Tensor = self.rows
        for layer in self.layers:
            means = embedding_bag(self.neighbours, rows, self.starts, mode="mean").split(len(rows))
            made = layer(torch.cat([rows, *means], 1)).to(rows.dtype)
            rows = made.relu() if layer is self.layers[0] else made
        return self.rows + rows
