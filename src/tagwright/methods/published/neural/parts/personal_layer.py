"""A layer with a column of weights for each user."""

import torch
from torch import Tensor, nn

from tagwright.methods.published.neural.parts.base import Part
from tagwright.methods.published.neural.parts.users import rows_of
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_GAIN = 5.0
"""A user is in few steps, so their column must move further in each than other weights do."""


class PersonalLayer(Part):
    """Unlike a user module, it changes the content's vector in place of joining it."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.weights, self.bias = (nn.Parameter(fill(settings.width)) for fill in (torch.ones, torch.zeros))
        self.rows = nn.Parameter(torch.zeros(max(sizes.users, 1), settings.width))

    def forward(self, content: Tensor, users: Tensor, known: Tensor) -> Tensor:
        shifts = _GAIN * rows_of(self.rows, users) * known[:, None]
        return (self.weights * content + shifts + self.bias).relu()
