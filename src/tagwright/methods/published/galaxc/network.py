"""GalaXC's network.

A post enters as its vector and its `neighbours`: a row of `N_NEIGHBOURS` nodes, followed by any known tags,
padded with `NO_NODE`.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.kernels.linalg import l2_normalise
from tagwright.methods.published.galaxc.graph import FANOUTS, N_NEIGHBOURS, NO_NODE
from tagwright.methods.published.galaxc.settings import COSINE_SCALE, GalaxcSettings
from tagwright.methods.trainer.weights import inference

N_HOPS = len(FANOUTS)
_HOP_NORM = 10
"""The length of a hop's vector, before its transformation."""
_EPSILON_SCALE = 10
"""A node's own weight must move by tens of units, and Adam moves a number by only about its rate a step."""
_FIRST_SELF_WEIGHT, _FIRST_RESIDUAL_SCALE = 50, 0.05
"""Training starts with little from the neighbours or the transformations, which blur a good input."""
_SCORING_BATCH = 32


class GalaxcNetwork(nn.Module):
    """Graph convolutions (GIN), a residual transformation of each hop, and each tag's attention over hops.

    a^k = (1 + epsilon_k) a^(k-1) + the sum of the neighbours' a^(k-1), where a^0 is a node's input vector
    logit of tag l = w_l . sum_k softmax(e_l)_k T_k(a^k) + b_l
    """

    sampled_neighbours: Tensor
    """(nodes, N_NEIGHBOURS)"""
    node_vectors: Tensor
    """(nodes, width). They are stored in the method's index of nodes, and not with the weights."""

    def __init__(self, n_tags: int, width: int, settings: GalaxcSettings) -> None:
        super().__init__()
        self.settings = settings
        self.epsilons = nn.Parameter(torch.full((N_HOPS,), (_FIRST_SELF_WEIGHT - 1) / _EPSILON_SCALE))
        self.transformations = nn.ModuleList(_Transformation(width, settings.dropout) for _ in range(N_HOPS))
        self.hop_logits = nn.Parameter(torch.zeros(n_tags, N_HOPS))
        self.tag_embeddings = nn.Parameter(torch.empty(n_tags, width))
        self.known_tag_embeddings = nn.Parameter(torch.zeros(n_tags, width), settings.hints)
        self.bias = nn.Parameter(torch.zeros(n_tags))
        self.register_buffer("sampled_neighbours", torch.empty(0))
        self.register_buffer("node_vectors", torch.empty(0), persistent=False)

    def prepare(self, node_vectors: Floats, bias: Floats) -> None:
        """Take the nodes' vectors, and start training from the ranking that those give by themselves."""
        self.node_vectors = torch.from_numpy(node_vectors)
        self.tag_embeddings.data = self.node_vectors[: len(bias)] * (COSINE_SCALE / _HOP_NORM)
        self.bias.data = torch.tensor(bias)

    def convolve(self, vectors: Tensor, neighbours: Tensor) -> list[Tensor]:
        """Return a^1 to a^K, each (posts, width)."""
        if not self.settings.graph:
            return [vectors] * N_HOPS
        hops = [vectors]
        for hop, self_weight in enumerate(self._self_weights()):
            nodes = torch.cat([neighbours[:, : FANOUTS[hop]], neighbours[:, N_NEIGHBOURS:]], 1)
            hops.append(
                self_weight * hops[-1] + self._sum_nodes(hop, nodes, (nodes != NO_NODE).to(vectors.dtype))
            )
        return hops[1:]

    def forward(self, vectors: Tensor, neighbours: Tensor) -> Tensor:
        """Return the transformed (posts, hops, width) vectors."""
        known = neighbours[:, N_NEIGHBOURS:]
        embedded = F.embedding(known.clamp(min=0), self.known_tag_embeddings, sparse=True)
        known_sum = (embedded * (known != NO_NODE).unsqueeze(2)).sum(1)
        hops = (F.normalize(hop) * _HOP_NORM + known_sum for hop in self.convolve(vectors, neighbours))
        return torch.stack([layer(hop) for layer, hop in zip(self.transformations, hops, strict=True)], 1)

    def logits(self, hops: Tensor, tag_ids: Tensor) -> Tensor:
        """Return (posts, tags) logits for the same (tags,) ids in every row."""
        embeddings = F.embedding(tag_ids, self.tag_embeddings, sparse=True)
        classifiers = self._attention(tag_ids).unsqueeze(2) * embeddings.unsqueeze(1)
        return hops.flatten(1) @ classifiers.flatten(1).T + self.bias[tag_ids]

    def shortlist_logits(self, hops: Tensor, tag_ids: Tensor) -> Tensor:
        """Return (posts, n) logits for each post's own row of (posts, n) tag ids."""
        distinct, columns = tag_ids.unique(return_inverse=True)
        if len(distinct) < 8 * tag_ids.shape[1]:  # One large product then beats a gather for each row.
            return self.logits(hops, distinct).gather(1, columns)
        by_hop = F.embedding(tag_ids, self.tag_embeddings, sparse=True) @ hops.mT
        return (by_hop * self._attention(tag_ids)).sum(-1) + self.bias[tag_ids]

    def score(self, vectors: Floats, neighbours: Ids, tag_ids: Ids) -> Doubles:
        """Return the logits of (posts, n) tag ids. Those of the padding are arbitrary."""
        scores = np.zeros(tag_ids.shape)
        with inference():
            hops = self(self.bias.new_tensor(vectors), torch.tensor(neighbours).long())
            ids = torch.tensor(tag_ids.clip(0)).long()
            for start in range(0, len(ids), _SCORING_BATCH):
                rows = slice(start, start + _SCORING_BATCH)
                scores[rows] = self.shortlist_logits(hops[rows], ids[rows]).numpy()
        return scores

    def shortlist_vectors(self, vectors: Floats, neighbours: Ids) -> Floats:
        """Return the (posts, width) unit vectors by which tags are shortlisted: the mean of the unit hops."""
        with inference():
            hops = self.convolve(self.bias.new_tensor(vectors), torch.tensor(neighbours).long())
        return l2_normalise(np.sum([l2_normalise(hop.numpy()) for hop in hops], 0))

    def tag_shortlist_vectors(self) -> Floats:
        """Return the `shortlist_vectors` of the tags' own nodes."""
        n_tags = len(self.bias)
        neighbours = self.sampled_neighbours.expand(len(self.node_vectors), -1)[:n_tags]
        return self.shortlist_vectors(self.node_vectors[:n_tags].numpy(), neighbours.numpy())

    def _self_weights(self) -> Tensor:
        return 1 + _EPSILON_SCALE * self.epsilons

    def _attention(self, tag_ids: Tensor) -> Tensor:
        return (self.hop_logits[tag_ids] * self.settings.attention).softmax(-1)

    def _sum_nodes(self, n_hops: int, nodes: Tensor, weights: Tensor) -> Tensor:
        """Return each row's weighted sum of its nodes' a^n_hops.

        The convolution is linear, so this unrolls into one weighted sum of input vectors.
        """
        for hop in reversed(range(n_hops)):
            neighbours = self.sampled_neighbours[nodes][..., : FANOUTS[hop]].long()
            neighbour_weights = (weights.unsqueeze(2) * (neighbours != NO_NODE)).flatten(1)
            nodes = torch.cat([nodes, neighbours.flatten(1)], 1)
            weights = torch.cat([weights * self._self_weights()[hop], neighbour_weights], 1)
        return F.embedding_bag(nodes.clamp(min=0), self.node_vectors, mode="sum", per_sample_weights=weights)


class _Transformation(nn.Module):
    """T(a) = a + relu(batch_norm(R relu(a))), where the square matrix R starts as the identity."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.square_layer = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.square_layer.weight)
        self.batch_norm = nn.BatchNorm1d(width)
        nn.init.constant_(self.batch_norm.weight, _FIRST_RESIDUAL_SCALE)
        self.dropout = nn.Dropout(dropout)

    def forward(self, hop: Tensor) -> Tensor:
        if self.training and len(hop) == 1:  # Batch norm needs at least two posts.
            return hop
        normalised = self.batch_norm(self.square_layer(hop.relu()).to(hop.dtype))
        residual: Tensor = self.dropout(normalised.relu())
        return hop + residual
