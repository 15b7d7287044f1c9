"""Picture encoders, which the setting `picture_reader` selects."""

from typing import ClassVar

import numpy as np

from tagwright.features.media import pictures
from tagwright.features.media.base import COLOURS, CROPS, GRID, PICTURE
from tagwright.methods.base import any_media
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import StandardScaler
from tagwright.methods.published.neural.parts.base import Encoding, Part, TrainingData
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import F, Module, Tensor, nn, torch


class PictureEncoder(Part):
    """Encodes a post's picture, from the one view in `media_views`."""

    slot = "picture_reader"
    needs = (any_media("pictures", PICTURE, CROPS, COLOURS),)

    def forward(self, batch: Batch) -> Encoding:
        """Encode a batch. A post without a picture gets a zero vector, and all its regions are masked."""
        regions, pooled = self.encode(batch)
        present = batch.has_media[self.media_views[0]][:, None]
        return Encoding(regions, present.expand(-1, regions.shape[1]), pooled * present)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return (posts, regions, width) states, and a (posts, width) vector for the whole picture."""
        raise NotImplementedError


class PixelEncoder(PictureEncoder):
    """A picture encoder that learns from scratch, on small square crops."""

    media_views = (CROPS,)

    def pixels(self, batch: Batch) -> Tensor:
        """Return (posts, 3, side, side) values in [-1, 1]. In training, each post's crop is random."""
        crops, dtype = batch.media[CROPS], next(self.parameters()).dtype
        posts = torch.arange(len(crops), device=crops.device)
        chosen = torch.randint_like(posts, crops.shape[1]) if self.training else batch.crop
        pixels = crops[posts, chosen].permute(0, 3, 1, 2).to(dtype) / 127.5 - 1
        resized: Tensor = F.interpolate(pixels, self.settings.side, mode="bilinear", antialias=True)
        return resized


class PictureCnn(PixelEncoder):
    """Three convolutions, max-pooled over each region and over the picture (Nguyen and others, 2017)."""

    name = "cnn"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 10, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(10, 30, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(30, settings.width, 3), nn.ReLU()),
        )

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        regions = F.adaptive_max_pool2d(self.layers(self.pixels(batch)), GRID).flatten(2).mT
        return regions, regions.amax(1)


class PictureResnet(PixelEncoder):
    """Two residual blocks with average pooling, in place of Quintanilla and others' (2020) ResNet-50."""

    name = "resnet"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.layers = nn.Sequential(
            _conv_norm(3, 24, stride=2),
            nn.ReLU(),
            _ResidualBlock(24, settings.width // 2),
            _ResidualBlock(settings.width // 2, settings.width),
        )

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        maps = self.layers(self.pixels(batch))
        return F.adaptive_avg_pool2d(maps, GRID).flatten(2).mT, maps.mean((2, 3))


class _ResidualBlock(Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _conv_norm(in_channels, channels, stride=2), nn.ReLU(), _conv_norm(channels, channels, stride=1)
        )
        self.shortcut = nn.Conv2d(in_channels, channels, 1, stride=2, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.residual(maps) + self.shortcut(maps))


def _conv_norm(in_channels: int, channels: int, stride: int) -> Module:
    # Group norm, unlike batch norm, keeps a post's result independent of its batch.
    convolution = nn.Conv2d(in_channels, channels, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(4, channels))


class PictureAutoencoder(PixelEncoder):
    """The (posts, width) code of a convolutional autoencoder (Zuin and others, 2020).

    It is pretrained on reconstruction alone, and the reconstruction error then stays in the loss.
    """

    name = "autoencoder"
    MAP_SIDE = 4
    PRETRAINING_EPOCHS, MAX_PRETRAINING_STEPS, PRETRAINING_BATCH = 5, 600, 32

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        channels, side = settings.width // 2, self.MAP_SIDE
        self.encoder = nn.Sequential(
            *(nn.Conv2d(3, 16, 3, 2, 1), nn.GELU()),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.GELU()),
            *(nn.Conv2d(32, channels, 3, 2, 1), nn.GELU()),
            *(nn.AdaptiveAvgPool2d(side), nn.Flatten(), nn.Linear(channels * side**2, settings.width)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(settings.width, channels * side**2), nn.GELU()),
            nn.Unflatten(1, (channels, side, side)),
            *(nn.ConvTranspose2d(channels, 16, 4, 2, 1), nn.GELU()),
            nn.ConvTranspose2d(16, 3, 4, 2, 1),
        )

    def prepare(self, data: TrainingData) -> None:
        optimiser = torch.optim.Adam(self.parameters(), lr=0.002)
        rows = data.random.permutation(np.tile(data.train_rows, self.PRETRAINING_EPOCHS))
        for start in range(0, len(rows), self.PRETRAINING_BATCH)[: self.MAX_PRETRAINING_STEPS]:
            batch = data.inputs.batch(rows[start : start + self.PRETRAINING_BATCH], next(self.parameters()))
            optimiser.zero_grad()
            self.auxiliary_loss(batch).backward()
            optimiser.step()

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        code = self.encoder(self.pixels(batch))
        return code[:, None], code

    def auxiliary_loss(self, batch: Batch) -> Tensor:
        pixels = self.pixels(batch)
        decoded = F.interpolate(self.decoder(self.encoder(pixels)), self.settings.side, mode="bilinear")
        errors = F.mse_loss(decoded, pixels, reduction="none").mean((1, 2, 3))
        return (errors * batch.has_media[CROPS]).mean()


class PretrainedPictureEncoder(PictureEncoder):
    """A projection of the frozen vision encoder's vectors: one for the whole picture, and one a region."""

    name = "encoder"
    media_views = (PICTURE,)

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.scaler = StandardScaler()
        self.projection = nn.Linear(sizes.vision_width or 1, settings.width)
        self.dropout = nn.Dropout(settings.dropout)

    def prepare(self, data: TrainingData) -> None:
        self.scaler.fit(data.sample_media(PICTURE).flatten(0, 1))

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states = self.projection(self.dropout(self.scaler(batch.media[PICTURE])))
        return states, (states[:, 0] + states[:, 1:].mean(1)) / 2


class ColourEncoder(PictureEncoder):
    """Standardised colour features, padded to `width`, or projected if they do not fit in it."""

    media_views = (COLOURS,)
    columns: ClassVar[slice]

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        n_features = len(range(pictures.N_COLOUR_FEATURES)[self.columns])
        self.scaler = StandardScaler()
        fits = n_features <= settings.width
        self.projection = nn.Identity() if fits else nn.Linear(n_features, settings.width)

    def prepare(self, data: TrainingData) -> None:
        self.scaler.fit(data.sample_media(COLOURS)[:, self.columns])

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        vector = self.projection(self.scaler(batch.media[COLOURS][:, self.columns]))
        vector = F.pad(vector, (0, self.settings.width - vector.shape[1]))
        return vector[:, None], vector


class ColourHistogram(ColourEncoder):
    """A histogram of 64 colours, which is a baseline of Nguyen and others (2017)."""

    name = "colour-histogram"
    columns = pictures.HISTOGRAM


class ColourMoments(ColourEncoder):
    """Three moments of each channel in 25 blocks, which is a baseline of Nguyen and others (2017)."""

    name = "colour-moments"
    columns = pictures.MOMENTS
