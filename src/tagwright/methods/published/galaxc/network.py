"""GalaXC's network, and the objectives of its two training phases.

A post enters as its vector and its `neighbours`: a row of `N_NEIGHBOURS` nodes, followed by any known tags,
padded with `NO_NODE`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.galaxc.graph import (
    FANOUTS,
    MAX_KNOWN_EDGES,
    N_NEIGHBOURS,
    NO_NODE,
    Graph,
    no_neighbours,
)
from tagwright.methods.trainer.losses import Targets
from tagwright.methods.trainer.trainer import Task
from tagwright.methods.trainer.weights import inference

N_HOPS = len(FANOUTS)
_HOP_NORM = 10
"""The length of a hop's vector, chosen so that it weighs about as much as what batch norm adds to it."""
_EPSILON_SCALE = 10
"""A node's own weight must grow to several units, and Adam moves a number by only about its rate a step."""
_RATE_FACTOR, _SPECIAL_RATE_FACTORS = 1.2, {"hop_logits": 4.0, "known_tag_embeddings": 2.0}
_WARM_START_SHARE = 0.5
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

    def __init__(self, n_tags: int, width: int, dropout: float, attention: bool) -> None:
        super().__init__()
        self.uses_attention = attention
        self.epsilons = nn.Parameter(torch.rand(N_HOPS) / _EPSILON_SCALE)
        self.transformations = nn.ModuleList(_Transformation(width, dropout) for _ in range(N_HOPS))
        self.hop_logits = nn.Parameter(torch.randn(n_tags, N_HOPS))
        self.tag_embeddings = nn.Parameter((2 * torch.rand(n_tags, width) - 1) / width**0.5)
        self.known_tag_embeddings = nn.Parameter(torch.zeros(n_tags, width))
        self.bias = nn.Parameter(torch.zeros(n_tags))
        self.register_buffer("sampled_neighbours", torch.empty(0))
        self.register_buffer("node_vectors", torch.empty(0), persistent=False)

    def prepare(self, node_vectors: Floats, tag_frequencies: Array) -> None:
        """Before training, take the nodes' vectors and start each bias at its tag's log-odds."""
        self.node_vectors = torch.tensor(node_vectors)
        self.bias.data = torch.tensor(tag_frequencies, dtype=torch.float32).logit()

    def convolve(self, vectors: Tensor, neighbours: Tensor) -> list[Tensor]:
        """Return a^1 to a^K, each (posts, width)."""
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
        embedded = F.embedding(known.clamp(min=0), self.known_tag_embeddings)
        known_sum = (embedded * (known != NO_NODE).unsqueeze(2)).sum(1)
        hops = (F.normalize(hop) * _HOP_NORM + known_sum for hop in self.convolve(vectors, neighbours))
        return torch.stack([layer(hop) for layer, hop in zip(self.transformations, hops, strict=True)], 1)

    def logits(self, hops: Tensor, tag_ids: Tensor) -> Tensor:
        """Return (posts, tags) logits for the same (tags,) ids in every row."""
        embeddings = self.tag_embeddings.index_select(0, tag_ids)
        classifiers = self._attention(tag_ids).unsqueeze(2) * embeddings.unsqueeze(1)
        return hops.flatten(1) @ classifiers.flatten(1).T + self.bias[tag_ids]

    def shortlist_logits(self, hops: Tensor, tag_ids: Tensor) -> Tensor:
        """Return (posts, n) logits for each post's own row of (posts, n) tag ids."""
        distinct, columns = tag_ids.unique(return_inverse=True)
        if len(distinct) < 8 * tag_ids.shape[1]:  # One large product then beats a gather for each row.
            return self.logits(hops, distinct).gather(1, columns)
        by_hop = F.embedding(tag_ids, self.tag_embeddings) @ hops.mT
        return (by_hop * self._attention(tag_ids)).sum(-1) + self.bias[tag_ids]

    def score(self, vectors: Floats, neighbours: Ids, tag_ids: Ids) -> Floats:
        """Return the probabilities of (posts, n) tag ids. Those of the padding are arbitrary."""
        scores = np.zeros(tag_ids.shape, np.float32)
        with inference():
            hops = self(self.bias.new_tensor(vectors), torch.tensor(neighbours).long())
            ids = torch.tensor(tag_ids.clip(0)).long()
            for start in range(0, len(ids), _SCORING_BATCH):
                rows = slice(start, start + _SCORING_BATCH)
                scores[rows] = self.shortlist_logits(hops[rows], ids[rows]).sigmoid().numpy()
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
        return (self.hop_logits[tag_ids] * self.uses_attention).softmax(-1)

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
        self.dropout = nn.Dropout(dropout)

    def forward(self, hop: Tensor) -> Tensor:
        if self.training and len(hop) == 1:  # Batch norm needs at least two posts.
            return hop
        normalised = self.batch_norm(self.square_layer(hop.relu()).to(hop.dtype))
        residual: Tensor = self.dropout(normalised.relu())
        return hop + residual


@dataclass
class FirstPhase(Task):
    """Trains all the weights by binary cross-entropy, with sampled negatives.

    A training post is linked as a query would be: to its nearest nodes, and sometimes to a few of its tags,
    which its loss then leaves out. If it were linked to all its tags, it would learn to read them back.
    """

    network: GalaxcNetwork
    graph: Graph | None
    vectors: Floats
    """(posts, width)"""
    nearest: Ids
    """(posts, N_NEIGHBOURS)"""
    tags: Csr
    example_budget = 500_000

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        revealed = self._reveal_tags(rows, random)
        logits = self.network.logits(self._hops(rows, revealed), targets.tag_ids) + targets.correction
        hidden = (targets.tag_ids[None, :, None] != self._tensor(revealed)[:, None]).all(2)
        return F.binary_cross_entropy_with_logits(logits, targets.labels, hidden, reduction="sum") / len(rows)

    def scores(self, rows: Offsets) -> Tensor:
        hops = self._hops(rows, np.empty((len(rows), 0), np.int32))
        return self.network.logits(hops, self._tensor(np.arange(self.tags.width))).sigmoid()

    def refresh(self, random: np.random.Generator) -> None:
        sample = self.graph.sample_neighbours(random) if self.graph else no_neighbours(1)
        self.network.sampled_neighbours = self._tensor(sample)

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [
            {"params": [parameter], "lr": rate * _SPECIAL_RATE_FACTORS.get(name, _RATE_FACTOR)}
            for name, parameter in self.network.named_parameters()
            if parameter.requires_grad
        ]

    def _reveal_tags(self, rows: Offsets, random: np.random.Generator) -> Ids:
        """Choose some tags, but never all, for some of the posts. Return them as padded (posts, n) ids."""
        tags = self.tags.take(rows)
        posts, lengths = tags.entry_rows(), tags.lengths()
        is_warm = (random.random(len(rows)) < _WARM_START_SHARE) & (lengths > 1) & (self.graph is not None)
        counts = random.integers(1, lengths.clip(2)) * is_warm
        ranks = np.lexsort((random.random(len(posts)), posts)) - tags.indptr[posts]
        return tags.where(ranks < counts[posts]).padded(MAX_KNOWN_EDGES)

    def _hops(self, rows: Offsets, revealed: Ids) -> Tensor:
        neighbours = np.hstack([self.nearest[rows], revealed])
        hops: Tensor = self.network(self._tensor(self.vectors[rows]), self._tensor(neighbours).long())
        return hops

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.network.bias.device)


@dataclass
class SecondPhase(FirstPhase):
    """Freezes the convolutions, and trains the tags' weights with each post's shortlist as its negatives."""

    shortlists: Ids
    """(posts, n) tag ids, padded with -1."""

    def __post_init__(self) -> None:
        self.network.epsilons.requires_grad_(False)
        self.network.transformations.requires_grad_(False)

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        self.network.eval()  # This freezes batch norm's statistics too.
        revealed, shortlists = self._reveal_tags(rows, random), self.shortlists[rows]
        positives = self.tags.take(rows).padded(self.tags.width)
        negatives = np.where((shortlists[..., None] == positives[:, None]).any(2), NO_NODE, shortlists)
        tag_ids = np.hstack([positives, negatives])
        hidden = self._tensor((tag_ids != NO_NODE) & (tag_ids[..., None] != revealed[:, None]).all(2))
        logits = self.network.shortlist_logits(
            self._hops(rows, revealed), self._tensor(tag_ids.clip(0)).long()
        )
        labels = (torch.arange(tag_ids.shape[1], device=logits.device) < positives.shape[1]).expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits, labels.float(), hidden, reduction="sum") / len(rows)

    def refresh(self, random: np.random.Generator) -> None:
        """Keep the sampled neighbours, since the shortlists depend on them."""
