"""Readers of a clip, whose modalities are its frames, its sound and its words."""

from itertools import combinations

import torch
from torch import Tensor, nn

from tagwright.core.media import N_SEGMENTS
from tagwright.features.media.acoustics import SEGMENT_WIDTH, WHOLE_WIDTH
from tagwright.features.media.choice import FRAMES, SOUND
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import (
    Material,
    Part,
    Reading,
    Standardised,
    masked_softmax,
    weighted,
)
from tagwright.methods.published.neural.parts.coattention import Parallel
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes


def _segments(view: str, records: Tensor) -> Tensor:
    """(posts, segments, width)"""
    return records[:, :, 0] if view == FRAMES else records[:, WHOLE_WIDTH:].unflatten(1, (N_SEGMENTS, -1))


class ClipReader(Part):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        widths, width = {FRAMES: sizes.vision_width or 1, SOUND: SEGMENT_WIDTH}, settings.width
        self.modalities = len(widths) + (settings.reader != "none")
        self.standard = nn.ModuleDict({view: Standardised() for view in widths})
        self.narrow = nn.ModuleDict({view: nn.Linear(given, width) for view, given in widths.items()})
        pairs = len(list(combinations(range(self.modalities), 2))) * settings.coattention
        self.pairs = nn.ModuleList(Parallel(width) for _ in range(pairs))
        self.joint = nn.Linear((self.vectors() + pairs) * width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def prepare(self, material: Material) -> None:
        for view, standard in self.standard.items():
            assert isinstance(standard, Standardised)
            standard.fit(_segments(view, material.sample(view)).flatten(0, 1))

    def vectors(self) -> int:
        """How many `summaries` gives."""
        raise NotImplementedError

    def summaries(self, readings: list[Reading]) -> list[Tensor]:
        raise NotImplementedError

    def forward(self, batch: Batch, text: Reading | None) -> Tensor:
        readings = [self._reading(view, batch) for view in (FRAMES, SOUND)] + ([text] if text else [])
        attended = [pair(*both) for pair, both in zip(self.pairs, combinations(readings, 2), strict=False)]
        joint: Tensor = self.joint(self.dropout(torch.cat([*self.summaries(readings), *attended], 1)))
        return joint

    def _reading(self, view: str, batch: Batch) -> Reading:
        mask = batch.has[view][:, None].expand(-1, N_SEGMENTS)
        given = self.dropout(self.standard[view](_segments(view, batch.media[view])))
        states = self.narrow[view](given) * mask[..., None]
        return Reading(states, mask, states.mean(1))


class Joined(ClipReader):
    def vectors(self) -> int:
        return 2 * N_SEGMENTS + self.modalities - 2

    def summaries(self, readings: list[Reading]) -> list[Tensor]:
        frames, sound, *text = readings
        return [*frames.states.unbind(1), *sound.states.unbind(1), *(each.pooled for each in text)]


class _AttentiveLstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        # The bias stands for the learnt query.
        self.inner, self.outer = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, reading: Reading) -> Tensor:
        states = self.lstm(reading.states)[0]
        logits = self.outer(self.inner(states).relu()).squeeze(-1)
        return weighted(masked_softmax(logits, reading.mask), states)


class ParallelLstm(ClipReader):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.each = nn.ModuleList(_AttentiveLstm(settings.width) for _ in range(self.modalities))

    def vectors(self) -> int:
        return self.modalities

    def summaries(self, readings: list[Reading]) -> list[Tensor]:
        return [own(reading) for own, reading in zip(self.each, readings, strict=True)]
