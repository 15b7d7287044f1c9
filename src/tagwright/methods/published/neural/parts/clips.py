"""Clip encoders, which the setting `clip_reader` selects."""

from itertools import combinations
from math import comb

from tagwright.core.media import N_SEGMENTS
from tagwright.features.media.acoustics import N_GLOBAL_FEATURES, N_SEGMENT_FEATURES
from tagwright.features.media.base import FRAMES, SOUND
from tagwright.methods.base import any_media
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import StandardScaler, masked_softmax, weighted_sum
from tagwright.methods.published.neural.parts.base import Encoding, Part, TrainingData
from tagwright.methods.published.neural.parts.fusion import ParallelCoattention
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Module, Tensor, nn, torch


class ClipEncoder(Part):
    """Encodes a clip from its modalities: frames, sound and, if there is a text encoder, words.

    Frames and sound are each projected to (posts, segments, width). A subclass summarises the modalities
    as some vectors, `coattention` adds one for each pair of modalities, and a dense layer joins them all.
    """

    slot = "clip_reader"
    media_views = (FRAMES, SOUND)
    needs = (any_media("video or sound", FRAMES, SOUND),)

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        in_widths = {FRAMES: sizes.vision_width or 1, SOUND: N_SEGMENT_FEATURES}
        self.has_text = settings.reader != "none"
        self.n_modalities = len(in_widths) + self.has_text
        n_pairs = comb(self.n_modalities, 2) if settings.coattention else 0
        self.scaler = nn.ModuleDict({view: StandardScaler() for view in in_widths})
        self.projection = nn.ModuleDict(
            {view: nn.Linear(in_width, settings.width) for view, in_width in in_widths.items()}
        )
        self.coattentions = nn.ModuleList(ParallelCoattention(settings, sizes) for _ in range(n_pairs))
        self.joint = nn.Linear((self.n_summaries() + n_pairs) * settings.width, settings.width)
        self.dropout = nn.Dropout(settings.dropout)

    def prepare(self, data: TrainingData) -> None:
        for view, scaler in self.scaler.items():
            assert isinstance(scaler, StandardScaler)
            scaler.fit(_segments(view, data.sample_media(view)).flatten(0, 1))

    def forward(self, batch: Batch, text: Encoding | None) -> Tensor:
        """Return one (posts, width) vector."""
        modalities = [self._project(view, batch) for view in self.media_views] + ([text] if text else [])
        pairs = zip(self.coattentions, combinations(modalities, 2), strict=False)
        attended = [coattention(*pair) for coattention, pair in pairs]
        fused: Tensor = self.joint(self.dropout(torch.cat([*self.summarise(modalities), *attended], 1)))
        return fused

    def n_summaries(self) -> int:
        """Return how many vectors `summarise` gives."""
        raise NotImplementedError

    def summarise(self, modalities: list[Encoding]) -> list[Tensor]:
        """Return (posts, width) vectors for the frames, the sound and any text."""
        raise NotImplementedError

    def _project(self, view: str, batch: Batch) -> Encoding:
        mask = batch.has_media[view][:, None].expand(-1, N_SEGMENTS)
        features = self.dropout(self.scaler[view](_segments(view, batch.media[view])))
        states = self.projection[view](features) * mask[..., None]
        return Encoding(states, mask, states.mean(1))


def _segments(view: str, records: Tensor) -> Tensor:
    """Take (posts, segments, features) from a view, leaving out regions and whole-clip features."""
    return (
        records[:, :, 0] if view == FRAMES else records[:, N_GLOBAL_FEATURES:].unflatten(1, (N_SEGMENTS, -1))
    )


class ConcatClipEncoder(ClipEncoder):
    """Every segment's frame and sound, side by side with the text's vector (Wei and others, 2019)."""

    name = "concat"

    def n_summaries(self) -> int:
        return 2 * N_SEGMENTS + self.has_text

    def summarise(self, modalities: list[Encoding]) -> list[Tensor]:
        frames, sound, *texts = modalities
        return [*frames.states.unbind(1), *sound.states.unbind(1), *(text.pooled for text in texts)]


class LstmClipEncoder(ClipEncoder):
    """An LSTM for each modality, pooled over time by attention (Li and others, 2019)."""

    name = "lstm"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().build(settings, sizes)
        self.lstms = nn.ModuleList(_AttentiveLstm(settings.width) for _ in range(self.n_modalities))

    def n_summaries(self) -> int:
        return self.n_modalities

    def summarise(self, modalities: list[Encoding]) -> list[Tensor]:
        return [lstm(modality) for lstm, modality in zip(self.lstms, modalities, strict=True)]


class _AttentiveLstm(Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.key_layer = nn.Linear(width, width)  # Its bias acts as the learnt query.
        self.score_layer = nn.Linear(width, 1, bias=False)

    def forward(self, modality: Encoding) -> Tensor:
        states = self.lstm(modality.states)[0]
        logits = self.score_layer(self.key_layer(states).relu()).squeeze(-1)
        return weighted_sum(masked_softmax(logits, modality.mask), states)
