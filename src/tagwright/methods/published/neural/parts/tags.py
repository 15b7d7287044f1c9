"""Tag modules, which the setting `tag_module` selects.

Those that model relations between tags are in `tag_relations.py` and `seq2seq.py`.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from tagwright.errors import SettingsError
from tagwright.methods.published.neural.inputs import PAD_ID, Batch, Sizes
from tagwright.methods.published.neural.layers import masked_mean, masked_softmax, small_embeddings
from tagwright.methods.published.neural.parts.base import Part, TrainingData
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import F, Tensor, nn, torch
from tagwright.methods.trainer.losses import Targets, apply_head, compute_loss

_MAX_FLOATS_PER_CHUNK = 1 << 21


class EncodedPosts(NamedTuple):
    """All that the rest of the network hands to the tag module."""

    batch: Batch
    states: Tensor
    """(posts, length, width): a state for each word."""
    mask: Tensor
    """(posts, length)"""
    vectors: Tensor
    """(posts, width): all of a post's inputs, including its user, in one vector."""
    users: Tensor | None
    """(posts, USER_WIDTH), if the user module has user vectors."""
    word_embeddings: Tensor
    """(words, word_width): the network's whole table."""
    encode_tags: Callable[[Tensor, Batch], Tensor | None] | None
    """The user module's `encode_tags`."""


class TagModule(Part):
    """Scores tags for encoded posts. A subclass defines `logits`, or else its own `loss` and `scores`."""

    slot = "tag_module"
    reads_states: ClassVar[bool] = False
    """Whether it scores from the words' states alone, rather than from the post's vector."""
    has_own_loss: ClassVar[bool] = False
    """Whether it replaces the head and the loss, so that their settings do not apply."""

    @classmethod
    def check(cls, settings: NetworkSettings) -> None:
        if not cls.has_own_loss:
            return
        for key in ("loss", "adversarial"):
            if getattr(settings, key) != NetworkSettings.model_fields[key].default:
                raise SettingsError(f"tag_module={cls.name} has a loss of its own; leave out {key}")
        if settings.head != type(settings).model_fields["head"].default:
            raise SettingsError(f"tag_module={cls.name} has a head of its own; leave out head")

    @classmethod
    def footprint(cls, settings: NetworkSettings, batch_size: int, n_tags: int) -> int:
        """Allow for a few (posts, length, tags of the step) tensors."""
        return 8 * batch_size * settings.words * min(n_tags, settings.negatives + 4 * batch_size)

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.bias = nn.Parameter(torch.zeros(sizes.n_tags))

    def prepare(self, data: TrainingData) -> None:
        """Start each tag's bias at the log-odds of its frequency."""
        if self.settings.loss == "cross-entropy":
            frequencies = (data.tags.column_counts() + 0.1) / (len(data.train_rows) + 1)
            self.bias.data = torch.tensor(np.log(frequencies / (1 - frequencies)), dtype=torch.float32)

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        """Return (posts, len(tag_ids)) logits, without the bias."""
        raise NotImplementedError

    def forward(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        return self.logits(posts, tag_ids) + self.bias[tag_ids]

    def loss(self, posts: EncodedPosts, targets: Targets) -> Tensor:
        """Return the mean loss per post."""
        logits = self(posts, targets.tag_ids)
        return compute_loss(logits, targets, self.settings.head, self.settings.loss, self.settings.rivals)

    def scores(self, posts: EncodedPosts) -> Tensor:
        """Return (posts, all tags) scores in [0, 1]."""
        chunk_size = max(_MAX_FLOATS_PER_CHUNK // (len(posts.vectors) * self.floats_per_pair(posts)), 1)
        chunks = torch.arange(self.sizes.n_tags, device=self.bias.device).split(chunk_size)
        return apply_head(torch.cat([self(posts, tag_ids) for tag_ids in chunks], 1), self.settings.head)

    def floats_per_pair(self, posts: EncodedPosts) -> int:
        """Return the relative memory cost of one (post, tag) pair, which sizes the chunks of `scores`."""
        return posts.mask.shape[1] if self.reads_states else 1


class LinearTagModule(TagModule):
    """The dot product of the post's vector with a learnt embedding of each tag."""

    name = "none"

    @classmethod
    def footprint(cls, settings: NetworkSettings, batch_size: int, n_tags: int) -> int:
        return 0

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.tag_embeddings = small_embeddings(sizes.n_tags, settings.width)

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        return posts.vectors @ self.tag_embeddings.index_select(0, tag_ids).T


class MlpTagModule(TagModule):
    """One hidden ReLU layer before the tags, as in CNN-PerMLP (Nguyen and others, 2017)."""

    name = "mlp"
    MAX_HIDDEN_UNITS = 128

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        n_units = min(self.MAX_HIDDEN_UNITS, 2 * settings.width)
        self.hidden = nn.Linear(settings.width, n_units)
        self.tag_embeddings = small_embeddings(sizes.n_tags, n_units)

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        hidden: Tensor = self.hidden(posts.vectors).relu()
        return hidden @ self.tag_embeddings.index_select(0, tag_ids).T


class TanhMlpTagModule(MlpTagModule):
    """One hidden tanh layer and tanh outputs, as in BP-MLL (Zhang and Zhou, 2006)."""

    name = "tanh-mlp"

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        # The bias that is learnt goes inside the tanh, so that the outputs stay bounded.
        self.bias.requires_grad_(False)
        self.inner_bias = nn.Parameter(torch.zeros(sizes.n_tags))

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        hidden = self.hidden(posts.vectors).tanh()
        return torch.tanh(hidden @ self.tag_embeddings.index_select(0, tag_ids).T + self.inner_bias[tag_ids])


class NamedTagModule(TagModule):
    """A tag module that can embed a tag by the words of its name."""

    reads_tag_names = True
    MAX_NAME_WORDS = 4

    name_words: Tensor
    """(tags, MAX_NAME_WORDS) word ids, padded."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.declare_buffers("name_words")

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        word_ids = data.tag_words.padded(self.MAX_NAME_WORDS).clip(PAD_ID)
        self.fill_buffers(name_words=np.pad(word_ids, ((0, 0), (0, self.MAX_NAME_WORDS - word_ids.shape[1]))))

    def embed_names(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        """Return (tags, word_width): the mean embedding of each name's words."""
        word_ids = self.name_words[tag_ids]
        return masked_mean(F.embedding(word_ids, posts.word_embeddings), word_ids != PAD_ID)


class LabelAttentionTagModule(NamedTagModule):
    """Label-specific attention, in which each tag pools the words in its own way (Xiao and others, 2019).

    A tag pools them twice: by their similarity to its name, and by a learnt query. A gate mixes the two.
    """

    name = "label-attention"
    reads_states = True

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.embedding_projection = nn.Linear(sizes.word_width, settings.width)
        self.key_layer = nn.Linear(settings.width, settings.width)
        self.tag_queries = small_embeddings(sizes.n_tags, settings.width)
        self.tag_embeddings = small_embeddings(sizes.n_tags, settings.width)
        self.gates = nn.Linear(settings.width, 2, bias=False)

    def rate_factor(self, attribute: str) -> float:
        # The words' states are not normalised as a post's vector is, so a tag needs a longer embedding.
        return 3.0 if attribute == "tag_embeddings" else 1.0

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        # Taking dot products before pooling avoids a (posts, tags, width) tensor.
        word_logits = self.tag_embeddings.index_select(0, tag_ids) @ posts.states.mT
        word_gates = self.gates(posts.states)
        name_weights, query_weights = self.attention_weights(posts, tag_ids)
        name_gate = (name_weights @ word_gates[..., 0, None]).squeeze(-1).sigmoid()
        query_gate = (query_weights @ word_gates[..., 1, None]).squeeze(-1).sigmoid()
        by_name, by_query = (name_weights * word_logits).sum(-1), (query_weights * word_logits).sum(-1)
        return torch.lerp(by_query, by_name, (name_gate / (name_gate + query_gate + 1e-6)).to(by_name.dtype))

    def attention_weights(self, posts: EncodedPosts, tag_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (posts, tags, length) weights by name, and those by learnt query."""
        mask = posts.mask.unsqueeze(1)
        names = self.embedding_projection(self.embed_names(posts, tag_ids))
        by_name = names @ (posts.states.mT * (mask / mask.sum(2, keepdim=True)))
        by_query = self.tag_queries.index_select(0, tag_ids) @ self.key_layer(posts.states).tanh().mT
        return by_name, masked_softmax(by_query, mask)
