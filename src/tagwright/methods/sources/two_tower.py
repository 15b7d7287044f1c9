"""Training the network of `dense-classifier`: a tower for posts and one for tags, compared by cosine."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from tagwright.arrays import Floats, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import l2_normalise
from tagwright.methods.trainer.losses import Targets, compute_loss
from tagwright.methods.trainer.settings import TrainerSettings
from tagwright.methods.trainer.trainer import Task, Trainer, ValidationSplit
from tagwright.methods.trainer.weights import seeded

_INITIAL_LOGIT_SCALE = 15.0
# Multiples of the learning rate. These weights are added to unit vectors, so their steps must be short.
_OUTPUT_RATE = 0.1
_TAG_OFFSET_RATE = 0.3
_PRIOR_VECTORS = 10
"""Zero vectors added to a mean, so that centring a few vectors does not cancel them."""


class TwoTower(nn.Module):
    """A residual layer for posts, and for each tag a learnt offset from the vector of its name."""

    centre: Tensor
    names: Tensor

    def __init__(self, posts: Floats, names: Floats, n_hidden: int, dropout: float) -> None:
        super().__init__()
        n_dimensions = posts.shape[1]
        self.register_buffer("centre", torch.tensor(_shrunk_mean(posts)))
        self.register_buffer(
            "names", torch.tensor(l2_normalise(names - _shrunk_mean(names))), persistent=False
        )
        self.hidden = nn.Parameter(torch.randn(n_dimensions, n_hidden) * 0.3)
        self.output = nn.Parameter(torch.zeros(n_hidden, n_dimensions))
        self.tag_offsets = nn.Parameter(torch.zeros(names.shape))
        self.log_scale = nn.Parameter(torch.tensor(_INITIAL_LOGIT_SCALE).log())
        self.dropout = nn.Dropout(dropout)

    def forward(self, posts: Tensor, tags: Tensor | None) -> Tensor:
        """Return the (posts, tags) logits, for all tags if `tags` is `None`."""
        centred = normalize(posts - self.centre)
        post_vectors = centred + self.dropout((centred @ self.hidden).relu()) @ self.output
        if tags is None:
            tag_vectors = self.names + self.tag_offsets
        else:
            tag_vectors = self.names[tags] + self.tag_offsets.index_select(0, tags)
        return ((self.log_scale.exp() * normalize(post_vectors)) @ normalize(tag_vectors).T).float()

    def export_post_tower(self) -> tuple[Floats, Floats, Floats, float]:
        """Return the centre, the hidden and output weights, and the scale of the logits."""
        centre, hidden, output = (part.detach().numpy() for part in (self.centre, self.hidden, self.output))
        return centre, hidden, output, self.log_scale.exp().item()

    def export_tags(self) -> Floats:
        """Return the (tags, dimensions) vectors of the tags."""
        return (self.names + self.tag_offsets).detach().numpy()


def train_two_tower(dataset: Dataset, n_hidden: int, settings: TrainerSettings, runtime: Runtime) -> TwoTower:
    """Train the network on the dataset's `dense` view."""
    dense = dataset.views["dense"]
    with seeded(runtime.seed):
        network = TwoTower(dense.posts, dense.tag_vectors(), n_hidden, settings.dropout)
    task = _TwoTowerTask(network, dense.posts)
    split = ValidationSplit.from_dataset(dataset, runtime)
    Trainer(task, dataset, split, settings, runtime).train("the dense classifier")
    return network


class _TwoTowerTask(Task):
    network: TwoTower
    example_budget = 100_000

    def __init__(self, network: TwoTower, posts: Floats) -> None:
        self.network, self._posts = network, posts

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        logits = self.network(self._take_posts(rows), targets.tag_ids)
        return compute_loss(logits, targets, "softmax", "cross-entropy")

    def scores(self, rows: Offsets) -> Tensor:
        return self.network.forward(self._take_posts(rows), None).softmax(1)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        network = self.network
        return [
            {"params": [network.hidden, network.log_scale], "lr": rate},
            {"params": [network.output], "lr": rate * _OUTPUT_RATE},
            {"params": [network.tag_offsets], "lr": rate * _TAG_OFFSET_RATE},
        ]

    def _take_posts(self, rows: Offsets) -> Tensor:
        return torch.tensor(self._posts[rows], device=self.network.centre.device)


def _shrunk_mean(vectors: Floats) -> Floats:
    mean: Floats = (vectors.sum(0, dtype=np.float64) / (len(vectors) + _PRIOR_VECTORS)).astype(np.float32)
    return mean
