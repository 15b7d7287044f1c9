"""The composable network, which wires together the parts that the settings select, and its training."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tagwright.arrays import Floats, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.pytorch import Weights, limit_torch_threads
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.features.media.base import CROPS, VISION_VIEWS
from tagwright.features.words import TokenSequences, TokensView
from tagwright.kernels.sparse import Csr
from tagwright.methods.fields import index_field
from tagwright.methods.published.neural.inputs import PAD_ID, Batch, Inputs, Sizes, WordVocabulary
from tagwright.methods.published.neural.parts.base import (
    Encoding,
    Part,
    TrainingData,
    selected_media_views,
    selected_parts,
)
from tagwright.methods.published.neural.parts.clips import ClipEncoder
from tagwright.methods.published.neural.parts.fusion import PictureFusion, VectorFusion
from tagwright.methods.published.neural.parts.pictures import PictureEncoder
from tagwright.methods.published.neural.parts.tag_relations import TagForest
from tagwright.methods.published.neural.parts.tags import EncodedPosts, LinearTagModule, TagModule
from tagwright.methods.published.neural.parts.text import TextEncoder
from tagwright.methods.published.neural.parts.users import UserModule
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.word_vectors import load_word_vectors
from tagwright.methods.trainer.losses import Targets, apply_head
from tagwright.methods.trainer.trainer import Task, Trainer, ValidationSplit
from tagwright.methods.trainer.weights import export_weights, seeded

P = TypeVar("P", bound=Part)

_EMBEDDING_STD = 0.1
"""The standard deviation of the initial word embeddings."""
_EMBEDDING_GAIN = 3.0
"""A word occurs in few steps, so its embedding must move further in each than other weights do."""
_USER_DROPOUT = 0.1
"""The share of training posts whose user is hidden, so that the network can answer for new users."""
_NAME_LOGIT = 16.0
"""With pretrained words, what a tag's own name adds to its logit before training."""
_ENCODING_BATCH = 512


class Network(nn.Module):
    """Encodes a post's words and media, fuses them, personalises the result and scores the tags."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        classes = selected_parts(settings)

        def build(kind: type[P]) -> P | None:
            part = classes[kind.slot](settings, sizes) if kind.slot in classes else None
            assert part is None or isinstance(part, kind)
            return part

        self.settings = settings
        embeddings = torch.randn(sizes.n_words, sizes.word_width) * _EMBEDDING_STD
        self.word_embeddings = nn.Parameter(embeddings, requires_grad=not settings.freeze_words)
        self.text_encoder = build(TextEncoder)
        self.picture_encoder = build(PictureEncoder)
        self.picture_fusion = build(PictureFusion) if self.text_encoder and self.picture_encoder else None
        self.clip_encoder = build(ClipEncoder)
        self.vector_fusion = build(VectorFusion) if sizes.vector_width else None
        self.layer_norm = nn.LayerNorm(settings.width)
        self.user_module = build(UserModule)
        tag_module = build(TagModule)
        assert tag_module
        self.tag_module = tag_module
        self.discriminator = Discriminator(sizes.n_tags) if settings.adversarial else None
        self.dropout = nn.Dropout(settings.dropout)

    def parts(self) -> list[Part]:
        return [module for module in self.modules() if isinstance(module, Part)]

    def loss(self, batch: Batch, targets: Targets) -> Tensor:
        """Return the mean training loss per post."""
        posts = self(batch)
        loss = self.tag_module.loss(posts, targets) + sum(part.auxiliary_loss(batch) for part in self.parts())
        if self.discriminator:
            predicted = apply_head(self.tag_module(posts, targets.tag_ids), self.settings.head)
            loss = loss + self.settings.adversarial * self.discriminator.generator_loss(predicted, targets)
            loss = loss + self.discriminator.discriminator_loss(predicted, targets)
        return loss

    def scores(self, batch: Batch) -> Tensor:
        """Return (posts, all tags) scores in [0, 1], averaged over the crops of any picture."""
        if CROPS not in batch.media:
            return self.tag_module.scores(self(batch))
        crops = range(batch.media[CROPS].shape[1])
        by_crop = [self.tag_module.scores(self(batch._replace(crop=crop))) for crop in crops]
        return torch.stack(by_crop).mean(0)

    def forward(self, batch: Batch) -> EncodedPosts:
        """Run everything that comes before the tag module."""
        states, mask, vectors = self.encode_content(batch)
        users, encode_tags = None, None
        if self.user_module:
            vectors, users = self.user_module(vectors, batch, self._known_users(batch))
            encode_tags = self.user_module.encode_tags
        vectors = self.dropout(vectors)
        # A tag module that reads only the words' states would otherwise miss every other input.
        has_other_inputs = self.user_module or self.vector_fusion or self.picture_encoder or self.clip_encoder
        if not self.text_encoder or (self.tag_module.reads_states and has_other_inputs):
            states = states + vectors.unsqueeze(1)
        return EncodedPosts(batch, states, mask, vectors, users, self.word_embeddings, encode_tags)

    def encode_content(self, batch: Batch) -> Encoding:
        """Encode the posts without their users. Without a text encoder, the words' states are zeros."""
        text = self.text_encoder(self._embed_words(batch), batch) if self.text_encoder else None
        pooled = self._fuse_media(text, batch)
        if self.vector_fusion:
            pooled = self.vector_fusion(pooled, batch.vectors)
        if pooled is None:
            pooled = self.word_embeddings.new_zeros(len(batch.word_ids), self.settings.width)
        pooled = self.layer_norm(pooled.to(self.word_embeddings.dtype))
        return Encoding(text.states if text else pooled.new_zeros(*batch.mask.shape, 1), batch.mask, pooled)

    def encode_names(self, batch: Batch) -> Tensor:
        """Return the (tags, width) vectors of a batch of tags' names."""
        assert self.text_encoder
        vectors: Tensor = self.layer_norm(self.text_encoder.encode_names(self._embed_words(batch), batch))
        return vectors

    def _embed_words(self, batch: Batch) -> Tensor:
        # Dropout drops whole words: a random number for each entry would cost as much as the encoder does.
        scales = _EMBEDDING_GAIN * self.dropout(batch.mask.to(self.word_embeddings.dtype))
        scales = torch.where(batch.emphasis, self.settings.title_weight * scales, scales)
        embedded: Tensor = F.embedding(batch.word_ids, self.word_embeddings, PAD_ID) * scales.unsqueeze(-1)
        # Casting here saves autocast from doing it again in each layer.
        return embedded.bfloat16() if torch.is_autocast_enabled("cpu") else embedded

    def _fuse_media(self, text: Encoding | None, batch: Batch) -> Tensor | None:
        vectors = []
        if self.picture_encoder:
            picture = self.picture_encoder(batch)
            vectors.append(self.picture_fusion(picture, text) if self.picture_fusion else picture.pooled)
        if self.clip_encoder:
            vectors.append(self.clip_encoder(batch, text))
        if vectors:
            return torch.stack(vectors).sum(0)
        return text.pooled if text else None

    def _known_users(self, batch: Batch) -> Tensor:
        known = batch.user_ids >= 0
        if self.training:
            known &= torch.rand(known.shape, device=known.device) >= _USER_DROPOUT
        return known


class Discriminator(nn.Module):
    """An MLP that tells true (posts, tags) vectors from predicted ones (Quintanilla and others, 2020).

    Each of its two losses sends gradients to one side only, so one optimiser step can train both.
    """

    WIDTH = 64
    NOISE = 0.05
    """Without noise, it could tell true vectors by their exact zeros and ones."""

    def __init__(self, n_tags: int) -> None:
        super().__init__()
        self.input_weights = nn.Parameter(torch.randn(n_tags, self.WIDTH) * 0.1)
        self.bias = nn.Parameter(torch.zeros(self.WIDTH))
        self.output_weights = nn.Parameter(torch.randn(self.WIDTH) * 0.1)

    def discriminator_loss(self, predicted: Tensor, targets: Targets) -> Tensor:
        real = targets.labels + self.NOISE * torch.randn_like(targets.labels)
        fake = predicted.detach() + self.NOISE * torch.randn_like(predicted)
        return (F.softplus(-self(real, targets.tag_ids)) + F.softplus(self(fake, targets.tag_ids))).mean()

    def generator_loss(self, predicted: Tensor, targets: Targets) -> Tensor:
        """Return the negative log-probability that the predictions pass for true."""
        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        return F.softplus(-torch.func.functional_call(self, frozen, (predicted, targets.tag_ids))).mean()

    def forward(self, vectors: Tensor, tag_ids: Tensor) -> Tensor:
        """Return the (posts,) logits that the vectors are true ones."""
        hidden = F.leaky_relu(vectors @ self.input_weights.index_select(0, tag_ids) + self.bias)
        return hidden @ self.output_weights


def train_network(
    name: str, dataset: Dataset, settings: NetworkSettings, runtime: Runtime
) -> tuple[WordVocabulary, KeyIndex, Sizes, Weights]:
    """Build and train a network, and return what a preset stores. `name` is for progress messages."""
    users = index_field(dataset.posts, "user")[0] if settings.user_module != "none" else KeyIndex.build([])
    names = _tokenise_tag_names(dataset, settings)
    tokens = dataset.views["tokens"].take(range(len(dataset)), settings.words).hashes
    vocabulary = WordVocabulary.build(tokens, required=names.hashes)
    pretrained = None
    if settings.word_vectors:
        pretrained = load_word_vectors(
            settings.word_vectors, settings.word_width, vocabulary, dataset, runtime
        )
    views = dataset.views
    sizes = Sizes(
        n_words=len(vocabulary),
        word_width=settings.word_width if pretrained is None else pretrained.shape[1],
        vector_width=views["dense"].posts.shape[1] if "dense" in views else 0,
        n_users=len(users),
        n_tags=dataset.tags.width,
        n_levels=TagForest.from_vocabulary(dataset.vocabulary).n_levels,
        vision_width=next((views[view].store.shape[-1] for view in VISION_VIEWS if view in views), None),
    )
    media_views = selected_media_views(settings)
    inputs = Inputs.from_dataset(dataset, vocabulary, users, sizes, settings.words, media_views)
    split = ValidationSplit.from_dataset(dataset, runtime)
    if not settings.patience:
        split = ValidationSplit(np.union1d(split.train, split.validation), split.validation[:0])
    tag_words = Csr.from_pairs(
        names.word_rows(), vocabulary.lookup(names.hashes), sizes.n_tags, sizes.n_words
    )
    data = TrainingData(dataset, inputs, split.train, split.train_tags(dataset), tag_words, runtime.random(3))

    with seeded(runtime.seed), limit_torch_threads(1), runtime.progress(f"Preparing {name}", None):
        network = Network(settings, sizes)
        if pretrained is not None:
            _copy_word_vectors(pretrained, network)
        for part in network.parts():
            part.prepare(data)
        if pretrained is not None:
            _start_tags_from_names(network, names, data)

    Trainer(_NetworkTask(network, inputs), dataset, split, settings, runtime).train(name)
    return vocabulary, users, sizes, export_weights(network)


def _tokenise_tag_names(dataset: Dataset, settings: NetworkSettings) -> TokenSequences:
    """Return the words of each tag's name, or of no tag if nothing would read them."""
    are_read = settings.word_vectors or any(
        part.reads_tag_names for part in selected_parts(settings).values()
    )
    return TokensView().encode_texts(list(dataset.vocabulary.names) if are_read else [])


def _copy_word_vectors(pretrained: Floats, network: Network) -> None:
    vectors = torch.tensor(pretrained)
    found = vectors.any(1)
    network.word_embeddings.data[found] = vectors[found] * _EMBEDDING_STD


@torch.no_grad()
def _start_tags_from_names(network: Network, names: TokenSequences, data: TrainingData) -> None:
    """Start each tag's embedding at the untrained network's vector for its name, as if that were a post.

    A post that uses a tag's name, or words near it, then favours the tag however few examples it has.
    """
    tags, n_tags = network.tag_module, data.tags.width
    reads_more = network.picture_encoder or network.clip_encoder or network.vector_fusion
    if reads_more or not network.text_encoder or not isinstance(tags, LinearTagModule):
        return
    name_inputs = Inputs(data.inputs.vocabulary, names, None, np.full(n_tags, -1, np.int32), {})
    network.eval()
    chunks = np.array_split(np.arange(n_tags), -(-n_tags // _ENCODING_BATCH))
    vectors = torch.cat([network.encode_names(name_inputs.batch(rows, tags.bias)) for rows in chunks])
    scale = _NAME_LOGIT / network.settings.width**0.5
    tags.tag_embeddings.copy_(scale * F.normalize(vectors - vectors.mean(0)))
    # A name that is like every post would otherwise start far above its tag's frequency.
    sample = _encode_rows(network, data.inputs, data.random.permutation(data.train_rows)[:_ENCODING_BATCH])
    totals = torch.cat([(tags.tag_embeddings[rows] @ sample.T).logsumexp(1) for rows in chunks])
    tags.bias.sub_(totals - np.log(len(sample)))


def _encode_rows(network: Network, inputs: Inputs, rows: Offsets) -> Tensor:
    """Return the (rows, width) vectors of some posts, without their users."""
    order = np.argsort(inputs.sequences.lengths()[rows], kind="stable")
    chunks = np.array_split(rows[order], -(-len(order) // _ENCODING_BATCH))
    batches = (inputs.batch(chunk, network.word_embeddings) for chunk in chunks)
    return torch.cat([network.encode_content(batch).pooled for batch in batches])[order.argsort()]


class _NetworkTask(Task):
    network: Network

    def __init__(self, network: Network, inputs: Inputs) -> None:
        self.network, self._inputs = network, inputs
        self.example_budget = 40_000 if network.settings.word_vectors else 75_000

    def loss(self, rows: Offsets, targets: Targets, random: np.random.Generator) -> Tensor:
        return self.network.loss(
            self._inputs.batch(rows, self.network.word_embeddings, training=True), targets
        )

    def scores(self, rows: Offsets) -> Tensor:
        return self.network.scores(self._inputs.batch(rows, self.network.word_embeddings))

    def refresh(self, random: np.random.Generator) -> None:
        rows = np.arange(len(self.lengths()))
        for part in self.network.parts():
            part.refresh(lambda: _encode_rows(self.network, self._inputs, rows))

    def lengths(self) -> Offsets:
        return self._inputs.sequences.lengths()

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        rates = {weights: rate for weights in self.network.parameters() if weights.requires_grad}
        for part in self.network.parts():
            for name, weights in part.named_parameters():
                if weights in rates:
                    rates[weights] *= part.rate_factor(name.partition(".")[0])
        return [
            {"params": [weights for weights in rates if rates[weights] == each], "lr": each}
            for each in dict.fromkeys(rates.values())
        ]
