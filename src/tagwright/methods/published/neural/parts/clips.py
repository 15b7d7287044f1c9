"""Clip encoders, which the setting `clip_reader` selects."""

from itertools import combinations
from math import comb

from tagwright.core.media import N_SEGMENTS
from tagwright.features.media.acoustics import N_GLOBAL_FEATURES, N_SEGMENT_FEATURES
from tagwright.features.media.base import FRAMES, SOUND
from tagwright.methods.base import any_media
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import (
    StandardScaler,
    masked_mean,
    masked_softmax,
    weighted_sum,
)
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


class TransformerClipEncoder(ClipEncoder):
    """Self-attention over the frames, the sound and the words as one sequence (Gabeur and others, 2020).

    Each state gets an embedding of its modality. A frame and the sound of the same segment also get the same
    embedding of their time, by which they can find each other.
    """

    name = "transformer"
    N_HEADS = 4

    @classmethod
    def footprint(cls, settings: NetworkSettings, batch_size: int, n_tags: int) -> int:
        return 4 * cls.N_HEADS * batch_size * (2 * N_SEGMENTS + settings.words) ** 2

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().build(settings, sizes)
        width = settings.width
        self.modality_embeddings = nn.Parameter(torch.randn(self.n_modalities, width) * 0.1)
        self.time_embeddings = nn.Parameter(torch.randn(N_SEGMENTS, width) * 0.3)
        self.transformer = nn.TransformerEncoderLayer(
            width, self.N_HEADS, 2 * width, dropout=0, activation="gelu", batch_first=True, norm_first=True
        )

    def n_summaries(self) -> int:
        return self.n_modalities

    def summarise(self, modalities: list[Encoding]) -> list[Tensor]:
        frames, sound, *texts = (modality.states for modality in modalities)
        timed = [frames + self.time_embeddings, sound + self.time_embeddings, *texts]
        sequences = [states + kind for states, kind in zip(timed, self.modality_embeddings, strict=True)]
        masks = [modality.mask for modality in modalities]
        hidden = ~torch.cat(masks, 1)
        # Attention over nothing gives NaN. The means below leave out such a post's states anyway.
        hidden &= ~hidden.all(1, keepdim=True)
        attended = self.transformer(torch.cat(sequences, 1), src_key_padding_mask=hidden)
        return list(map(masked_mean, attended.split([mask.shape[1] for mask in masks], 1), masks))
