"""Trains embeddings of users, items and tags by a sampled softmax, which with one negative is BPR's loss.

A post's *context* is made of its user's and its item's embeddings, either added or side by side. A tag scores
its bias plus the dot product of its embedding with the context.

Each mini-batch takes two calls, so that the result does not depend on how threads share it.
`compute_gradients` only reads the embeddings, and `apply_gradients` gives each job its own to write.
"""

from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Hashes, Ids, Offsets
from tagwright.kernels.jit import helper, inline, kernel
from tagwright.kernels.lanes import LANES, load, prefetch_row, splat, store, sum_lanes
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.text import combine_hashes

_PREFETCH_DISTANCE = 8
_MAX_LOGIT = np.float32(60)
_MIN_ERROR = 1e-3
"""A tag with a smaller error is not updated."""


class Embeddings(NamedTuple):
    """Vectors that are being trained.

    Attributes:
        table: (n_vectors * n_blocks, 32) float32. A vector is `n_blocks` consecutive rows.
        squares: (n_vectors,) float32, AdaGrad's sum of squared gradients.
    """

    table: Floats
    n_blocks: int
    squares: Floats


class BprParameters(NamedTuple):
    """What training learns.

    Attributes:
        entities: The users and the items.
        tags: As wide as `entities` if a context is a sum, and twice as wide otherwise.
        biases: (n_tags,) float32.
        bias_rate: The biases' learning rate, relative to that of the embeddings.
    """

    entities: Embeddings
    tags: Embeddings
    biases: Floats
    bias_rate: float


class BprData(NamedTuple):
    """The posts, and the distribution that negatives are drawn from.

    Attributes:
        entity_ids: (n_posts, 2) int32, each post's user and item, with -1 for none.
        positives: (n_posts, n_tags).
        noise: int32 tags, each repeated in proportion to its chance of being drawn as a negative.
        corrections: (n_tags,) float32, minus the logarithm of each tag's count in `noise`.
        n_negatives: How many to draw for each post.
    """

    entity_ids: Ids
    positives: Csr
    noise: Ids
    corrections: Floats
    n_negatives: int


class MiniBatch(NamedTuple):
    """Some posts, and space for what `compute_gradients` finds.

    Attributes:
        posts: (n,) int64.
        seeds: (n,) random uint64, which decide each post's negatives.
        indptr: (n + 1,) int64, where each post's positives and then its negatives are in the next two.
        tag_ids: (indptr[-1],) int32.
        errors: (indptr[-1],) float32, the loss's gradient with respect to each tag's logit.
        contexts: (n * n_blocks, 32) float32, zeros at first.
        gradients: (n * n_blocks, 32) float32, the loss's gradient with respect to each context.
    """

    posts: Offsets
    seeds: Hashes
    indptr: Offsets
    tag_ids: Ids
    errors: Floats
    contexts: Floats
    gradients: Floats


@kernel
def compute_gradients(model: BprParameters, data: BprData, batch: MiniBatch, start: int, stop: int) -> None:
    """Compute the gradients of a softmax over each positive and the negatives, corrected for their sampling.

    Args:
        model: Only read.
        data: Only read.
        batch: Its last four fields are written, for the posts from `start` up to `stop`.
        start, stop: The part of the batch that this call handles.
    """
    table, n_blocks, _ = model.tags
    tag_ids, errors = batch.tag_ids, batch.errors
    _sample_tags(data, batch, start, stop)
    _sum_contexts(model.entities, data.entity_ids, batch, n_blocks, start, stop)
    scratch = np.empty((1, LANES), np.float32)
    for row in range(start, stop):
        context = row * n_blocks
        for at in span(batch.indptr, row):
            tag, ahead = tag_ids[at], tag_ids[min(np.int64(at) + _PREFETCH_DISTANCE, batch.indptr[stop] - 1)]
            total = splat(0)
            for block in range(n_blocks):
                prefetch_row(table, ahead * n_blocks + block)
                total = total + load(batch.contexts, context + block) * load(table, tag * n_blocks + block)
            logit = sum_lanes(total, scratch) + model.biases[tag] + data.corrections[tag]
            errors[at] = np.exp(min(max(logit, -_MAX_LOGIT), _MAX_LOGIT))
        _odds_to_errors(errors, batch.indptr[row], batch.indptr[row + 1], data.n_negatives)
        for block in range(n_blocks):
            gradient = splat(0)
            for at in span(batch.indptr, row):
                gradient = gradient + splat(errors[at]) * load(table, tag_ids[at] * n_blocks + block)
            store(batch.gradients, context + block, gradient)


@kernel
def apply_gradients(
    model: BprParameters, data: BprData, batch: MiniBatch, rate: float, ridge: float, job: int, n_jobs: int
) -> None:
    """Take AdaGrad steps on one job's share of the embeddings.

    Args:
        model: Updated in place.
        data: Only read.
        batch: As `compute_gradients` left it.
        rate: The learning rate.
        ridge: The weight decay.
        job, n_jobs: This call updates the vectors whose number is `job` modulo `n_jobs`.
    """
    entity_table, entity_blocks, entity_squares = model.entities
    table, n_blocks, squares = model.tags
    scratch = np.empty((1, LANES), np.float32)
    for row, post in enumerate(batch.posts):
        context = row * n_blocks
        for field in range(data.entity_ids.shape[1]):
            entity, part = data.entity_ids[post, field], context + field * entity_blocks % n_blocks
            if entity >= 0 and entity % n_jobs == job:
                entity_squares[entity] += _squared_norm(batch.gradients, part, entity_blocks, scratch)
                step, first = rate / np.sqrt(entity_squares[entity]), entity * entity_blocks
                _update(entity_table, first, batch.gradients, part, entity_blocks, step, step * ridge)
        context_norm = _squared_norm(batch.contexts, context, n_blocks, scratch)
        for at in span(batch.indptr, row):
            tag, error = batch.tag_ids[at], batch.errors[at]
            if abs(error) > _MIN_ERROR and tag % n_jobs == job:
                squares[tag] += error * error * (context_norm + model.bias_rate)
                step = rate * error / np.sqrt(squares[tag])
                _update(table, tag * n_blocks, batch.contexts, context, n_blocks, step, abs(step) * ridge)
                model.biases[tag] -= model.bias_rate * step


@helper
def _sample_tags(data: BprData, batch: MiniBatch, start: int, stop: int) -> None:
    for row in range(start, stop):
        at = batch.indptr[row]
        for entry in span(data.positives.indptr, batch.posts[row]):
            batch.tag_ids[at] = data.positives.indices[entry]
            at += 1
        for negative in range(data.n_negatives):
            draw = combine_hashes(batch.seeds[row], np.uint64(negative))
            batch.tag_ids[at + negative] = data.noise[draw % np.uint64(len(data.noise))]


@helper
def _sum_contexts(
    entities: Embeddings, entity_ids: Ids, batch: MiniBatch, n_blocks: int, start: int, stop: int
) -> None:
    for row in range(start, stop):
        for field in range(entity_ids.shape[1]):
            entity = entity_ids[batch.posts[row], field]
            for block in range(entities.n_blocks if entity >= 0 else 0):
                at = row * n_blocks + (field * entities.n_blocks + block) % n_blocks
                added = load(entities.table, entity * entities.n_blocks + block)
                store(batch.contexts, at, load(batch.contexts, at) + added)


@inline
def _odds_to_errors(values: Floats, start: int, stop: int, n_negatives: int) -> None:
    """Replace one post's exponentiated logits by their gradients.

    A negative that happens to be a positive stays a negative, or common tags would score too high.
    """
    first_negative, negative_odds, scale = stop - n_negatives, np.float32(0), np.float32(0)
    for negative in range(first_negative, stop):
        negative_odds += values[negative]
    for positive in range(start, first_negative):
        total = values[positive] + negative_odds
        values[positive] = -negative_odds / total
        scale += 1 / total
    for negative in range(first_negative, stop):
        values[negative] *= scale


@inline
def _update(
    table: Floats, first: int, gradients: Floats, source: int, n_blocks: int, step: Any, decay: Any
) -> None:
    """Shrink the vector at row `first`, and subtract `step` times the one at row `source` of `gradients`."""
    shrink, factor = splat(1 / (1 + decay)), splat(step)
    for block in range(n_blocks):
        row = first + block
        store(table, row, shrink * load(table, row) - factor * load(gradients, source + block))


@inline
def _squared_norm(table: Floats, first: int, n_blocks: int, scratch: Floats) -> Any:
    total = splat(0)
    for block in range(first, first + n_blocks):
        total = total + load(table, block) * load(table, block)
    return sum_lanes(total, scratch)
