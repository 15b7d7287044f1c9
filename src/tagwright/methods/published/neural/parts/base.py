"""What the parts of the network are built from, and what they pass on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tagwright.arrays import Array, Offsets
from tagwright.core.dataset import Dataset
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural.inputs import Inputs
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

NEVER = -1e4
"""A logit that gives no chance, yet no NaN where a whole row has it."""
_SAMPLED = 1000


@dataclass(frozen=True)
class Material:
    """The training data, for the parts that keep tables of it."""

    dataset: Dataset
    inputs: Inputs
    learnt: Offsets
    """The rows that are not held out."""
    tags: Csr
    """The dataset's, with empty rows for the held-out posts."""
    names: Csr
    """(tags, words): the words of each tag's name."""
    random: np.random.Generator

    def sample(self, view: str) -> Tensor:
        """The records of some of the posts that have the medium."""
        records = self.inputs.media[view]
        rows = self.learnt[records.present[self.learnt]]
        return torch.tensor(records.read(self.random.permutation(rows)[:_SAMPLED])).float()


class Reading(NamedTuple):
    states: Tensor
    """(posts, places, width)"""
    mask: Tensor
    pooled: Tensor
    """(posts, width)"""


class Part(nn.Module):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, self.sizes = settings, sizes

    def prepare(self, material: Material) -> None:
        """Before training: fill the tables."""

    def declare(self, *tables: str) -> None:
        """Tables that are stored with the weights, and take their shapes from the data."""
        for name in tables:
            self.register_buffer(name, torch.empty(0))

    def fill(self, **tables: Array) -> None:
        for name, values in tables.items():
            setattr(self, name, torch.tensor(values))


def masked_softmax(logits: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    """Exactly 0 outside the mask, even where the mask is empty."""
    return logits.masked_fill(~mask, NEVER).softmax(dim) * mask


def weighted(weights: Tensor, states: Tensor) -> Tensor:
    """(..., places) and (..., places, width) to (..., width)."""
    return (weights.unsqueeze(-1) * states).sum(-2)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return weighted(mask, states) / mask.sum(-1, keepdim=True).clamp(min=1)


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask.unsqueeze(-1), NEVER).max(-2).values


class Attention(nn.Module):
    """Weights by v . tanh(W h + b + a further term)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor, further: Tensor | float = 0.0) -> Tensor:
        return masked_softmax(self.outer((self.inner(states) + further).tanh()).squeeze(-1), mask)


class BothWays(nn.Module):
    """A recurrent layer in each direction. Neither meets padding before a word, and none is packed."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], given: int, width: int) -> None:
        super().__init__()
        self.onward, self.backward = (kind(given, width // 2, batch_first=True) for _ in range(2))

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        places = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - places, places)
        flat = (mirrored + len(places) * torch.arange(len(mask), device=mask.device)[:, None]).flatten()

        def mirror(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, flat).view(states.shape)

        return torch.cat([self.onward(vectors)[0], mirror(self.backward(mirror(vectors))[0])], -1)


class Standardised(nn.Module):
    """Each entry less its mean in the training posts, over its spread."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.spread = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.ones(1))

    def fit(self, sample: Tensor) -> None:
        if len(sample) > 1:
            spread = sample.std(0)
            # An entry that hardly varies in training must not swamp the others when it does.
            self.mean, self.spread = sample.mean(0), spread + 0.1 * spread.mean() + 1e-3

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.to(self.mean.dtype) - self.mean) / self.spread
