"""Training the network of a stage, by AdamW (Loshchilov and Hutter, 2019) on the weighted log loss."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Floats
from tagwright.core.runtime import Runtime, limit_blas_threads
from tagwright.kernels.lanes import LANES
from tagwright.kernels.listwise import sigmoid
from tagwright.kernels.mlp import ScoringNetwork, compress_features
from tagwright.methods.auto.ranker_data import Examples

_BATCH_SIZE = 512
_RATE, _WARM_UP_STEPS = 7e-3, 50
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
_MIN_DECAY, _EXAMPLES_AT_FULL_DECAY = 0.1, 130_000
_MIN_STEPS, _MAX_STEPS = 500, 6000
_EXAMPLES_FOR_SCALES = 20_000
_EXAMPLES_AT_ONCE = 2000


class NetworkSize(NamedTuple):
    n_hidden: int
    """A multiple of 32."""
    n_epochs: int
    weight_decay: float = _MIN_DECAY
    """It falls as the examples grow beyond `_EXAMPLES_AT_FULL_DECAY`, since they overfit less."""
    n_members: int = 1
    """How many such networks are trained apart. Their mean is one network with all their hidden units."""


def fit_network(
    train: Examples, validation: Examples, size: NetworkSize, runtime: Runtime
) -> ScoringNetwork | None:
    """Train a network that corrects the logits. Return `None` if it raises the validation examples' loss.

    The table of `train` is overwritten, to save memory.
    """
    sample = train.table[:, :: len(train.labels) // _EXAMPLES_FOR_SCALES + 1]
    typical = [np.median(np.abs(values[values != 0])) if values.any() else 1 for values in sample]
    ranges = np.array([sample.min(1), sample.max(1), np.maximum(typical, 1e-6)], np.float32)
    compressed = compress_features(sample, ranges)
    means, deviations = compressed.mean(1), np.maximum(compressed.std(1), np.float32(0.01))

    inputs = train.table.T
    for start in range(0, len(inputs), _EXAMPLES_AT_ONCE):
        rows = slice(start, start + _EXAMPLES_AT_ONCE)
        inputs[rows] = (compress_features(train.table[:, rows], ranges).T - means) / deviations
    with limit_blas_threads():
        runtimes = [runtime, *map(runtime.quiet().spawn, range(1, size.n_members))]
        members = runtime.map(partial(_descend, inputs, train, size), runtimes)
        hidden, outputs, biases = map(np.hstack, zip(*members, strict=True))
        weights = hidden[:-1] / deviations[:, None]
        table = np.vstack([weights, hidden[-1] - means @ weights, outputs / size.n_members])
    network = ScoringNetwork(ranges, np.vstack(np.hsplit(table, len(outputs) // LANES)), float(biases.mean()))
    before, after = (
        _measure_loss(validation, logits)
        for logits in (validation.logits, validation.logits + network.predict(validation.table))
    )
    return network if after < before else None


def _descend(
    inputs: Floats, train: Examples, size: NetworkSize, runtime: Runtime
) -> tuple[Floats, Floats, Floats]:
    """Return the (inputs, hidden) weights, the (hidden,) output weights and the (1,) bias."""
    random, n_inputs = runtime.random(), inputs.shape[1] + 1
    parameters, gradients, momenta, squares = np.zeros((4, (n_inputs + 1) * size.n_hidden + 1), np.float32)
    (hidden, outputs, bias), (by_hidden, by_outputs, by_bias) = (
        (flat[: -size.n_hidden - 1].reshape(n_inputs, -1), flat[-size.n_hidden - 1 : -1], flat[-1:])
        for flat in (parameters, gradients)
    )
    hidden[:-1] = random.standard_normal((n_inputs - 1, size.n_hidden)) / np.sqrt(n_inputs)
    outputs[:] = 0.1 * random.standard_normal(size.n_hidden) / np.sqrt(size.n_hidden)
    facts = np.column_stack([train.logits, train.labels, train.weights / _BATCH_SIZE]).astype(np.float32)

    batch = np.ones((_BATCH_SIZE, n_inputs), np.float32)  # The last column gives each hidden unit its bias.
    active, slopes = np.empty((2, _BATCH_SIZE, size.n_hidden), np.float32)

    n_steps = min(max(size.n_epochs * len(inputs) // _BATCH_SIZE, _MIN_STEPS), _MAX_STEPS)
    decay = max(size.weight_decay * min(_EXAMPLES_AT_FULL_DECAY / len(inputs), 1) ** 2, _MIN_DECAY)
    order = np.empty(0, np.int64)
    for step in runtime.track(range(1, n_steps + 1), "Learning to rank", n_steps):
        while len(order) < _BATCH_SIZE:
            order = np.append(order, random.permutation(len(inputs)))
        rows, order = order[:_BATCH_SIZE], order[_BATCH_SIZE:]
        batch[:, :-1], (logits, labels, weights) = inputs.take(rows, axis=0), facts.take(rows, axis=0).T
        slopes[:] = np.matmul(batch, hidden, out=active) > 0
        active *= slopes
        errors = (sigmoid(logits + active @ outputs + bias) - labels) * weights
        by_outputs[:], by_bias[:] = errors @ active, errors.sum()
        np.multiply((batch.T * errors) @ slopes, outputs, out=by_hidden)

        rate = _RATE * min(step / _WARM_UP_STEPS, 1) * (1 - step / n_steps)
        momenta += (1 - _MOMENTUM) * (gradients - momenta)
        squares += (1 - _SQUARE_MOMENTUM) * (gradients * gradients - squares)
        spread = np.sqrt(squares / (1 - _SQUARE_MOMENTUM**step)) + 1e-8
        parameters -= rate * (momenta / spread + decay * parameters)
    return hidden, outputs, bias


def _measure_loss(examples: Examples, logits: Floats) -> float:
    return float((examples.weights * (np.logaddexp(0, logits) - examples.labels * logits)).sum())
