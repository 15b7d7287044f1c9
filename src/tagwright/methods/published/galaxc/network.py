"""GalaXC's convolutions, transformations and attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from tagwright.methods.published.galaxc.graph import LINKS, NONE, SAMPLES
from tagwright.methods.published.galaxc.settings import GalaxcSettings

HOPS = len(SAMPLES)
_LENGTH = 10
"""Of a sum, so that it weighs about as much as what batch normalisation adds to it."""
_SELF_SCALE = 10
"""A node's own weight must grow to several units, and Adam moves a number by about its rate a step."""


class Transformation(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.turn = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.turn.weight)
        self.level, self.dropout = nn.BatchNorm1d(width), nn.Dropout(dropout)

    def forward(self, sums: Tensor) -> Tensor:
        turned = self.turn(sums.relu()).to(sums.dtype)
        if self.training and len(sums) == 1:  # One post has no spread to be levelled by.
            return sums
        made: Tensor = sums + self.dropout(self.level(turned).relu())
        return made


class GalaxcNetwork(nn.Module):
    links: Tensor
    """(nodes, LINKS): the sample of each node's neighbours."""
    vectors: Tensor
    """(nodes, width). The method stores them, for they are its index too."""

    def __init__(self, settings: GalaxcSettings, tags: int, width: int) -> None:
        super().__init__()
        self.attends = settings.attention
        self.selves = nn.Parameter(torch.rand(HOPS) / _SELF_SCALE)
        self.transformations = nn.ModuleList(Transformation(width, settings.dropout) for _ in range(HOPS))
        self.heed = nn.Parameter(torch.randn(tags, HOPS))
        self.rows = nn.Parameter((2 * torch.rand(tags, width) - 1) / width**0.5)
        self.hints = nn.Parameter(torch.zeros(tags, width))
        self.bias = nn.Parameter(torch.zeros(tags))
        self.register_buffer("links", torch.empty(0))
        self.register_buffer("vectors", torch.empty(0), persistent=False)

    def own_weights(self) -> Tensor:
        """1 + epsilon, for each hop."""
        return 1 + _SELF_SCALE * self.selves

    def sums(self, vectors: Tensor, links: Tensor) -> list[Tensor]:
        """a^1 to a^K of nodes with these vectors. `links` are LINKS neighbours, and then any known tags."""
        sums = [vectors]
        for hop, own in enumerate(self.own_weights()):
            heard = torch.cat([links[:, : SAMPLES[hop]], links[:, LINKS:]], 1)
            sums.append(own * sums[-1] + self._total(hop, heard, (heard != NONE).to(vectors.dtype)))
        return sums[1:]

    def hops(self, vectors: Tensor, links: Tensor) -> Tensor:
        """(nodes, hops, width): the transformed sums."""
        known = links[:, LINKS:]
        hints = (nn.functional.embedding(known.clamp(min=0), self.hints) * (known != NONE).unsqueeze(2)).sum(
            1
        )
        sums = (nn.functional.normalize(each) * _LENGTH + hints for each in self.sums(vectors, links))
        return torch.stack([layer(each) for layer, each in zip(self.transformations, sums, strict=True)], 1)

    def attention(self, tags: Tensor) -> Tensor:
        return (self.heed[tags] * self.attends).softmax(-1)

    def logits(self, hops: Tensor, tags: Tensor) -> Tensor:
        """For the same tags in each row."""
        classifiers = self.attention(tags).unsqueeze(2) * self.rows.index_select(0, tags).unsqueeze(1)
        return hops.flatten(1) @ classifiers.flatten(1).T + self.bias[tags]

    def listed_logits(self, hops: Tensor, tags: Tensor) -> Tensor:
        """For (rows, n) tags."""
        distinct, places = tags.unique(return_inverse=True)
        if len(distinct) < 8 * tags.shape[1]:  # One large product then beats gathering for each row.
            return self.logits(hops, distinct).gather(1, places)
        by_hop = nn.functional.embedding(tags, self.rows) @ hops.mT
        return (by_hop * self.attention(tags)).sum(-1) + self.bias[tags]

    def _total(self, hops: int, nodes: Tensor, weights: Tensor) -> Tensor:
        """For each row, the weighted sum of its nodes' a^hops, unrolled into one of first vectors."""
        for hop in reversed(range(hops)):
            heard = self.links[nodes][..., : SAMPLES[hop]].long()
            further = (weights.unsqueeze(2) * (heard != NONE)).flatten(1)
            nodes = torch.cat([nodes, heard.flatten(1)], 1)
            weights = torch.cat([weights * self.own_weights()[hop], further], 1)
        return embedding_bag(nodes.clamp(min=0), self.vectors, mode="sum", per_sample_weights=weights)
