"""Readers of a picture. Their states are its regions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, adaptive_max_pool2d, interpolate, mse_loss, pad

from tagwright.features.media import colours
from tagwright.features.media.choice import COLOURS, CROPS, GRID, PICTURE
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import Material, Part, Reading, Standardised
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_CODED_SIDE = 4
_PRETRAINING_PASSES, _MOST_PRETRAINING_STEPS, _PRETRAINING_BATCH = 5, 600, 32


class PictureReader(Part):
    view: str

    def forward(self, batch: Batch) -> Reading:
        """Zeros, and no region, for a post without a picture."""
        regions, pooled = self.see(batch)
        present = batch.has[self.view][:, None]
        return Reading(regions, present.expand(-1, regions.shape[1]), pooled * present)

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def penalty(self, batch: Batch) -> Tensor | float:
        """A further term of the loss."""
        return 0.0


class OfPixels(PictureReader):
    view = CROPS

    def pixels(self, batch: Batch) -> Tensor:
        """(posts, 3, side, side), from -1 to 1: the batch's crop, or in training any of each post's."""
        crops, like = batch.media[CROPS], next(self.parameters())
        posts = torch.arange(len(crops), device=crops.device)
        chosen = torch.randint_like(posts, crops.shape[1]) if self.training else batch.crop
        pixels = crops[posts, chosen].permute(0, 3, 1, 2).to(like.dtype) / 127.5 - 1
        resized: Tensor = interpolate(pixels, self.settings.side, mode="bilinear", antialias=True)
        return resized


def _regions(grid: Tensor) -> Tensor:
    return grid.flatten(2).transpose(1, 2)


class Cnn(OfPixels):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 10, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(10, 30, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(30, settings.width, 3), nn.ReLU()),
        )

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        regions = _regions(adaptive_max_pool2d(self.layers(self.pixels(batch)), GRID))
        return regions, regions.amax(1)


def _normalised(given: int, made: int, stride: int) -> nn.Module:
    """By groups and not by batch, so that a post's result is its own."""
    return nn.Sequential(nn.Conv2d(given, made, 3, stride, 1, bias=False), nn.GroupNorm(4, made))


class _Residual(nn.Module):
    def __init__(self, given: int, made: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(_normalised(given, made, 2), nn.ReLU(), _normalised(made, made, 1))
        self.shortcut = nn.Conv2d(given, made, 1, 2, bias=False)

    def forward(self, grid: Tensor) -> Tensor:
        return torch.relu(self.inner(grid) + self.shortcut(grid))


class Resnet(OfPixels):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        half = settings.width // 2
        self.layers = nn.Sequential(
            _normalised(3, 24, 2), nn.ReLU(), _Residual(24, half), _Residual(half, settings.width)
        )

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        grid = self.layers(self.pixels(batch))
        return _regions(adaptive_avg_pool2d(grid, GRID)), grid.mean((2, 3))


class Autoencoder(OfPixels):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        most = settings.width // 2
        self.encoder = nn.Sequential(
            *(nn.Conv2d(3, 16, 3, 2, 1), nn.GELU(), nn.Conv2d(16, 32, 3, 2, 1), nn.GELU()),
            *(nn.Conv2d(32, most, 3, 2, 1), nn.GELU(), nn.AdaptiveAvgPool2d(_CODED_SIDE), nn.Flatten()),
            nn.Linear(most * _CODED_SIDE**2, settings.width),
        )
        self.decoder = nn.Sequential(
            nn.Linear(settings.width, most * _CODED_SIDE**2),
            *(nn.GELU(), nn.Unflatten(1, (most, _CODED_SIDE, _CODED_SIDE))),
            *(nn.ConvTranspose2d(most, 16, 4, 2, 1), nn.GELU(), nn.ConvTranspose2d(16, 3, 4, 2, 1)),
        )

    def prepare(self, material: Material) -> None:
        """It first learns to draw the pictures, with no tags."""
        optimiser, like = torch.optim.Adam(self.parameters(), 0.002), next(self.parameters())
        rows = material.random.permutation(np.tile(material.learnt, _PRETRAINING_PASSES))
        for start in range(0, len(rows), _PRETRAINING_BATCH)[:_MOST_PRETRAINING_STEPS]:
            optimiser.zero_grad()
            self.penalty(material.inputs.batch(rows[start : start + _PRETRAINING_BATCH], like)).backward()
            optimiser.step()

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        code = self.encoder(self.pixels(batch))
        return code[:, None], code

    def penalty(self, batch: Batch) -> Tensor:
        pixels = self.pixels(batch)
        drawn = interpolate(self.decoder(self.encoder(pixels)), self.settings.side, mode="bilinear")
        return (mse_loss(drawn, pixels, reduction="none").mean((1, 2, 3)) * batch.has[CROPS]).mean()


class Encoded(PictureReader):
    """The vision encoder's vectors, which stay as they are."""

    view = PICTURE

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.standard, self.narrow = Standardised(), nn.Linear(sizes.vision_width or 1, settings.width)
        self.dropout = nn.Dropout(settings.dropout)

    def prepare(self, material: Material) -> None:
        self.standard.fit(material.sample(PICTURE).flatten(0, 1))

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states = self.narrow(self.dropout(self.standard(batch.media[PICTURE])))
        return states, (states[:, 0] + states[:, 1:].mean(1)) / 2


class Colours(PictureReader):
    """The colour vector itself, where `width` has room for it."""

    view = COLOURS

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.part = colours.HISTOGRAM if settings.picture_reader == "colour-histogram" else colours.MOMENTS
        length = len(range(colours.WIDTH)[self.part])
        self.standard = Standardised()
        self.narrow = nn.Linear(length, settings.width) if length > settings.width else nn.Identity()

    def prepare(self, material: Material) -> None:
        self.standard.fit(material.sample(COLOURS)[:, self.part])

    def see(self, batch: Batch) -> tuple[Tensor, Tensor]:
        vector = self.narrow(self.standard(batch.media[COLOURS][:, self.part]))
        vector = pad(vector, (0, self.settings.width - vector.shape[1]))
        return vector[:, None], vector
