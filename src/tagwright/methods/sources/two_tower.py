"""Training the network of `dense-classifier`: a tower for posts and one for tags, compared by cosine.

The posts' tower is one residual layer, which Adam trains. A tag's vector starts at that of its name, and
Adagrad moves it, so a step costs nothing for the tags that it does not score. The loss is a softmax for each
of a post's tags, against those of the batch's tags and of a sample that the post lacks. So a post's own tags
do not compete. It all runs in NumPy, on one thread.
"""

import math

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Offsets
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.errors import SettingsError
from tagwright.kernels.linalg import l2_normalise
from tagwright.kernels.sparse import Csr
from tagwright.methods.sources.whitening import shrunk_mean
from tagwright.methods.trainer.sampling import sample_tags
from tagwright.methods.trainer.settings import DescentSettings

_EXAMPLE_BUDGET = 20_000
_INITIAL_LOGIT_SCALE = 15.0
_WARMUP_SHARE = 0.05
_INPUT_DROPOUT = 0.2
# Multiples of the learning rate.
_OUTPUT_RATE = 0.025
_TAG_RATE = 75
_TAG_PRIOR_POSTS = 4
"""A tag's first steps are as short as if it had already learnt from this many posts."""
_TINY = 1e-30


class TwoTower:
    """A post's centred vector x becomes x + relu(x @ hidden) @ output, and is compared with the `tags`."""

    def __init__(self, posts: Floats, names: Floats, n_hidden: int, random: np.random.Generator) -> None:
        self.centre = shrunk_mean(posts)
        self.hidden = random.standard_normal((posts.shape[1], n_hidden), np.float32) * 0.3
        self.output = np.zeros((n_hidden, posts.shape[1]), np.float32)
        self.log_scale = np.log([_INITIAL_LOGIT_SCALE], dtype=np.float32)
        self.tags = l2_normalise(names - shrunk_mean(names))

    def gradients(
        self, posts: Floats, tag_ids: Ids, truth: Csr, corrections: Floats, kept: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the gradients of a batch's summed loss: for `hidden`, `output`, `log_scale` and some `tags`.

        Args:
            posts: (posts, dimensions).
            tag_ids: (tags,), the tags to score.
            truth: (posts, tags), the posts' own among those.
            corrections: (tags,), what is added to the logit of a tag that is not the post's.
            kept: (posts, hidden units), the factors of dropout.
        """
        centred, scale = l2_normalise(posts - self.centre), np.exp(self.log_scale).item()
        units = np.maximum(centred @ self.hidden, 0) * kept
        queries, query_norms = _normalise(centred + units @ self.output)
        tags, tag_norms = _normalise(self.tags[tag_ids])
        logits, own = (scale * queries) @ tags.T, (truth.entry_rows(), truth.indices)
        own_logits = logits[own]
        logits += corrections
        logits[own] = own_logits
        d_logits = _differentiate_loss(logits, *own)
        d_queries, d_tags = scale * (d_logits @ tags), d_logits.T @ (scale * queries)
        d_log_scale = np.vdot(d_queries, queries)[None]
        d_sums = _undo_normalise(d_queries, queries, query_norms)
        d_units = (d_sums @ self.output.T) * kept * (units > 0)
        return centred.T @ d_units, units.T @ d_sums, d_log_scale, _undo_normalise(d_tags, tags, tag_norms)


def train_two_tower(
    posts: Floats, names: Floats, tags: Csr, n_hidden: int, settings: DescentSettings, runtime: Runtime
) -> TwoTower:
    """Train the network on the vectors of the posts and of the tags' names, and the (posts, tags) matrix.

    Raises:
        SettingsError: If training diverges.
    """
    random = runtime.random()
    network = TwoTower(posts, names, n_hidden, random)
    batches = _make_batches(np.flatnonzero(tags.lengths()), settings, random)
    frequencies = tags.column_counts() / max(len(posts), 1)
    optimisers = _Adam(network.hidden, 1), _Adam(network.output, _OUTPUT_RATE), _Adam(network.log_scale, 1)
    tag_squares = np.full(len(network.tags), _TAG_PRIOR_POSTS * _INITIAL_LOGIT_SCALE**2, np.float32)
    with limit_blas_threads(), np.errstate(all="ignore"):
        for step, rows in enumerate(runtime.track(batches, "Training the dense classifier", len(batches))):
            done = (step + 0.5) / len(batches)
            rate = settings.rate * min(done / _WARMUP_SHARE, 1 - done)
            tag_ids, truth, corrections = sample_tags(
                tags.take(rows), frequencies, settings.negatives, random
            )
            is_kept = random.random((len(rows), n_hidden), np.float32) >= settings.dropout
            kept = is_kept * np.float32(1 / (1 - settings.dropout))
            inputs = posts[rows] * (random.random((len(rows), posts.shape[1]), np.float32) >= _INPUT_DROPOUT)
            *gradients, d_tags = network.gradients(inputs, tag_ids, truth, corrections, kept)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            tag_squares[tag_ids] += np.vecdot(d_tags, d_tags)
            d_tags *= (_TAG_RATE * rate / np.sqrt(tag_squares[tag_ids]))[:, None]
            network.tags[tag_ids] -= d_tags
    if not np.isfinite(network.tags).all():
        raise SettingsError(f"training diverged; lower the setting rate from {settings.rate:g}")
    return network


class _Adam:
    """Adam for one array, which it changes in place. It overwrites the gradients that it is given."""

    def __init__(self, values: Floats, relative_rate: float) -> None:
        self._values, self._relative_rate, self._n_steps = values, relative_rate, 0
        self._means, self._squares = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Floats, rate: float) -> None:
        self._n_steps += 1
        # The moments are kept as decaying sums, and `factor` turns them into unbiased means.
        self._means *= 0.9
        self._means += gradient
        self._squares *= 0.999
        self._squares += np.square(gradient, out=gradient)
        factor = 0.1 / (1 - 0.9**self._n_steps) * math.sqrt((1 - 0.999**self._n_steps) / 0.001)
        change = np.sqrt(self._squares, out=gradient)
        change += 1e-6
        np.divide(self._means, change, out=change)
        change *= rate * self._relative_rate * factor
        self._values -= change


def _differentiate_loss(logits: Floats, rows: Array, columns: Array) -> Floats:
    """Return the gradient for (posts, tags) logits, of which those at `rows` and `columns` are right."""
    odds: Floats = np.exp(logits - logits.max(1, keepdims=True))
    right = odds[rows, columns]
    odds[rows, columns] = 0
    wrong = odds.sum(1)[rows]
    totals = right + wrong + _TINY
    odds *= np.bincount(rows, 1 / totals, len(odds)).astype(np.float32)[:, None]
    odds[rows, columns] = -wrong / totals
    return odds


def _make_batches(rows: Offsets, settings: DescentSettings, random: np.random.Generator) -> list[Offsets]:
    n_batches = math.ceil(len(rows) / settings.batch_size(len(rows)))
    epochs = range(settings.n_epochs(len(rows), _EXAMPLE_BUDGET) if len(rows) else 0)
    return [batch for _ in epochs for batch in np.array_split(random.permutation(rows), n_batches)]


def _normalise(rows: Floats) -> tuple[Floats, Floats]:
    """Scale rows to length 1 in place, and also return their (rows, 1) lengths, or 1 for a row of zeros."""
    norms = np.sqrt(np.vecdot(rows, rows))[:, None]
    norms[norms == 0] = 1
    rows /= norms
    return rows, norms


def _undo_normalise(gradient: Floats, normalised: Floats, norms: Floats) -> Floats:
    """Turn a gradient for rows of length 1 into that for the rows that they were scaled from, in place."""
    gradient -= normalised * np.vecdot(gradient, normalised)[:, None]
    gradient /= norms
    return gradient
