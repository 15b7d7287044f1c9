"""The two halves of Wei and others' (2019) model: a graph network, and the tag module that reads it."""

from collections.abc import Callable

import numpy as np

from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import lookup_rows, masked_mean, masked_softmax, weighted_sum
from tagwright.methods.published.neural.parts.base import TrainingData
from tagwright.methods.published.neural.parts.tags import EncodedPosts, TagModule
from tagwright.methods.published.neural.parts.user_history import PostHistory
from tagwright.methods.published.neural.parts.users import USER_WIDTH, UserEncoder
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import F, Module, Tensor, nn, torch
from tagwright.methods.trainer.losses import apply_head

_FLOATS_PER_CHUNK = 1 << 19
"""Adapting every tag to every user of a batch is several times faster in chunks that fit in the CPU cache."""
_TAGS_PER_CHUNK = 1024


class GcnUserEncoder(UserEncoder):
    """A graph convolutional network over users, items (posts) and tags (Wei and others, 2019).

    A user's neighbours are their recent posts and those posts' tags. A tag's are a sample of its posts and
    those posts' users. In both layers the neighbours send their input vectors, so a training step need
    not visit the whole graph.
    """

    name = "item-tag-gcn"
    N_LAYERS, N_POSTS_PER_USER, N_POSTS_PER_TAG = 2, 8, 4

    tag_rows: Tensor
    """(tags, N_POSTS_PER_TAG): the rows of some of each tag's posts, padded with -1."""
    authors: Tensor
    """(posts,): each post's user id."""
    max_item_length: Tensor
    """Longer vectors of items are scaled down to this, or their messages would swamp the nodes."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.user_nodes = nn.Parameter(torch.randn(max(sizes.n_users, 1), USER_WIDTH) * 0.1)
        self.tag_nodes = nn.Parameter(torch.randn(sizes.n_tags, USER_WIDTH) * 0.1)
        self.item_projection = nn.Linear(settings.width, USER_WIDTH)
        self.user_layers = nn.ModuleList(_GraphLayer() for _ in range(self.N_LAYERS))
        self.tag_layers = nn.ModuleList(_GraphLayer() for _ in range(self.N_LAYERS))
        self.history = PostHistory(settings, sizes)
        self.declare_buffers("tag_rows", "authors")
        self.max_item_length = nn.Buffer(torch.tensor(1.0))

    def prepare(self, data: TrainingData) -> None:
        shuffled = data.random.permutation(len(data.dataset))
        sampled = data.tags.take(shuffled).transpose().padded(self.N_POSTS_PER_TAG)
        self.fill_buffers(
            tag_rows=np.where(sampled >= 0, shuffled[sampled], -1), authors=data.inputs.user_ids
        )

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        rows = self.history.recent_rows(batch, self.N_POSTS_PER_USER)
        nodes = lookup_rows(self.user_nodes, batch.user_ids)
        items = self._encode_items(rows)
        tag_ids = self.history.tag_ids(rows).flatten(1)
        mean_tag = masked_mean(lookup_rows(self.tag_nodes, tag_ids), tag_ids >= 0)
        for layer in self.user_layers:
            nodes = layer(nodes, items, rows >= 0, mean_tag)
        return nodes

    def encode_tags(self, tag_ids: Tensor, batch: Batch) -> Tensor:
        rows = self.tag_rows[tag_ids]
        # An edge from a tag to a post of this batch would give that post's label away.
        mask = (rows >= 0) & ~torch.isin(rows, batch.train_rows)
        nodes = self.tag_nodes.index_select(0, tag_ids)
        items = self._encode_items(rows)
        user_ids = self.authors[rows]
        mean_user = masked_mean(lookup_rows(self.user_nodes, user_ids), mask & (user_ids >= 0))
        for layer in self.tag_layers:
            nodes = layer(nodes, items, mask, mean_user)
        return nodes

    def _encode_items(self, rows: Tensor) -> Tensor:
        items: Tensor = self.item_projection(self.history.post_vectors[rows])
        lengths: Tensor = items.norm(dim=-1, keepdim=True)
        return items / (lengths / self.max_item_length).clamp(min=1)


class _GraphLayer(Module):
    """Adds two messages to each node: from its items by attention, and from its mean user or tag."""

    def __init__(self) -> None:
        super().__init__()
        self.item_message = nn.Linear(USER_WIDTH, USER_WIDTH, bias=False)
        self.neighbour_message = nn.Linear(USER_WIDTH, USER_WIDTH, bias=False)
        # The items' vectors are noise until the encoder has learnt something.
        self.item_message.weight.data *= 0.01
        # So from the first step a user is near their tags, and a tag is near its users.
        nn.init.eye_(self.neighbour_message.weight)

    def forward(self, nodes: Tensor, items: Tensor, mask: Tensor, mean_neighbour: Tensor) -> Tensor:
        weights = masked_softmax((items * nodes.unsqueeze(1)).sum(-1) / USER_WIDTH**0.5, mask)
        nodes = nodes + F.leaky_relu(self.item_message(weighted_sum(weights, items)))
        return nodes + F.leaky_relu(self.neighbour_message(mean_neighbour))


class UserSpecificTagModule(TagModule):
    """leaky_relu(A post + B user) . leaky_relu(C tag + D user): the user adapts both the post and the tag.

    It works with any user module.
    """

    name = "user-specific"

    slope: Tensor
    """That of the activations below 0. With the usual 0.01, most units end up there and stop learning."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.tag_embeddings = nn.Parameter(torch.randn(sizes.n_tags, USER_WIDTH) * 0.1)
        self.post_layer = nn.Linear(settings.width, USER_WIDTH)
        self.tag_layer = nn.Linear(USER_WIDTH, USER_WIDTH)
        self.user_layer = nn.Linear(USER_WIDTH, USER_WIDTH, bias=False)
        self.user_to_post = nn.Linear(USER_WIDTH, USER_WIDTH, bias=False)
        # Training starts from a plain dot product of user and tag, on the steep side of the tags' activation.
        nn.init.eye_(self.tag_layer.weight)
        nn.init.eye_(self.user_to_post.weight)
        nn.init.ones_(self.tag_layer.bias)
        nn.init.zeros_(self.post_layer.bias)
        self.slope = nn.Buffer(torch.tensor(0.5))
        self._all_tags: Tensor | None = None

    def refresh(self, encode_posts: Callable[[], Tensor]) -> None:
        self._all_tags = None

    def logits(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        return self._compare(posts, self._encode_tags(posts, tag_ids))

    def scores(self, posts: EncodedPosts) -> Tensor:
        # The tags' side of the graph is the same for every query, so it runs once.
        if self._all_tags is None:
            chunks = torch.arange(self.sizes.n_tags, device=self.bias.device).split(_TAGS_PER_CHUNK)
            self._all_tags = torch.cat([self._encode_tags(posts, tag_ids) for tag_ids in chunks], 1)
        return apply_head(self._compare(posts, self._all_tags) + self.bias, self.settings.head)

    def _encode_tags(self, posts: EncodedPosts, tag_ids: Tensor) -> Tensor:
        """Return (USER_WIDTH, tags) vectors, before they are adapted to a user."""
        tags = self.tag_embeddings.index_select(0, tag_ids)
        if posts.encode_tags and (nodes := posts.encode_tags(tag_ids, posts.batch)) is not None:
            tags = tags + nodes
        encoded: Tensor = self.tag_layer(tags)
        return encoded.T.contiguous()

    def _compare(self, posts: EncodedPosts, tags: Tensor) -> Tensor:
        """Return (posts, tags) logits without the bias, for vectors from `_encode_tags`."""
        vectors, slope = self.post_layer(posts.vectors), self.slope.item()
        if posts.users is None:
            return F.leaky_relu(vectors, slope) @ F.leaky_relu(tags, slope)
        vectors = F.leaky_relu(vectors + self.user_to_post(posts.users), slope).unsqueeze(1)
        shifts = self.user_layer(posts.users).unsqueeze(2)
        n_posts = max(_FLOATS_PER_CHUNK // tags.numel(), 1)
        chunks = zip(vectors.split(n_posts), shifts.split(n_posts), strict=True)
        return torch.cat([vector @ F.leaky_relu_(tags + shift, slope) for vector, shift in chunks]).squeeze(1)
