"""The composable network: readers, fusion, user module, tag module."""

from functools import partial

import torch
from torch import Tensor, nn

from tagwright.features.media.choice import CROPS
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.lexicon import PADDING
from tagwright.methods.published.neural.losses import Targets, chances
from tagwright.methods.published.neural.parts import (
    clips,
    coattention,
    convolutional,
    pictures,
    recurrent,
    users,
)
from tagwright.methods.published.neural.parts.adversary import Adversary
from tagwright.methods.published.neural.parts.base import Part, Reading
from tagwright.methods.published.neural.parts.chained import ChainedHierarchy
from tagwright.methods.published.neural.parts.hyperbolic import Hyperbolic
from tagwright.methods.published.neural.parts.past import Past
from tagwright.methods.published.neural.parts.personal_graph import UserItemTagGcn, UserSpecific
from tagwright.methods.published.neural.parts.personal_layer import PersonalLayer
from tagwright.methods.published.neural.parts.scoring import Mlp, Plain, Post, TagModule, TanhMlp
from tagwright.methods.published.neural.parts.seq2seq import Seq2seq
from tagwright.methods.published.neural.parts.tag_gcn import TagGcn
from tagwright.methods.published.neural.parts.tag_names import LabelAttention
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

READERS: dict[str, type[Part]] = {
    "mean": convolutional.Mean,
    "cnn": convolutional.Cnn,
    "trigger-cnn": convolutional.TriggerCnn,
    "capsule": convolutional.Capsule,
    "topic-lstm": recurrent.TopicLstm,
    "cnn-lstm": recurrent.CnnLstm,
    "rcnn": recurrent.Rcnn,
    "position-attention": recurrent.PositionAttention,
    "han": recurrent.Han,
    "bilstm": recurrent.Bilstm,
}
PICTURE_READERS: dict[str, type[pictures.PictureReader]] = {
    "cnn": pictures.Cnn,
    "resnet": pictures.Resnet,
    "autoencoder": pictures.Autoencoder,
    "encoder": pictures.Encoded,
    "colour-histogram": pictures.Colours,
    "colour-moments": pictures.Colours,
}
PICTURE_FUSIONS: dict[str, type[nn.Module]] = {
    "concat": coattention.Concat,
    "alternating": coattention.Alternating,
    "parallel": coattention.Parallel,
}
CLIP_READERS: dict[str, type[clips.ClipReader]] = {"concat": clips.Joined, "lstm": clips.ParallelLstm}
USER_MODULES: dict[str, type[users.UserModule]] = {
    "id": users.UserId,
    "node2vec": users.UserNode2vec,
    "autoencoder": users.UserAutoencoder,
    "memory": users.UserMemory,
    "history-mlp": users.UserHistoryMlp,
    "item-tag-gcn": UserItemTagGcn,
}
TAG_MODULES: dict[str, type[TagModule]] = {
    "none": Plain,
    "seq2seq": Seq2seq,
    "chained-hierarchy": ChainedHierarchy,
    "tag-gcn": TagGcn,
    "label-attention": LabelAttention,
    "hyperbolic": Hyperbolic,
    "user-specific": UserSpecific,
    "mlp": Mlp,
    "tanh-mlp": TanhMlp,
}

WORD_SIZE = 0.1
"""Of the entries of a word vector at the start."""
_GAIN = 3.0
"""A word is in few steps, so its vector must move further in each than other weights do."""
_ANONYMOUS = 0.1
"""The share of the posts that are learnt without their user, for the users who are new."""


class Fusion(nn.Module):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.gated = settings.fusion == "gate"
        self.narrow = nn.Linear(sizes.vector_width, settings.width)
        self.joint = nn.Linear(2 * settings.width, settings.width)

    def forward(self, read: Tensor | None, vectors: Tensor) -> Tensor:
        encoded: Tensor = self.narrow(vectors * vectors.shape[1] ** 0.5)
        if read is None:
            return encoded
        joint: Tensor = self.joint(torch.cat([read, encoded], 1))
        return read + joint.sigmoid() * (encoded - read) if self.gated else joint


class Network(nn.Module):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(
            torch.randn(sizes.words, sizes.word_width) * WORD_SIZE, not settings.freeze_words
        )
        self.reader = READERS[settings.reader](settings, sizes) if settings.reader in READERS else None
        sees, watches = PICTURE_READERS.get(settings.picture_reader), CLIP_READERS.get(settings.clip_reader)
        self.picture = sees(settings, sizes) if sees else None
        self.with_picture = (
            PICTURE_FUSIONS[settings.picture_fusion](settings.width) if sees and self.reader else None
        )
        self.clip = watches(settings, sizes) if watches else None
        self.fusion = Fusion(settings, sizes) if sizes.vector_width else None
        self.level = nn.LayerNorm(settings.width)
        kind = USER_MODULES.get(settings.user_module)
        self.user = kind(settings, sizes) if kind else None
        self.past = Past(settings, sizes) if kind and kind.looks_back else None
        self.join = nn.Linear(settings.width + users.USER_WIDTH, settings.width) if kind else None
        self.personal = PersonalLayer(settings, sizes) if settings.user_module == "personal" else None
        self.tags = TAG_MODULES[settings.tag_module](settings, sizes)
        self.adversary = Adversary(sizes.tags) if settings.adversarial else None
        self.dropout = nn.Dropout(settings.dropout)
        self.settings = settings

    def read(self, batch: Batch) -> Reading:
        """The content alone. Where no words are read, the encoder's vector is the one state of each."""
        reading = self.reader(self._embedded(batch), batch) if self.reader else None
        pooled = self._with_media(reading, batch)
        if self.fusion:
            pooled = self.fusion(pooled, batch.vectors)
        if pooled is None:
            pooled = self.level.bias.new_zeros(len(batch.words), len(self.level.bias))
        pooled = self.level(pooled.to(self.level.bias.dtype))
        return Reading(
            reading.states if reading else pooled.new_zeros(*batch.words.shape, 1), batch.mask, pooled
        )

    def forward(self, batch: Batch) -> Post:
        states, mask, vector = self.read(batch)
        user = None
        if self.personal:
            vector = self.personal(vector, batch.users, self._known(batch))
        if self.user and self.join:
            known = self._known(batch)
            user = self.user(vector, batch, self.past) * known[:, None]
            vector = vector + self.join(torch.cat([vector, user], 1)).relu()
        vector = self.dropout(vector)
        beyond_words = self.user or self.personal or self.fusion or self.picture or self.clip
        if not self.reader or (self.tags.reads_states and beyond_words):
            states = states + vector.unsqueeze(1)
        nodes = (
            partial(self.user.of_tags, batch=batch, past=self.past)
            if isinstance(self.user, UserItemTagGcn) and self.past
            else None
        )
        return Post(batch, states, mask, vector, user, self.embeddings, nodes)

    def loss(self, batch: Batch, targets: Targets) -> Tensor:
        post = self(batch)
        loss = self.tags.loss(post, targets) + sum(
            part.penalty(batch) for part in (self.user, self.picture) if part
        )
        if self.adversary:
            predicted = chances(self.tags.of_targets(post, targets), self.settings.head)
            loss = loss + self.settings.adversarial * self.adversary.networks_loss(predicted, targets)
            loss = loss + self.adversary.own_loss(predicted, targets)
        return loss

    def scores(self, batch: Batch) -> Tensor:
        if CROPS not in batch.media:
            return self.tags.scores(self(batch))
        crops = range(batch.media[CROPS].shape[1])
        return torch.stack([self.tags.scores(self(batch._replace(crop=crop))) for crop in crops]).mean(0)

    def _with_media(self, text: Reading | None, batch: Batch) -> Tensor | None:
        vectors = []
        if self.picture:
            seen = self.picture(batch)
            vectors.append(self.with_picture(seen, text) if self.with_picture else seen.pooled)
        if self.clip:
            vectors.append(self.clip(batch, text))
        return torch.stack(vectors).sum(0) if vectors else text.pooled if text else None

    def _known(self, batch: Batch) -> Tensor:
        known = batch.users >= 0
        return (
            known & (torch.rand(known.shape, device=known.device) >= _ANONYMOUS) if self.training else known
        )

    def _embedded(self, batch: Batch) -> Tensor:
        kept = batch.mask.to(self.embeddings.dtype)
        # Whole words are dropped: a number for each entry would take as long to draw as a reader takes.
        scales = (_GAIN * self.dropout(kept)).unsqueeze(-1)
        vectors: Tensor = nn.functional.embedding(batch.words, self.embeddings, PADDING) * scales
        return vectors.bfloat16() if torch.is_autocast_enabled("cpu") else vectors  # Once, not in each layer.
