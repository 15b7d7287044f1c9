"""Tags and words in the Poincaré ball, where a tree has room to spread."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tagwright.methods.published.neural.hierarchy import Hierarchy
from tagwright.methods.published.neural.parts.base import Material
from tagwright.methods.published.neural.parts.scoring import Post, TagModule
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_WIDTH = 32
_RIM = 1 - 1e-5
_WORD_SCALE = 0.5
"""Keeps the words off the rim, where they would stop learning."""
_NEAREST_WORDS = 16
_TREE_STEPS, _TREE_BATCH, _TREE_RATE, _NEGATIVES = 100, 4096, 0.03, 10


def into_ball(vectors: Tensor) -> Tensor:
    lengths = (vectors.square().sum(-1, keepdim=True) + 1e-12).sqrt()
    return vectors * (lengths.tanh().clamp(max=_RIM) / lengths)


def distances(left: Tensor, right: Tensor) -> Tensor:
    """(..., l, width) and (..., r, width) to (..., l, r)."""
    return arcosh_of_one_plus(excesses(left, right))


def excesses(left: Tensor, right: Tensor) -> Tensor:
    """2 |u - v|^2 / ((1 - |u|^2) (1 - |v|^2)), which rises with the distance, as one product of matrices."""

    def lifted(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        squares = points.square().sum(-1, keepdim=True)
        return points / (1 - squares), squares / (1 - squares), 1 / (1 - squares)

    (u, u_squares, u_ones), (v, v_squares, v_ones) = lifted(left), lifted(right)
    with torch.autocast(left.device.type, enabled=False):  # The terms nearly cancel.
        return torch.cat([-4 * u, 2 * u_squares, 2 * u_ones], -1) @ torch.cat([v, v_ones, v_squares], -1).mT


def arcosh_of_one_plus(excess: Tensor) -> Tensor:
    excess = excess.clamp(min=1e-7)
    return (excess + (excess * (excess + 2)).sqrt()).log1p()


class Hyperbolic(TagModule):
    reads_states = True

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.points = nn.Parameter(torch.randn(sizes.tags, _WIDTH) * 0.01)
        self.narrow = nn.Linear(settings.width, _WIDTH)
        self.judge = nn.Sequential(
            nn.Linear(_NEAREST_WORDS, _NEAREST_WORDS // 2), nn.ReLU(), nn.Linear(_NEAREST_WORDS // 2, 1)
        )
        self.slope = nn.Parameter(torch.tensor(2.0))

    def prepare(self, material: Material) -> None:
        """Places each tag nearer to its parent than to tags at random."""
        super().prepare(material)
        parents, random = Hierarchy.of(material.dataset.vocabulary).parents, material.random
        children = np.flatnonzero(parents >= 0)
        optimiser = torch.optim.Adam([self.points], _TREE_RATE)
        for _ in range(_TREE_STEPS * -(-len(children) // _TREE_BATCH)):
            some = random.permutation(children)[:_TREE_BATCH, None]
            others = np.hstack([parents[some], random.integers(len(parents), size=(len(some), _NEGATIVES))])
            apart = distances(into_ball(self.points[some]), into_ball(self.points[others]))[:, 0]
            optimiser.zero_grad()
            torch.autograd.backward(
                -(-apart.masked_fill(torch.tensor(others == some), 1e4)).log_softmax(1)[:, 0].mean()
            )
            optimiser.step()

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        words = into_ball(self.narrow(post.states).to(self.points.dtype) * _WORD_SCALE)
        excess = excesses(into_ball(self.points.index_select(0, tags)), words).masked_fill(
            ~post.mask.unsqueeze(1), 1e12
        )
        excess = pad(excess, (0, max(_NEAREST_WORDS - excess.shape[2], 0)), value=1e12)
        nearest = arcosh_of_one_plus(excess.topk(_NEAREST_WORDS, largest=False).values)
        # A short text's farthest word stands in for those that it lacks.
        places = torch.arange(_NEAREST_WORDS, device=tags.device).minimum(post.mask.sum(1, keepdim=True) - 1)
        nearest = nearest.gather(2, places.unsqueeze(1).expand_as(nearest)) - 4
        logits: Tensor = self.judge(nearest).squeeze(-1) - self.slope * nearest[..., 0]
        return logits
