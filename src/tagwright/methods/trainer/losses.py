"""Negative sampling, the output heads and the losses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles
from tagwright.kernels.sparse import Csr
from tagwright.methods.trainer.lazy_torch import F, Tensor, torch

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
    """Choose the tags for a training step: all those of the batch, and a uniform sample.

    Args:
        tags: (posts, all tags), the true tags of the batch.
        frequencies: (all tags,), the share of all training posts that have each tag.
        n_negatives: The size of the uniform sample.
        random: The source of the sample.
        device: Where to put the tensors.
    """
    n_sampled = min(n_negatives, tags.width)
    tag_ids = np.union1d(tags.indices, random.choice(tags.width, n_sampled, replace=False))
    table = np.zeros((tags.height, len(tag_ids)), np.float32)
    table[tags.entry_rows(), tag_ids.searchsorted(tags.indices)] = 1
    # A frequent tag also enters through the batch's other posts. Uncorrected, it would be pushed down
    # more often than a rare one.
    inclusion = 1 - (1 - frequencies[tag_ids]) ** (tags.height - 1) * (1 - n_sampled / tags.width)
    labels = torch.tensor(table, device=device)
    log_q = torch.tensor(inclusion, dtype=torch.float32, device=device).log()
    return Targets(torch.tensor(tag_ids, device=device), labels, (labels - 1) * log_q)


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
