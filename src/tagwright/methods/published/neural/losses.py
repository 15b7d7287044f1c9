"""The heads and the losses."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from tagwright.arrays import Doubles
from tagwright.kernels.sparse import Csr


class Targets(NamedTuple):
    tags: Tensor
    """Rising."""
    given: Tensor
    """(posts, tags): 1 where the post has the tag."""
    boost: Tensor
    """(posts, tags): added to a logit, it lets an absent tag stand for those that were not drawn."""

    @classmethod
    def drawn(
        cls, given: Csr, shares: Doubles, negatives: int, random: np.random.Generator, device: torch.device
    ) -> Self:
        """The posts' own tags, and some at random. `shares` are those of all posts that have each tag."""
        drawn = min(negatives, given.width)
        tags = np.union1d(given.indices, random.choice(given.width, drawn, replace=False))
        table = np.zeros((given.height, len(tags)), np.float32)
        table[given.entry_rows(), tags.searchsorted(given.indices)] = 1
        # A common tag is in most batches, and would be pushed down more often than a rare one.
        chances = 1 - (1 - shares[tags]) ** (given.height - 1) * (1 - drawn / given.width)
        present, boost = (torch.tensor(each, dtype=torch.float32, device=device) for each in (table, chances))
        return cls(torch.tensor(tags, device=device), present, (present - 1) * boost.log())


_OF_MARGIN: dict[str, Callable[[Tensor], Tensor]] = {
    "bpr": lambda margins: softplus(-margins),
    "pairwise-hinge": lambda margins: (1 - margins).relu(),
    "bp-mll": lambda margins: (-margins).clamp(max=30).exp(),
}


def chances(logits: Tensor, head: str) -> Tensor:
    return logits.softmax(1) if head == "softmax" else logits.sigmoid()


def compute_loss(logits: Tensor, targets: Targets, head: str, loss: str, rivals: int | None = None) -> Tensor:
    """The mean over the posts."""
    if loss in _OF_MARGIN:
        return _over_pairs(logits, targets, _OF_MARGIN[loss], rivals) / len(logits)
    logits = logits + targets.boost
    if head == "softmax":
        return -(logits.log_softmax(1) * targets.given).sum() / len(logits)
    return binary_cross_entropy_with_logits(logits, targets.given, reduction="sum") / len(logits)


def _over_pairs(
    logits: Tensor, targets: Targets, of_margin: Callable[[Tensor], Tensor], rivals: int | None
) -> Tensor:
    """The sum over the posts of the mean over each one's pairs of a given and an absent tag."""
    posts, tags = targets.given.nonzero(as_tuple=True)
    absent = (1 - targets.given) * targets.boost.exp()
    if rivals:
        drawn = (absent + 1e-20).multinomial(rivals, replacement=True)
        absent = (1 - targets.given) * torch.zeros_like(absent).scatter_add(
            1, drawn, absent.new_ones(drawn.shape)
        )
    weights = absent / (absent.sum(1, keepdim=True) * targets.given.sum(1, keepdim=True)).clamp(min=1)
    return (of_margin(logits[posts, tags, None] - logits.index_select(0, posts)) * weights[posts]).sum()
