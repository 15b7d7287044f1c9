"""The posts that the network has learnt from, as its user modules look back on them."""

import numpy as np
import torch
from torch import Tensor

from tagwright.arrays import Offsets, to_offsets
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import Material, Part
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes

_TAGS_PER_POST = 8


def own_posts(material: Material) -> Offsets:
    """The learnt posts that have a user: each user's together, the oldest first."""
    users, times = material.inputs.users, np.nan_to_num(material.dataset.posts.times(), nan=-np.inf)
    rows = material.learnt[users[material.learnt] >= 0]
    return rows[np.lexsort((times[rows], users[rows]))]


class Past(Part):
    order: Tensor
    """`own_posts`, and then a -1."""
    starts: Tensor
    """By user, in `order`."""
    places: Tensor
    """By post, in `order`."""
    tags: Tensor
    """(posts, tags), padded with -1."""
    vectors: Tensor
    """By post: what the reader made of it after the last pass."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.declare("order", "starts", "places", "tags", "vectors")

    def prepare(self, material: Material) -> None:
        order, places = own_posts(material), np.zeros(len(material.dataset), np.int64)
        places[order] = np.arange(len(order))
        counts = np.bincount(material.inputs.users[order], minlength=self.sizes.users + 1)
        tags = material.tags.padded(_TAGS_PER_POST)
        self.fill(order=np.append(order, -1), starts=to_offsets(counts), places=places, tags=tags)

    def latest(self, batch: Batch, count: int) -> Tensor:
        """(posts, count): the user's posts before this one, or else the last ones. -1 where they run out."""
        stops = torch.where(batch.rows >= 0, self.places[batch.rows], self.starts[batch.users + 1])
        at = stops[:, None] - 1 - torch.arange(count, device=stops.device)
        return self.order[
            at.masked_fill((at < self.starts[batch.users, None]) | (batch.users[:, None] < 0), -1)
        ]

    def tags_of(self, posts: Tensor) -> Tensor:
        return self.tags[posts].long().masked_fill(posts.unsqueeze(-1) < 0, -1)
