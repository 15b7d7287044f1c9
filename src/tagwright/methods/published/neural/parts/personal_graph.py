"""The graph of users, items and tags: a user module, and a tag module that goes with any."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import Material, masked_mean, masked_softmax, weighted
from tagwright.methods.published.neural.parts.past import Past
from tagwright.methods.published.neural.parts.scoring import Post, TagModule
from tagwright.methods.published.neural.parts.users import USER_WIDTH, UserModule, rows_of, user_rows
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_ROUNDS = 2
_POSTS_OF_USER, _POSTS_OF_TAG = 8, 4


class Round(nn.Module):
    """A node hears its items by attention, and then the mean of its neighbours of the other kind."""

    def __init__(self) -> None:
        super().__init__()
        self.of_items, self.of_others = (nn.Linear(USER_WIDTH, USER_WIDTH, bias=False) for _ in range(2))

    def forward(self, nodes: Tensor, items: Tensor, present: Tensor, others: Tensor) -> Tensor:
        weights = masked_softmax((items * nodes.unsqueeze(1)).sum(-1) / USER_WIDTH**0.5, present)
        nodes = nodes + leaky_relu(self.of_items(weighted(weights, items)))
        return nodes + leaky_relu(self.of_others(others))


class UserItemTagGcn(UserModule):
    looks_back = True
    posts_of_tags: Tensor
    """(tags, a few), padded with -1."""
    authors: Tensor

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.users, self.tags = user_rows(sizes), nn.Parameter(torch.randn(sizes.tags, USER_WIDTH) * 0.1)
        self.project = nn.Linear(settings.width, USER_WIDTH)
        self.user_rounds, self.tag_rounds = (nn.ModuleList(Round() for _ in range(_ROUNDS)) for _ in range(2))
        self.declare("posts_of_tags", "authors")

    def prepare(self, material: Material) -> None:
        shuffled = material.random.permutation(material.tags.height)
        drawn = material.tags.take(shuffled).transpose().padded(_POSTS_OF_TAG)
        self.fill(posts_of_tags=np.where(drawn >= 0, shuffled[drawn], -1), authors=material.inputs.users)

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        posts, nodes = past.latest(batch, _POSTS_OF_USER), rows_of(self.users, batch.users)
        tags, items = past.tags_of(posts).flatten(1), self.project(past.vectors[posts])
        others = masked_mean(rows_of(self.tags, tags), tags >= 0)
        for layer in self.user_rounds:
            nodes = layer(nodes, items, posts >= 0, others)
        return nodes

    def of_tags(self, tags: Tensor, batch: Batch, past: Past) -> Tensor:
        posts, nodes = self.posts_of_tags[tags], self.tags.index_select(0, tags)
        present = (posts >= 0) & ~torch.isin(posts, batch.rows)
        items, users = self.project(past.vectors[posts]), self.authors[posts]
        others = masked_mean(rows_of(self.users, users), present & (users >= 0))
        for layer in self.tag_rounds:
            nodes = layer(nodes, items, present, others)
        return nodes


class UserSpecific(TagModule):
    """Both the post and each tag are seen as the user would see them."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.rows = nn.Parameter(torch.randn(sizes.tags, USER_WIDTH) * 0.1)
        self.of_post, self.of_tag = nn.Linear(settings.width, USER_WIDTH), nn.Linear(USER_WIDTH, USER_WIDTH)
        self.of_user = nn.Linear(USER_WIDTH, USER_WIDTH, bias=False)

    def logits(self, post: Post, tags: Tensor) -> Tensor:
        rows = self.rows.index_select(0, tags)
        seen = self.of_tag(rows + post.tag_nodes(tags) if post.tag_nodes else rows)
        seen = leaky_relu(seen if post.user is None else seen + self.of_user(post.user).unsqueeze(1))
        return (seen @ leaky_relu(self.of_post(post.vector)).unsqueeze(-1)).squeeze(-1)

    def cells_per_pair(self, post: Post) -> int:
        return USER_WIDTH // 4
