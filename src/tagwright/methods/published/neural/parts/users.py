"""User modules, which the setting `user_module` selects.

More are in `user_history.py` and `user_graph.py`. No module may let a training post see its own tags through
its user, since a query could not.
"""

from collections.abc import Callable

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels import skip_gram
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import take_columns
from tagwright.methods.base import any_field
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import lookup_rows
from tagwright.methods.published.neural.parts.base import Part, TrainingData
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Tensor, nn, torch

USER_WIDTH = skip_gram.WIDTH
_SKIP_GRAM_EPOCHS, _SKIP_GRAM_RATE, _MAX_NOISE_SAMPLES = 10, 0.025, 1 << 20
_WALK_LENGTH = 40


class UserModule(Part):
    """Personalises a post's vector."""

    slot = "user_module"
    needs = (any_field("user"),)

    def forward(self, content: Tensor, batch: Batch, known: Tensor) -> tuple[Tensor, Tensor | None]:
        """Personalise a batch.

        Args:
            content: (posts, width), the vectors of the posts' content.
            batch: The posts.
            known: (posts,), false where the user must have no effect.

        Returns:
            The new (posts, width) vectors, and (posts, USER_WIDTH) user vectors if this module has them.
        """
        raise NotImplementedError

    def encode_tags(self, tag_ids: Tensor, batch: Batch) -> Tensor | None:
        """Return (tags, USER_WIDTH) vectors for the tag module, if this module models tags too."""
        return None


class PersonalLayer(UserModule):
    """relu(w * content + shift[user] + b), the personal layer of CNN-PerMLP (Nguyen and others, 2017)."""

    name = "personal"
    GAIN = 5.0
    """A user occurs in few steps, so their shift must move further in each than other weights do."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.scale = nn.Parameter(torch.ones(settings.width))
        self.bias = nn.Parameter(torch.zeros(settings.width))
        self.shifts = nn.Parameter(torch.zeros(max(sizes.n_users, 1), settings.width))

    def forward(self, content: Tensor, batch: Batch, known: Tensor) -> tuple[Tensor, None]:
        shifts = self.GAIN * lookup_rows(self.shifts, batch.user_ids) * known[:, None]
        return (self.scale * content + shifts + self.bias).relu(), None


class UserEncoder(UserModule):
    """A user module that computes a user vector, and gives content + relu(W [content; user])."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.join = nn.Linear(settings.width + USER_WIDTH, settings.width)

    def forward(self, content: Tensor, batch: Batch, known: Tensor) -> tuple[Tensor, Tensor]:
        users = self.encode_users(content, batch) * known[:, None]
        return content + self.join(torch.cat([content, users], 1)).relu(), users

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        """Return (posts, USER_WIDTH) vectors. Those of unknown users are ignored."""
        raise NotImplementedError


class UserIdEncoder(UserEncoder):
    """A learnt embedding for each user (Nguyen and others, 2017)."""

    name = "id"

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.user_embeddings = nn.Parameter(torch.randn(max(sizes.n_users, 1), USER_WIDTH) * 0.1)

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        return lookup_rows(self.user_embeddings, batch.user_ids)


class Node2vecUserEncoder(UserEncoder):
    """A frozen node2vec embedding from the graph of users and their tags (Maity and others, 2019).

    A user has three nodes: one for all their posts, and one for each half of them. A query gets the first,
    and a training post gets that of the half which it is not in.
    """

    name = "node2vec"

    user_embeddings: Tensor
    """(users, USER_WIDTH)"""
    leave_out: Tensor
    """(posts, USER_WIDTH): the embedding that each training post gets."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.declare_buffers("user_embeddings")
        self.register_buffer("leave_out", torch.zeros(1, USER_WIDTH), persistent=False)

    def prepare(self, data: TrainingData) -> None:
        rows, n_users = rows_by_user(data), max(self.sizes.n_users, 1)
        user_ids, tags = data.inputs.user_ids[rows], data.tags.take(rows)
        halves = np.arange(len(rows)) % 2
        own_half, other_half = user_ids + n_users * (1 + halves), user_ids + n_users * (2 - halves)

        posts = tags.entry_rows()
        has_other_half = np.bincount(user_ids)[user_ids[posts]] > 1
        user_nodes = np.append(user_ids[posts], own_half[posts][has_other_half])
        tag_nodes = 3 * n_users + np.append(tags.indices, tags.indices[has_other_half]).astype(np.int64)
        n_nodes = 3 * n_users + self.sizes.n_tags
        edges = np.append(user_nodes, tag_nodes), np.append(tag_nodes, user_nodes)
        vectors = _node2vec(Csr.from_pairs(*edges, n_nodes, n_nodes), data.random) * USER_WIDTH**0.5 / 2

        leave_out = np.zeros((len(data.dataset), USER_WIDTH), np.float32)
        leave_out[rows] = vectors[other_half]
        self.fill_buffers(user_embeddings=vectors[:n_users], leave_out=leave_out)

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        return _lookup_users(self.user_embeddings, self.leave_out, batch)


class AutoencoderUserEncoder(UserEncoder):
    """The code of an autoencoder over the user's tag counts (Quintanilla and others, 2020)."""

    name = "autoencoder"
    MAX_TAGS = 2048
    """Only this many of the most frequent tags are counted."""

    indptr: Tensor
    indices: Tensor
    counts: Tensor
    """With `indptr` and `indices`, a sparse (users + 1, counted tags) matrix. The last row is empty."""
    own_tags: Tensor
    """(posts, counted tags of a post), padded with -1."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.n_counted = min(sizes.n_tags, self.MAX_TAGS)
        self.encode = nn.Sequential(nn.Linear(self.n_counted, USER_WIDTH), nn.Tanh())
        self.decode = nn.Linear(USER_WIDTH, self.n_counted)
        self.declare_buffers("indptr", "indices", "counts")
        self.register_buffer("own_tags", torch.full((1, 1), -1), persistent=False)

    def prepare(self, data: TrainingData) -> None:
        frequent = np.argsort(-data.tags.column_counts(), kind="stable")[: self.n_counted]
        tags = take_columns(data.tags, frequent)
        user_ids = data.inputs.user_ids[tags.entry_rows()]
        known = user_ids >= 0
        counts = Csr.from_pairs(user_ids[known], tags.indices[known], self.sizes.n_users + 1, self.n_counted)
        self.fill_buffers(
            indptr=counts.indptr,
            indices=counts.indices.astype(np.int64),
            counts=counts.values,
            own_tags=tags.padded(self.n_counted).astype(np.int64),
        )

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        code: Tensor = self.encode(self._profiles(batch))
        return code

    def auxiliary_loss(self, batch: Batch) -> Tensor:
        profiles = self._profiles(batch)
        errors: Tensor = self.decode(self.encode(profiles)) - profiles
        return errors.square().sum(1).mean()

    def _profiles(self, batch: Batch) -> Tensor:
        """Return (posts, counted tags): the user's counts in their other posts, divided by the highest."""
        user_ids = batch.user_ids.masked_fill(batch.user_ids < 0, self.sizes.n_users)
        starts = self.indptr[user_ids]
        lengths = self.indptr[user_ids + 1] - starts
        posts = torch.repeat_interleave(lengths)
        entries = (
            torch.arange(len(posts), device=posts.device) + (starts - lengths.cumsum(0) + lengths)[posts]
        )
        counts = self.counts.new_zeros(len(user_ids), self.n_counted)
        counts = counts.index_put((posts, self.indices[entries]), self.counts[entries])

        not_counted = (batch.train_rows < 0) | (batch.user_ids < 0)
        own = self.own_tags[batch.train_rows].masked_fill(not_counted[:, None], -1)
        counts = counts.scatter_add(1, own.clamp(min=0), -(own >= 0).to(counts.dtype))
        return counts / counts.amax(1, keepdim=True).clamp(min=1)


class HistoryMlpUserEncoder(UserEncoder):
    """An MLP over the mean vectors of the user's past tags and past posts (Li and others, 2019).

    Tags get skip-gram vectors. So do words, unless a pretrained encoder gives the posts' vectors.
    """

    name = "history-mlp"

    means: Tensor
    """(users, features): the mean tag vector beside the mean content vector."""
    leave_out: Tensor
    """(posts, features): the same for each training post's user, without that post."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        n_features = USER_WIDTH + (sizes.vector_width or USER_WIDTH)
        self.layers = nn.Sequential(
            nn.Linear(n_features, settings.width), nn.ReLU(), nn.Linear(settings.width, USER_WIDTH)
        )
        self.declare_buffers("means")
        self.register_buffer("leave_out", torch.zeros(1, n_features), persistent=False)

    def prepare(self, data: TrainingData) -> None:
        rows, inputs = rows_by_user(data), data.inputs
        content = inputs.vectors
        if content is None:
            word_ids = inputs.vocabulary.lookup(inputs.sequences.hashes)
            content = _mean_word2vec(inputs.sequences.indptr, word_ids, self.sizes.n_words, data.random)
        tag_ids = data.tags.indices.astype(np.int32)
        tags = _mean_word2vec(data.tags.indptr, tag_ids, self.sizes.n_tags, data.random)
        features = np.hstack([tags, content])[rows] * np.float32(USER_WIDTH**0.5)

        user_ids = inputs.user_ids[rows]
        sums = np.zeros((max(self.sizes.n_users, 1), features.shape[1]), np.float32)
        np.add.at(sums, user_ids, features)
        counts = np.bincount(user_ids, minlength=len(sums)).astype(np.float32)[:, None]
        leave_out = np.zeros((len(data.dataset), features.shape[1]), np.float32)
        leave_out[rows] = (sums[user_ids] - features) / (counts[user_ids] - 1).clip(1)
        self.fill_buffers(means=sums / counts.clip(1), leave_out=leave_out)

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        users: Tensor = self.layers(_lookup_users(self.means, self.leave_out, batch))
        return users


def rows_by_user(data: TrainingData) -> Offsets:
    """Return the training rows that have a user, sorted by user and then from oldest to newest."""
    user_ids, times = data.inputs.user_ids, np.nan_to_num(data.dataset.posts.times(), nan=-np.inf)
    rows = data.train_rows[user_ids[data.train_rows] >= 0]
    return rows[np.lexsort((times[rows], user_ids[rows]))]


def _lookup_users(by_user: Tensor, leave_out: Tensor, batch: Batch) -> Tensor:
    """Return the user's row for a query, and the post's own row of `leave_out` for a training post."""
    is_training = batch.train_rows[:, None] >= 0
    return torch.where(
        is_training, lookup_rows(leave_out, batch.train_rows), lookup_rows(by_user, batch.user_ids)
    )


def _mean_word2vec(indptr: Offsets, ids: Ids, n_ids: int, random: np.random.Generator) -> Floats:
    """Learn skip-gram vectors from some sequences of ids, and return each sequence's mean vector."""
    vectors = _train_skip_gram(lambda: (indptr, ids), np.bincount(ids, minlength=n_ids), random)
    lengths = np.diff(indptr)
    weights = np.repeat(1 / lengths.clip(1), lengths).astype(np.float32)
    means: Floats = Csr(indptr, ids.astype(np.uint32), weights, n_ids).to_scipy() @ vectors
    return means


def _node2vec(graph: Csr, random: np.random.Generator) -> Floats:
    """Learn (nodes, USER_WIDTH) vectors from unbiased random walks (p = q = 1) on a symmetric graph."""

    def draw_walks() -> tuple[Offsets, Ids]:
        starts = random.permutation(np.flatnonzero(graph.lengths())).astype(np.int32)
        walks = np.empty((len(starts), _WALK_LENGTH), np.int32)
        skip_gram.random_walks(graph, starts, random.random(walks.shape, np.float32), walks)
        return np.arange(len(starts) + 1, dtype=np.int64) * _WALK_LENGTH, walks.ravel()

    return _train_skip_gram(draw_walks, graph.lengths(), random)


def _train_skip_gram(
    draw_sequences: Callable[[], tuple[Offsets, Ids]], counts: Offsets, random: np.random.Generator
) -> Floats:
    """Return a centred unit vector for each id, or zeros for an id whose count is 0."""
    n_ids, used = len(counts), counts > 0
    if not used.any():
        return np.zeros((n_ids, USER_WIDTH), np.float32)
    # The kernel takes each vector as two rows of SIMD lanes.
    inputs = (random.random((2 * n_ids, USER_WIDTH // 2), np.float32) - 0.5) / USER_WIDTH
    outputs = np.zeros_like(inputs)
    weights = counts**0.75
    n_noise = min(_MAX_NOISE_SAMPLES, 64 * n_ids)
    noise = random.choice(n_ids, n_noise, p=weights / weights.sum()).astype(np.int32)
    for epoch in range(_SKIP_GRAM_EPOCHS):
        rate = _SKIP_GRAM_RATE * (1 - epoch / _SKIP_GRAM_EPOCHS)
        skip_gram.train_skip_gram(
            *draw_sequences(), noise, rate, int(random.integers(2**62)), inputs, outputs
        )
    vectors = inputs.reshape(n_ids, USER_WIDTH)
    return l2_normalise((vectors - vectors[used].mean(0)) * used[:, None])
