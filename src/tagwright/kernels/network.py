"""A network of one rectified hidden layer and a softmax, on sparse rows, trained one row at a time."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Hashes, Ids, Stored
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import Best, offer, sort_best
from tagwright.kernels.words import combine

_NEGLIGIBLE = 1e-3
"""An output with a smaller error is not corrected, which spares most of them."""
_DROPPED_OF_256 = 80
_OUTPUT_RATE = 0.5


class Network(NamedTuple):
    embeddings: Annotated[NDArray[np.float32 | np.int8], Stored("embeddings")]
    """(features, width), each row to be multiplied by its scale."""
    scales: Annotated[Floats, Stored("scales")]
    outputs: Annotated[Floats, Stored("outputs")]
    """(width, classes)"""
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def untrained(cls, features: int, width: int, priors: Floats, random: np.random.Generator) -> Self:
        embeddings, outputs = (
            random.standard_normal(size, np.float32) for size in ((features, width), (width, len(priors)))
        )
        embeddings *= 0.02
        return cls(embeddings, np.ones(features, np.float32), outputs * np.float32(0.1), np.log(priors))

    def packed(self) -> "Network":
        """With a byte for each embedded number."""
        scales = np.abs(self.embeddings).max(1) / np.float32(127)
        steps = np.rint(self.embeddings / scales[:, None]).astype(np.int8)
        return self._replace(embeddings=steps, scales=scales)

    def best(self, rows: Csr, names: Ids, k: int) -> Best:
        """Each row's `k` likeliest classes, under their `names`."""
        best = Best.empty(rows.height, k)
        _predict(self, rows, names, best)
        sort_best(best)
        return best


@kernel
def descend(network: Network, rows: Csr, classes: Csr, order: Ids, lots: Hashes) -> None:
    """AdaGrad at a falling rate, with dropout on the features. A row's classes share its target equally."""
    width, count = network.outputs.shape
    hidden, slopes, errors = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(count, np.float32),
    )
    of_features, of_classes = np.full(rows.width, 0.1, np.float32), np.full(count, 0.01, np.float32)
    for step, row in enumerate(order):
        rate, lot = np.float32(1 - step / len(order)), lots[step]
        hidden[:] = 0
        for entry in span(rows.indptr, row):
            if _is_kept(lot, entry):
                value = rows.values[entry] * np.float32(256 / (256 - _DROPPED_OF_256))
                _add(hidden, value, network.embeddings[rows.indices[entry]])
        _softmax(network, hidden, errors)
        for entry in span(classes.indptr, row):
            errors[classes.indices[entry]] -= 1 / (classes.indptr[row + 1] - classes.indptr[row])
        square = _correct_outputs(network, hidden, errors, rate, of_classes, slopes)
        for entry in span(rows.indptr, row):
            if _is_kept(lot, entry):
                feature, value = rows.indices[entry], rows.values[entry]
                of_features[feature] += square * value * value
                _add(network.embeddings[feature], -rate * value / np.sqrt(of_features[feature]), slopes)


@kernel
def _predict(network: Network, rows: Csr, names: Ids, best: Best) -> None:
    hidden, chances = np.empty(len(network.outputs), np.float32), np.empty(len(names), np.float32)
    for row in range(len(rows.indptr) - 1):
        hidden[:] = 0
        for entry in span(rows.indptr, row):
            feature = rows.indices[entry]
            _add(hidden, rows.values[entry] * network.scales[feature], network.embeddings[feature])
        _softmax(network, hidden, chances)
        for at in range(len(names)):
            offer(best, row, names[at], chances[at])


@helper
def _is_kept(lot: Any, entry: Any) -> Any:
    return combine(lot, np.uint64(entry)) >> np.uint64(56) >= _DROPPED_OF_256


@helper
def _add(target: Any, factor: Any, source: Any) -> None:
    for at in range(len(target)):
        target[at] += factor * np.float32(source[at])


@helper
def _softmax(network: Network, hidden: Floats, chances: Floats) -> None:
    for at in range(len(chances)):
        chances[at] = network.biases[at]
    for unit in range(len(hidden)):
        if hidden[unit] > 0:
            _add(chances, hidden[unit], network.outputs[unit])
    highest, total = np.float32(-np.inf), np.float32(0)
    for at in range(len(chances)):
        highest = max(highest, chances[at])
    for at in range(len(chances)):
        chances[at] = np.exp(chances[at] - highest)
        total += chances[at]
    for at in range(len(chances)):
        chances[at] /= total


@helper
def _correct_outputs(
    network: Network, hidden: Floats, errors: Floats, rate: Any, squares: Floats, slopes: Floats
) -> Any:
    """Leaves the loss's slope along each hidden unit in `slopes`, and returns their summed squares."""
    slopes[:] = 0
    active = np.flatnonzero(hidden > 0)
    for at, error in enumerate(errors):
        if abs(error) > _NEGLIGIBLE:
            squares[at] += error * error
            change = np.float32(_OUTPUT_RATE) * rate * error / np.sqrt(squares[at])
            network.biases[at] -= change
            for unit in active.view(np.uint64):
                slopes[unit] += error * network.outputs[unit, at]
                network.outputs[unit, at] -= change * hidden[unit]
    square = np.float32(0)
    for slope in slopes:
        square += slope * slope
    return square
