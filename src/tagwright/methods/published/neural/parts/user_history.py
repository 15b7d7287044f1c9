"""The user's earlier posts, and the user module that attends to them."""

from collections.abc import Callable

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.methods.published.neural.inputs import Batch, Sizes
from tagwright.methods.published.neural.layers import lookup_rows, masked_mean, masked_softmax, weighted_sum
from tagwright.methods.published.neural.parts.base import Part, TrainingData
from tagwright.methods.published.neural.parts.users import USER_WIDTH, UserEncoder, rows_by_user
from tagwright.methods.published.neural.settings import NetworkSettings
from tagwright.methods.trainer.lazy_torch import Tensor, nn, torch


class PostHistory(Part):
    """The training posts of each user in time order, with their tags and their vectors."""

    MAX_TAGS_PER_POST = 8

    sorted_rows: Tensor
    """The rows from `rows_by_user`, followed by a -1."""
    indptr: Tensor
    """(users + 2,): where each user's posts start in `sorted_rows`."""
    row_positions: Tensor
    """(posts,): where each post is in `sorted_rows`."""
    post_tags: Tensor
    """(posts, tags of a post), padded with -1."""
    post_vectors: Tensor
    """(posts, width): the posts as they were encoded after the last epoch."""

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.declare_buffers("sorted_rows", "indptr", "row_positions", "post_tags", "post_vectors")

    def prepare(self, data: TrainingData) -> None:
        rows = rows_by_user(data)
        positions = np.zeros(len(data.dataset), np.int64)
        positions[rows] = np.arange(len(rows))
        self.fill_buffers(
            sorted_rows=np.append(rows, -1),
            indptr=to_offsets(np.bincount(data.inputs.user_ids[rows], minlength=self.sizes.n_users + 1)),
            row_positions=positions,
            post_tags=data.tags.padded(self.MAX_TAGS_PER_POST),
        )

    def refresh(self, encode_posts: Callable[[], Tensor]) -> None:
        self.post_vectors = encode_posts()

    def recent_rows(self, batch: Batch, n_recent: int) -> Tensor:
        """Return (posts, n_recent) rows of the user's posts, newest first and padded with -1.

        A training post gets only those that came before it.
        """
        is_training = batch.train_rows >= 0
        stops = torch.where(
            is_training, self.row_positions[batch.train_rows], self.indptr[batch.user_ids + 1]
        )
        positions = stops[:, None] - 1 - torch.arange(n_recent, device=stops.device)
        missing = (positions < self.indptr[batch.user_ids, None]) | (batch.user_ids[:, None] < 0)
        return self.sorted_rows[positions.masked_fill(missing, -1)]

    def tag_ids(self, rows: Tensor) -> Tensor:
        """Return (..., tags of a post) ids, padded with -1. The row -1 has no tags."""
        return self.post_tags[rows].long().masked_fill(rows.unsqueeze(-1) < 0, -1)


class MemoryUserEncoder(UserEncoder):
    """A memory network over the user's recent posts (Zhang and others, 2019).

    Each remembered post's attention logit is v . tanh(content * its vector), and its value is the mean
    embedding of its tags.
    """

    name = "memory"
    N_POSTS = 5

    def build(self, settings: NetworkSettings, sizes: Sizes) -> None:
        self.tag_values = nn.Parameter(torch.randn(sizes.n_tags, USER_WIDTH) * 0.3)
        self.similarity_weights = nn.Parameter(torch.full((settings.width,), settings.width**-0.5))
        self.history = PostHistory(settings, sizes)

    def encode_users(self, content: Tensor, batch: Batch) -> Tensor:
        rows = self.history.recent_rows(batch, self.N_POSTS)
        tag_ids = self.history.tag_ids(rows)
        logits = (content.unsqueeze(1) * self.history.post_vectors[rows]).tanh() @ self.similarity_weights
        weights = masked_softmax(logits, rows >= 0)
        return weighted_sum(weights, masked_mean(lookup_rows(self.tag_values, tag_ids), tag_ids >= 0))
