"""Negative sampling, the output heads and the losses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles
from tagwright.kernels.sparse import Csr
from tagwright.methods.trainer.lazy_torch import F, Tensor, torch
from tagwright.methods.trainer.sampling import sample_tags

_PAIRWISE_LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "bpr": lambda margins: F.softplus(-margins),
    "pairwise-hinge": lambda margins: (1 - margins).relu(),
    "bp-mll": lambda margins: (-margins).clamp(max=30).exp(),
}
"""Each is a function of the margin: a positive tag's logit minus a negative tag's."""


class Targets(NamedTuple):
    """The tags that one training step scores: its posts' own, and the sampled negatives."""

    tag_ids: Tensor
    """(tags,), sorted."""
    labels: Tensor
    """(posts, tags): 1 where the post has the tag, and 0 elsewhere."""
    correction: Tensor
    """(posts, tags): the log-Q correction, which is 0 for positives.

    Added to a negative's logit, it makes up for the negatives that were not sampled.
    """


def sample_targets(
    tags: Csr, frequencies: Doubles, n_negatives: int, random: np.random.Generator, device: "torch.device"
) -> Targets:
    """Return the result of `sample_tags` as tensors on a device."""
    tag_ids, truth, corrections = sample_tags(tags, frequencies, n_negatives, random)
    table = np.zeros((truth.height, truth.width), np.float32)
    table[truth.entry_rows(), truth.indices] = 1
    labels = torch.tensor(table, device=device)
    correction = (1 - labels) * torch.tensor(corrections, device=device)
    return Targets(torch.tensor(tag_ids, device=device), labels, correction)


def apply_head(logits: Tensor, head: str) -> Tensor:
    """Turn (posts, tags) logits into scores in [0, 1], by `softmax` or `sigmoid`."""
    return logits.softmax(1) if head == "softmax" else logits.sigmoid()


def compute_loss(
    logits: Tensor, targets: Targets, head: str, loss: str, n_negatives: int | None = None
) -> Tensor:
    """Return the mean loss per post.

    Args:
        logits: (posts, tags), for `targets.tag_ids`.
        targets: The step's labels.
        head: `softmax` or `sigmoid`. A pairwise loss ignores it.
        loss: `cross-entropy`, or the name of a pairwise loss.
        n_negatives: How many negatives a pairwise loss samples for each post, or None to use them all.
    """
    if loss in _PAIRWISE_LOSSES:
        return _sum_pairwise_loss(logits, targets, _PAIRWISE_LOSSES[loss], n_negatives) / len(logits)
    cross_entropy = F.cross_entropy if head == "softmax" else F.binary_cross_entropy_with_logits
    return cross_entropy(logits + targets.correction, targets.labels, reduction="sum") / len(logits)


def _sum_pairwise_loss(
    logits: Tensor, targets: Targets, margin_loss: Callable[[Tensor], Tensor], n_negatives: int | None
) -> Tensor:
    """Average the loss over each post's (positive, negative) pairs, and sum over the posts."""
    negatives = (1 - targets.labels) * targets.correction.exp()
    if n_negatives:
        sampled = (negatives + 1e-20).multinomial(n_negatives, replacement=True)
        counts = torch.zeros_like(negatives).scatter_add(1, sampled, negatives.new_ones(sampled.shape))
        negatives = (1 - targets.labels) * counts
    n_pairs = negatives.sum(1, keepdim=True) * targets.labels.sum(1, keepdim=True)
    weights = negatives / n_pairs.clamp(min=1)
    posts, positives = targets.labels.nonzero(as_tuple=True)
    margins = logits[posts, positives, None] - logits.index_select(0, posts)
    return (margin_loss(margins) * weights[posts]).sum()
