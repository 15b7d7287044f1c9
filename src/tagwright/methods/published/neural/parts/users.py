"""User modules. Each gives a vector of `USER_WIDTH`, and none lets a post see its own tags."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels import skip_gram
from tagwright.kernels.sparse import Csr
from tagwright.methods.published.neural.inputs import Batch
from tagwright.methods.published.neural.parts.base import (
    Material,
    Part,
    masked_mean,
    masked_softmax,
    weighted,
)
from tagwright.methods.published.neural.parts.past import Past, own_posts
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.published.neural.sizes import Sizes
from tagwright.methods.published.neural.skip_gram import node2vec, word2vec

USER_WIDTH = skip_gram.WIDTH
_REMEMBERED_POSTS = 5
_COUNTED_TAGS = 2048
"""The autoencoder sees the commonest so many."""


class UserModule(Part):
    """What it gives for an unknown user is set to zeros afterwards."""

    looks_back = False
    """Whether it needs the `Past`."""

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        raise NotImplementedError

    def penalty(self, batch: Batch) -> Tensor | float:
        """A further term of the loss."""
        return 0.0


def rows_of(table: Tensor, numbers: Tensor) -> Tensor:
    """Any row will do for -1, since the caller masks it."""
    return embedding(numbers.clamp(min=0), table)


def user_rows(sizes: Sizes) -> nn.Parameter:
    return nn.Parameter(torch.randn(max(sizes.users, 1), USER_WIDTH) * 0.1)


class UserId(UserModule):
    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.rows = user_rows(sizes)

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        return rows_of(self.rows, batch.users)


class UserNode2vec(UserModule):
    """A user has three nodes: for all their posts, and for each half. A post learns from the other half's."""

    rows: Tensor
    others: Tensor
    """By post."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.declare("rows")
        self.register_buffer("others", torch.zeros(1, USER_WIDTH), persistent=False)

    def prepare(self, material: Material) -> None:
        posts, count = own_posts(material), max(self.sizes.users, 1)
        users, halves, tags = (
            material.inputs.users[posts],
            np.arange(len(posts)) % 2,
            material.tags.take(posts),
        )
        own, at = users + count * (1 + halves), tags.entry_rows()
        twice = np.bincount(users)[users[at]] > 1  # A lone post's half would be nobody's other half.
        people = np.concatenate([users[at], own[at][twice]])
        things = 3 * count + np.concatenate([tags.indices, tags.indices[twice]]).astype(np.int64)
        nodes = 3 * count + tags.width
        graph = Csr.from_pairs(np.append(people, things), np.append(things, people), nodes, nodes)
        vectors = node2vec(graph, material.random) * USER_WIDTH**0.5 / 2
        others = np.zeros((len(material.dataset), USER_WIDTH), np.float32)
        others[posts] = vectors[users + count * (2 - halves)]
        self.fill(rows=vectors[:count], others=others)

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        return torch.where(
            batch.rows[:, None] >= 0, rows_of(self.others, batch.rows), rows_of(self.rows, batch.users)
        )


class UserAutoencoder(UserModule):
    starts: Tensor
    columns: Tensor
    counts: Tensor
    """A sparse (users, counted tags) matrix."""
    own: Tensor
    """By post: the columns of its tags, padded with -1."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.counted = min(sizes.tags, _COUNTED_TAGS)
        self.encode = nn.Sequential(nn.Linear(self.counted, USER_WIDTH), nn.Tanh())
        self.decode = nn.Linear(USER_WIDTH, self.counted)
        self.declare("starts", "columns", "counts")
        self.register_buffer("own", torch.full((1, 1), -1), persistent=False)

    def prepare(self, material: Material) -> None:
        commonest = np.argsort(-material.tags.column_counts(), kind="stable")[: self.counted]
        tags = material.tags.transpose().take(commonest).transpose()
        users = material.inputs.users[tags.entry_rows()]
        table = Csr.from_pairs(
            users[users >= 0], tags.indices[users >= 0], self.sizes.users + 1, self.counted
        )
        self.fill(starts=table.indptr, columns=table.indices.astype(np.int64), counts=table.values)
        self.fill(own=tags.padded(self.counted).astype(np.int64))

    def histories(self, batch: Batch) -> Tensor:
        """(posts, counted tags): the user's uses in other posts, over the greatest."""
        users = batch.users.masked_fill(batch.users < 0, self.sizes.users)
        first, lengths = self.starts[users], self.starts[users + 1] - self.starts[users]
        posts = torch.repeat_interleave(lengths)
        at = torch.arange(len(posts), device=posts.device) + (first - lengths.cumsum(0) + lengths)[posts]
        table = self.counts.new_zeros(len(users), self.counted).index_put(
            (posts, self.columns[at]), self.counts[at]
        )
        own = self.own[batch.rows].masked_fill(((batch.rows < 0) | (batch.users < 0))[:, None], -1)
        table = table.scatter_add(1, own.clamp(min=0), -(own >= 0).to(table.dtype))
        return table / table.amax(1, keepdim=True).clamp(min=1)

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        code: Tensor = self.encode(self.histories(batch))
        return code

    def penalty(self, batch: Batch) -> Tensor:
        histories = self.histories(batch)
        errors: Tensor = self.decode(self.encode(histories)) - histories
        return errors.square().sum(1).mean()


class UserMemory(UserModule):
    looks_back = True

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.tags = nn.Parameter(torch.randn(sizes.tags, USER_WIDTH) * 0.3)
        self.likeness = nn.Parameter(torch.full((settings.width,), settings.width**-0.5))

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        posts = past.latest(batch, _REMEMBERED_POSTS)
        tags, alike = past.tags_of(posts), (content.unsqueeze(1) * past.vectors[posts]).tanh() @ self.likeness
        return weighted(masked_softmax(alike, posts >= 0), masked_mean(rows_of(self.tags, tags), tags >= 0))


class UserHistoryMlp(UserModule):
    means: Tensor
    """By user: of their posts' mean tag vectors, and beside it of their posts' content."""
    others: Tensor
    """By post: the same without it."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        given = USER_WIDTH + (sizes.vector_width or USER_WIDTH)
        self.layers = nn.Sequential(
            nn.Linear(given, settings.width), nn.ReLU(), nn.Linear(settings.width, USER_WIDTH)
        )
        self.declare("means")
        self.register_buffer("others", torch.zeros(1, given), persistent=False)

    def prepare(self, material: Material) -> None:
        posts, inputs, tags = own_posts(material), material.inputs, material.tags
        words = inputs.lexicon.numbers(inputs.sequences.hashes)
        content = inputs.vectors
        if content is None:
            content = _mean_vectors(inputs.sequences.indptr, words, self.sizes.words, material)
        own = np.hstack(
            [_mean_vectors(tags.indptr, tags.indices.astype(np.int32), tags.width, material), content]
        )
        users, own = inputs.users[posts], own[posts] * np.float32(USER_WIDTH**0.5)
        sums = np.zeros((max(self.sizes.users, 1), own.shape[1]), np.float32)
        np.add.at(sums, users, own)
        counts = np.bincount(users, minlength=len(sums)).astype(np.float32)[:, None]
        others = np.zeros((len(material.dataset), own.shape[1]), np.float32)
        others[posts] = (sums[users] - own) / (counts[users] - 1).clip(1)
        self.fill(means=sums / counts.clip(1), others=others)

    def forward(self, content: Tensor, batch: Batch, past: Past) -> Tensor:
        means = torch.where(
            batch.rows[:, None] >= 0, rows_of(self.others, batch.rows), rows_of(self.means, batch.users)
        )
        made: Tensor = self.layers(means)
        return made


def _mean_vectors(indptr: Offsets, items: Ids, count: int, material: Material) -> Floats:
    lengths = np.diff(indptr)
    shares = np.repeat(1 / lengths.clip(1), lengths).astype(np.float32)
    means: Floats = Csr(indptr, items.astype(np.uint32), shares, count).to_scipy() @ word2vec(
        indptr, items, count, material.random
    )
    return means
