"""A network with one ReLU hidden layer and a softmax, on sparse rows, trained one row at a time."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Hashes, Ids, Stored
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.linalg import add_scaled
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.text import combine_hashes
from tagwright.kernels.top_k import TopK, push, sort_top_k

_MIN_ERROR = 1e-3
"""An output with a smaller error is not updated, which skips most of them."""
_DROPOUT_IN_256 = 80
_OUTPUT_RATE = 0.5


class Mlp(NamedTuple):
    """The network's weights.

    Attributes:
        embeddings: (n_features, n_hidden), float32 in training and int8 after `quantise`.
        scales: (n_features,) float32, by which each row of `embeddings` is multiplied.
        outputs: (n_hidden, n_classes) float32.
        biases: (n_classes,) float32.
    """

    embeddings: Annotated[NDArray[np.float32 | np.int8], Stored("embeddings")]
    scales: Annotated[Floats, Stored("scales")]
    outputs: Annotated[Floats, Stored("outputs")]
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def initialise(cls, n_features: int, n_hidden: int, priors: Floats, random: np.random.Generator) -> Self:
        """Return small random weights, with biases that predict the (n_classes,) `priors`."""
        embeddings = random.standard_normal((n_features, n_hidden), np.float32)
        embeddings *= 0.02
        outputs = random.standard_normal((n_hidden, len(priors)), np.float32) * np.float32(0.1)
        return cls(embeddings, np.ones(n_features, np.float32), outputs, np.log(priors))

    def quantise(self) -> "Mlp":
        """Return a copy whose embeddings take a byte for each number. It cannot be trained further."""
        codes, scales = QuantisedVectors.from_floats(self.embeddings.astype(np.float32, copy=False))
        return self._replace(embeddings=codes, scales=scales)

    def top_k(self, queries: Csr, tag_ids: Ids, k: int) -> TopK:
        """Return the `k` most probable tags for each query, best first.

        Args:
            queries: (n_queries, n_features).
            tag_ids: (n_classes,) int32, the tag of each class.
            k: How many tags to return for each query.
        """
        top = TopK.empty(queries.height, k)
        _push_classes(self, queries, tag_ids, top)
        sort_top_k(top)
        return top


@kernel
def train_mlp(mlp: Mlp, rows: Csr, classes: Csr, order: Ids, seeds: Hashes) -> None:
    """Train by AdaGrad at a falling rate, with dropout on the features.

    Args:
        mlp: Updated in place.
        rows: (n_rows, n_features).
        classes: (n_rows, n_classes). A row's classes share its target probability equally.
        order: (n_steps,) int32 rows in the order in which to visit them, all passes end to end.
        seeds: (n_steps,) random uint64, which decide each step's dropout.
    """
    n_hidden, n_classes = mlp.outputs.shape
    hidden, gradient = np.empty(n_hidden, np.float32), np.empty(n_hidden, np.float32)
    errors = np.empty(n_classes, np.float32)
    feature_squares = np.full(rows.width, 0.1, np.float32)
    class_squares = np.full(n_classes, 0.01, np.float32)
    for step, row in enumerate(order):
        rate, seed = np.float32(1 - step / len(order)), seeds[step]
        hidden[:] = 0
        for entry in span(rows.indptr, row):
            if _survives_dropout(seed, entry):
                value = rows.values[entry] * np.float32(256 / (256 - _DROPOUT_IN_256))
                add_scaled(hidden, value, mlp.embeddings[rows.indices[entry]])
        _forward(mlp, hidden, errors)
        for entry in span(classes.indptr, row):
            errors[classes.indices[entry]] -= 1 / (classes.indptr[row + 1] - classes.indptr[row])
        squared_norm = _update_outputs(mlp, hidden, errors, rate, class_squares, gradient)
        for entry in span(rows.indptr, row):
            if _survives_dropout(seed, entry):
                feature, value = rows.indices[entry], rows.values[entry]
                feature_squares[feature] += squared_norm * value * value
                factor = -rate * value / np.sqrt(feature_squares[feature])
                add_scaled(mlp.embeddings[feature], factor, gradient)


@kernel
def _push_classes(mlp: Mlp, queries: Csr, tag_ids: Ids, top: TopK) -> None:
    """Compute each query's probabilities, and push them to `top`."""
    hidden, probabilities = np.empty(len(mlp.outputs), np.float32), np.empty(len(tag_ids), np.float32)
    for query in range(len(queries.indptr) - 1):
        hidden[:] = 0
        for entry in span(queries.indptr, query):
            feature = queries.indices[entry]
            add_scaled(hidden, queries.values[entry] * mlp.scales[feature], mlp.embeddings[feature])
        _forward(mlp, hidden, probabilities)
        for at in range(len(tag_ids)):
            push(top, query, tag_ids[at], probabilities[at])


@helper
def _survives_dropout(seed: Any, entry: Any) -> Any:
    return combine_hashes(seed, np.uint64(entry)) >> np.uint64(56) >= _DROPOUT_IN_256


@helper
def _forward(mlp: Mlp, hidden: Floats, out: Floats) -> None:
    """Write the classes' probabilities to `out`, given the hidden layer before its ReLU."""
    for at in range(len(out)):
        out[at] = mlp.biases[at]
    for unit in range(len(hidden)):
        if hidden[unit] > 0:
            add_scaled(out, hidden[unit], mlp.outputs[unit])
    highest, total = np.float32(-np.inf), np.float32(0)
    for at in range(len(out)):
        highest = max(highest, out[at])
    for at in range(len(out)):
        out[at] = np.exp(out[at] - highest)
        total += out[at]
    for at in range(len(out)):
        out[at] /= total


@helper
def _update_outputs(
    mlp: Mlp, hidden: Floats, errors: Floats, rate: Any, class_squares: Floats, gradient: Floats
) -> Any:
    """Update the output layer. Write the hidden layer's gradient to `gradient`; return its squared norm."""
    gradient[:] = 0
    active = np.flatnonzero(hidden > 0)
    for at, error in enumerate(errors):
        if abs(error) > _MIN_ERROR:
            class_squares[at] += error * error
            change = np.float32(_OUTPUT_RATE) * rate * error / np.sqrt(class_squares[at])
            mlp.biases[at] -= change
            for unit in active.view(np.uint64):
                gradient[unit] += error * mlp.outputs[unit, at]
                mlp.outputs[unit, at] -= change * hidden[unit]
    squared_norm = np.float32(0)
    for component in gradient:
        squared_norm += component * component
    return squared_norm
