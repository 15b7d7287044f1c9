"""The network of `dense-classifier`: a tower for posts and one for tags, which meet in a cosine."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from tagwright.arrays import Floats, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.methods.published.neural.losses import Targets, compute_loss
from tagwright.methods.published.neural.trainer import Split, Task, Trainer
from tagwright.methods.published.neural.weights import seeded

if TYPE_CHECKING:
    from tagwright.methods.sources.dense.classifier import DenseClassifierSettings

_FIRST_SHARPNESS = 15.0
_OUTWARD_RATE, _MOVING_RATE = 0.1, 0.3
"""As multiples of the setting. These weights are added to vectors of length 1, so their steps are short."""
_PRIOR_VECTORS = 10
"""Of zero, which keep the centre of a few vectors from taking all that they say."""


class Towers(nn.Module):
    centre: Tensor
    names: Tensor

    def __init__(self, posts: Floats, names: Floats, settings: "DenseClassifierSettings") -> None:
        super().__init__()
        width = posts.shape[1]
        self.register_buffer("centre", torch.tensor(_centre(posts)))
        self.register_buffer("names", torch.tensor(l2_normalise(names - _centre(names))), persistent=False)
        self.inward = nn.Parameter(torch.randn(width, settings.width) * 0.3)
        self.outward = nn.Parameter(torch.zeros(settings.width, width))
        self.moves = nn.Parameter(torch.zeros(names.shape))
        self.log_sharpness = nn.Parameter(torch.tensor(_FIRST_SHARPNESS).log())
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, posts: Tensor, tags: Tensor | None) -> Tensor:
        centred = normalize(posts - self.centre)
        moved = centred + self.dropout((centred @ self.inward).relu()) @ self.outward
        placed = (
            self.names + self.moves if tags is None else self.names[tags] + self.moves.index_select(0, tags)
        )
        return ((self.log_sharpness.exp() * normalize(moved)) @ normalize(placed).T).float()

    def of_posts(self) -> tuple[Floats, Floats, Floats, float]:
        centre, inward, outward = (each.detach().numpy() for each in (self.centre, self.inward, self.outward))
        return centre, inward, outward, self.log_sharpness.exp().item()

    def of_tags(self) -> Floats:
        return (self.names + self.moves).detach().numpy()


class _Course(Task):
    network: Towers
    example_budget = 100_000

    def __init__(self, dataset: Dataset, settings: "DenseClassifierSettings") -> None:
        self._posts = dataset.views["dense"].posts
        self.network = Towers(self._posts, dataset.views["dense"].of_tags(), settings)

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        return compute_loss(
            self.network(self._vectors(rows), targets.tag_ids), targets, "softmax", "cross-entropy"
        )

    def scores(self, rows: Offsets) -> Tensor:
        return self.network.forward(self._vectors(rows), None).softmax(1)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        towers = self.network
        return [
            {"params": [towers.inward, towers.log_sharpness], "lr": rate},
            {"params": [towers.outward], "lr": rate * _OUTWARD_RATE},
            {"params": [towers.moves], "lr": rate * _MOVING_RATE},
        ]

    def _vectors(self, rows: Offsets) -> Tensor:
        return torch.tensor(self._posts[rows], device=self.network.centre.device)


def trained_towers(dataset: Dataset, settings: "DenseClassifierSettings", runtime: Runtime) -> Towers:
    with seeded(runtime.seed):
        course = _Course(dataset, settings)
    Trainer(course, dataset, Split.of(dataset, runtime), settings, runtime).train("the dense classifier")
    return course.network


def _centre(vectors: Floats) -> Floats:
    centre: Floats = (vectors.sum(0, dtype=np.float64) / (len(vectors) + _PRIOR_VECTORS)).astype(np.float32)
    return centre
