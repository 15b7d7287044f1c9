"""Readers that convolve. Each takes word vectors that are 0 in the padding."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import (
    Attention,
    Part,
    Reading,
    masked_max,
    masked_mean,
    weighted,
)
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_CAPSULE_WIDTH, _UPPER_CAPSULES, _UPPER_WIDTH, _ROUTING_ROUNDS = 8, 16, 16, 3


class Window(nn.Module):
    """A convolution that keeps the length, as one product of matrices."""

    def __init__(self, given: int, made: int, span: int) -> None:
        super().__init__()
        self.span, self.filters = span, nn.Linear(given, span * made, bias=False)
        self.bias = nn.Parameter(torch.zeros(made))

    def forward(self, vectors: Tensor) -> Tensor:
        padded = pad(self.filters(vectors), (0, 0, (self.span - 1) // 2, self.span // 2))
        shares = enumerate(padded.chunk(self.span, -1))
        return sum((each[:, at : at + vectors.shape[1]] for at, each in shares), self.bias.to(padded.dtype))


class Convolutions(nn.Module):
    """Of spans 1, 2 and 3, side by side."""

    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        shares = (width // 2, width // 4, width // 4)
        self.windows = nn.ModuleList(Window(given, made, span) for span, made in enumerate(shares, 1))

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([window(vectors) for window in self.windows], -1)


class Mean(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.widen = nn.Linear(sizes.word_width, settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.widen(vectors)
        return Reading(states, batch.mask, masked_mean(states, batch.mask))


class Cnn(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.convolutions = Convolutions(sizes.word_width, settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        states = self.convolutions(vectors)
        return Reading(states, batch.mask, masked_max(states, batch.mask))


class TriggerCnn(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.whole = Cnn(settings, sizes)
        self.salience = Window(sizes.word_width, 1, 5)
        self.merge = nn.Linear(settings.width + sizes.word_width, settings.width)

    def weights(self, vectors: Tensor, mask: Tensor) -> Tensor:
        saliences = self.salience(vectors).tanh()
        threshold = 0.2 * masked_max(saliences, mask) - 0.8 * masked_max(-saliences, mask)
        weights: Tensor = (saliences.squeeze(-1) - threshold).relu() * mask
        return weights

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        whole: Reading = self.whole(vectors, batch)
        local = weighted(self.weights(vectors, batch.mask), vectors).tanh()
        return whole._replace(pooled=self.merge(torch.cat([whole.pooled, local], -1)))


def squash(capsules: Tensor) -> Tensor:
    squares = capsules.square().sum(-1, keepdim=True)
    return capsules * (squares + 1e-9).sqrt() / (1 + squares)


def route(predictions: Tensor, rounds: int = _ROUTING_ROUNDS) -> tuple[Tensor, Tensor]:
    """From (posts, lower, upper, width): the upper capsules, and the last round's couplings."""
    agreement = predictions.new_zeros(predictions.shape[:3])
    for _ in range(rounds):
        couplings = agreement.softmax(2)
        upper = squash((couplings.unsqueeze(-1) * predictions).sum(1))
        agreement = agreement + (predictions * upper.unsqueeze(1)).sum(-1)
    return upper, couplings


class Capsule(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        lower, upper = settings.width // _CAPSULE_WIDTH, _UPPER_CAPSULES * _UPPER_WIDTH
        self.attention = Attention(sizes.word_width)
        self.whole = Cnn(settings, sizes)
        self.poses = nn.Parameter(torch.randn(lower, _CAPSULE_WIDTH, upper))
        self.narrow = nn.Linear(upper, settings.width)

    def forward(self, vectors: Tensor, batch: Batch) -> Reading:
        weights = self.attention(vectors, batch.mask)
        whole: Reading = self.whole(vectors * (weights / weights.amax(1, keepdim=True)).unsqueeze(-1), batch)
        lower = squash(whole.pooled.unflatten(-1, (-1, _CAPSULE_WIDTH)))
        predictions = torch.einsum("pli,liu->plu", lower, self.poses).unflatten(-1, (-1, _UPPER_WIDTH))
        return whole._replace(pooled=self.narrow(route(predictions)[0].flatten(1)))
