"""The objectives of the network's two training phases."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.core.dataset import split_known_tags
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.galaxc.graph import MAX_KNOWN_EDGES, NO_NODE, Graph, no_neighbours
from tagwright.methods.published.galaxc.network import GalaxcNetwork
from tagwright.methods.trainer.losses import Targets
from tagwright.methods.trainer.trainer import Task

_RATE_FACTOR, _SPECIAL_RATE_FACTORS = 0.2, {"hop_logits": 4.0, "epsilons": 8.0}
_TABLE_RATE_FACTORS = {"tag_embeddings": 20.0, "known_tag_embeddings": 100.0}
_FIRST_SQUARES = {"tag_embeddings": 1e-2, "known_tag_embeddings": 1e-4}
"""Where Adagrad's sums start, so that a small first gradient makes only a small step."""
_WARM_START_SHARE = 0.5


class SparseAdagrad(nn.Module):
    """Trains a network's tables of tags, so that a step costs the same however many tags there are.

    Adam would visit every row in every step. This is a module, so that checkpoints hold its state too.
    """

    def __init__(self, galaxc: GalaxcNetwork) -> None:
        super().__init__()
        self.galaxc = galaxc
        for name in _TABLE_RATE_FACTORS:
            self.register_buffer(name, torch.full_like(galaxc.bias, _FIRST_SQUARES[name]))

    @contextmanager
    def stepping(self, rate: float) -> Iterator[None]:
        """Within the block, each backward pass takes a step on the rows that it reached."""
        with ExitStack() as hooks:
            for name, factor in _TABLE_RATE_FACTORS.items():
                if (table := self.galaxc.get_parameter(name)).requires_grad:
                    step = partial(self._step, name, rate * factor)
                    hooks.enter_context(table.register_post_accumulate_grad_hook(step))
            yield

    def _step(self, name: str, rate: float, table: Tensor) -> None:
        assert table.grad is not None
        gradient, squares, table.grad = table.grad.coalesce(), self.get_buffer(name), None
        rows, values = gradient.indices()[0], gradient.values()
        squares[rows] += values.square().sum(1)
        table.data.index_add_(0, rows, values * (-rate * squares[rows].rsqrt()).unsqueeze(1))


@dataclass
class FirstPhase(Task):
    """Trains all the weights by binary cross-entropy, with sampled negatives.

    A training post is linked as a query would be: to its nearest nodes, and sometimes to a few of its tags,
    which its loss then leaves out. If it were linked to all its tags, it would learn to read them back.
    """

    network: SparseAdagrad
    graph: Graph | None
    vectors: Floats
    """(posts, width)"""
    neighbours: Ids
    """(posts, N_NEIGHBOURS)"""
    tags: Csr
    example_budget = 100_000

    @property
    def galaxc(self) -> GalaxcNetwork:
        return self.network.galaxc

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        revealed = self._reveal_tags(rows, random)
        logits = self.galaxc.logits(self._hops(rows, revealed), targets.tag_ids) + targets.correction
        posts, places = self._tensor(revealed != NO_NODE).nonzero().T
        is_scored = torch.ones_like(logits)
        is_scored[posts, torch.searchsorted(targets.tag_ids, self._tensor(revealed)[posts, places])] = 0
        return _cross_entropy(logits, targets.labels, is_scored)

    def scores(self, rows: Offsets) -> Tensor:
        hops = self._hops(rows, np.empty((len(rows), 0), np.int32))
        return self.galaxc.logits(hops, self._tensor(np.arange(self.tags.width))).float().sigmoid()

    def refresh(self, random: np.random.Generator) -> None:
        sample = self.graph.sample_neighbours(random) if self.graph else no_neighbours(1)
        self.galaxc.sampled_neighbours = self._tensor(sample)

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [
            {"params": [parameter], "lr": rate * _SPECIAL_RATE_FACTORS.get(name, _RATE_FACTOR)}
            for name, parameter in self.galaxc.named_parameters()
            if parameter.requires_grad and name not in _TABLE_RATE_FACTORS
        ]

    def _reveal_tags(self, rows: Offsets, random: np.random.Generator) -> Ids:
        """Choose some tags, but never all, for some of the posts. Return them as padded (posts, n) ids."""
        tags = self.tags.take(rows)
        is_warm = (random.random(len(rows)) < _WARM_START_SHARE) & (tags.lengths() > 1)
        counts = random.integers(1, tags.lengths().clip(2)) * is_warm
        return split_known_tags(tags, counts, random)[0].padded(MAX_KNOWN_EDGES)

    def _hops(self, rows: Offsets, revealed: Ids) -> Tensor:
        neighbours = np.hstack([self.neighbours[rows], revealed])
        hops: Tensor = self.galaxc(self._tensor(self.vectors[rows]), self._tensor(neighbours).long())
        return hops

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.galaxc.bias.device)


@dataclass
class SecondPhase(FirstPhase):
    """Freezes the convolutions, and trains the tags' weights with each post's shortlist as its negatives."""

    shortlists: Ids
    """(posts, n) tag ids, padded with -1."""

    def __post_init__(self) -> None:
        self.galaxc.epsilons.requires_grad_(False)
        self.galaxc.transformations.requires_grad_(False)

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        self.network.eval()  # This freezes batch norm's statistics too.
        revealed, shortlists = self._reveal_tags(rows, random), self.shortlists[rows]
        positives = self.tags.take(rows).padded(self.tags.width)
        negatives = np.where((shortlists[..., None] == positives[:, None]).any(2), NO_NODE, shortlists)
        tag_ids = np.hstack([positives, negatives])
        is_scored = self._tensor((tag_ids != NO_NODE) & (tag_ids[..., None] != revealed[:, None]).all(2))
        logits = self.galaxc.shortlist_logits(
            self._hops(rows, revealed), self._tensor(tag_ids.clip(0)).long()
        )
        labels = (torch.arange(tag_ids.shape[1], device=logits.device) < positives.shape[1]).expand_as(logits)
        return _cross_entropy(logits, labels.float(), is_scored.float())

    def refresh(self, random: np.random.Generator) -> None:
        """Keep the sampled neighbours, since the shortlists depend on them."""


def _cross_entropy(logits: Tensor, labels: Tensor, is_scored: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, labels, is_scored, reduction="sum") / len(logits)
