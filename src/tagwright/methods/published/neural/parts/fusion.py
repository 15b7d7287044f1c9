"""Fusion of two inputs into one vector: a picture with words, or a pretrained encoder's vector with ours."""

from tagwright.errors import SettingsError
from tagwright.methods.published.neural.inputs import Sizes
from tagwright.methods.published.neural.layers import (
    AdditiveAttention,
    masked_max,
    masked_softmax,
    weighted_sum,
)
from tagwright.methods.published.neural.parts.base import Encoding, Part
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Tensor, nn, torch


class PictureFusion(Part):
    """Combines the encodings of a picture and a text."""

    slot = "picture_fusion"

    def forward(self, picture: Encoding, text: Encoding) -> Tensor:
        """Return one (posts, width) vector."""
        raise NotImplementedError


class ConcatPictureFusion(PictureFusion):
    """A dense layer over [picture; MLP(text)] (Rawat and Kankanhalli, 2016)."""

    name = "concat"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        width = settings.width
        self.context = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.joint = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())

    def forward(self, picture: Encoding, text: Encoding) -> Tensor:
        fused: Tensor = self.joint(torch.cat([picture.pooled, self.context(text.pooled)], 1))
        return fused


class Coattention(PictureFusion):
    """The sum of the attended regions and the attended words, where each side's weights depend on both."""

    def forward(self, picture: Encoding, text: Encoding) -> Tensor:
        region_weights, word_weights = self.attention_weights(picture, text)
        return weighted_sum(region_weights, picture.states) + weighted_sum(word_weights, text.states)

    def attention_weights(self, picture: Encoding, text: Encoding) -> tuple[Tensor, Tensor]:
        """Return the (posts, regions) and (posts, length) weights."""
        raise NotImplementedError


class AlternatingCoattention(Coattention):
    """The max-pooled text queries the regions, and the result queries the words (Zhang and others, 2017)."""

    name = "alternating"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.picture_attention = AdditiveAttention(settings.width)
        self.text_attention = AdditiveAttention(settings.width)
        self.text_query = nn.Linear(settings.width, settings.width, bias=False)
        self.picture_query = nn.Linear(settings.width, settings.width, bias=False)

    def attention_weights(self, picture: Encoding, text: Encoding) -> tuple[Tensor, Tensor]:
        query = self.text_query(masked_max(text.states, text.mask))
        region_weights = self.picture_attention(picture.states, picture.mask, query[:, None])
        query = self.picture_query(weighted_sum(region_weights, picture.states))
        return region_weights, self.text_attention(text.states, text.mask, query[:, None])


class ParallelCoattention(Coattention):
    """Both sides attend at once, through a (posts, regions, length) affinity (Zhang and others, 2019)."""

    name = "parallel"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        width = settings.width
        self.affinity = nn.Linear(width, width, bias=False)
        self.picture_keys = nn.Linear(width, width, bias=False)
        self.text_keys = nn.Linear(width, width, bias=False)
        self.picture_attention = nn.Linear(width, 1, bias=False)
        self.text_attention = nn.Linear(width, 1, bias=False)

    def attention_weights(self, picture: Encoding, text: Encoding) -> tuple[Tensor, Tensor]:
        products = self.affinity(picture.states) @ text.states.mT
        mask = picture.mask[:, :, None] & text.mask[:, None]
        affinities = (products / self.settings.width**0.5).tanh() * mask
        regions, words = self.picture_keys(picture.states), self.text_keys(text.states)
        region_logits = self.picture_attention((regions + affinities @ words).tanh()).squeeze(-1)
        word_logits = self.text_attention((words + affinities.mT @ regions).tanh()).squeeze(-1)
        return masked_softmax(region_logits, picture.mask), masked_softmax(word_logits, text.mask)


class VectorFusion(Part):
    """Combines the network's own vector for a post with that of a pretrained text encoder."""

    slot = "fusion"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.projection = nn.Linear(sizes.vector_width, settings.width)
        self.joint = nn.Linear(2 * settings.width, settings.width)

    def forward(self, pooled: Tensor | None, vectors: Tensor) -> Tensor:
        """Fuse (posts, width), if the network has it, with (posts, vector_width) into (posts, width)."""
        # The encoder's vectors have length 1, so this brings their entries to a size of about 1.
        pretrained: Tensor = self.projection(vectors * vectors.shape[1] ** 0.5)
        return pretrained if pooled is None else self.combine(pooled, pretrained)

    def combine(self, pooled: Tensor, pretrained: Tensor) -> Tensor:
        raise NotImplementedError


class ConcatVectorFusion(VectorFusion):
    """A linear layer over the two vectors, concatenated."""

    name = "concat"

    def combine(self, pooled: Tensor, pretrained: Tensor) -> Tensor:
        fused: Tensor = self.joint(torch.cat([pooled, pretrained], 1))
        return fused


class GatedVectorFusion(VectorFusion):
    """An interpolation between the two vectors, with a learnt gate for each unit."""

    name = "gate"

    @classmethod
    def check(cls, settings: NetworkSettings) -> None:
        if not settings.encoder:
            raise SettingsError("fusion joins an encoder's vector to the reader's; name one with --encoder")

    def combine(self, pooled: Tensor, pretrained: Tensor) -> Tensor:
        gate: Tensor = self.joint(torch.cat([pooled, pretrained], 1)).sigmoid()
        return pooled + gate * (pretrained - pooled)
