"""A discriminator between a post's true tags and those that the network predicts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, softplus

from tagwright.methods.published.neural.losses import Targets

_WIDTH = 64
_JITTER = 0.05
"""Or true vectors would be told by their exact zeros and ones."""


class Adversary(nn.Module):
    def __init__(self, tags: int) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.randn(tags, _WIDTH) * 0.1)
        self.bias, self.outer = nn.Parameter(torch.zeros(_WIDTH)), nn.Parameter(torch.randn(_WIDTH) * 0.1)

    def own_loss(self, predicted: Tensor, targets: Targets) -> Tensor:
        """It moves the discriminator alone."""
        weights, true = list(self.parameters()), targets.given
        true, false = (each + _JITTER * torch.randn_like(each) for each in (true, predicted.detach()))
        return (
            softplus(-_verdicts(true, targets, *weights)) + softplus(_verdicts(false, targets, *weights))
        ).mean()

    def networks_loss(self, predicted: Tensor, targets: Targets) -> Tensor:
        """Minus the log of the chance that they pass for true. It moves the network alone."""
        return softplus(-_verdicts(predicted, targets, *map(Tensor.detach, self.parameters()))).mean()


def _verdicts(vectors: Tensor, targets: Targets, rows: Tensor, bias: Tensor, outer: Tensor) -> Tensor:
    return leaky_relu(vectors @ rows.index_select(0, targets.tags) + bias) @ outer
