"""Two networks with one ReLU hidden layer: a softmax on sparse rows, and a score for dense ones.

Unlike those of BLAS, their sums run in a fixed order, so a row has the same bits in any batch.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Stored
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import CACHE_LINE, LANES, load, maximum, prefetch, splat, sum_lanes
from tagwright.kernels.quantised import Int8s, QuantisedVectors
from tagwright.kernels.sparse import Csr, span
from tagwright.kernels.top_k import TopK, push, sort_top_k


class Mlp(NamedTuple):
    """A network that gives each class's probability for a sparse row.

    Attributes:
        embeddings: (n_features, n_hidden) int8.
        scales: (n_features,) float32, by which each row of `embeddings` is multiplied.
        outputs: (n_hidden, n_classes) int8 or float32.
        biases: (n_classes,) float32.
    """

    embeddings: Annotated[Int8s, Stored("embeddings")]
    scales: Annotated[Floats, Stored("scales")]
    outputs: Annotated[Array, Stored("outputs")]
    biases: Annotated[Floats, Stored("biases")]

    @classmethod
    def quantise(cls, embeddings: Floats, outputs: Floats, biases: Floats) -> Self:
        """Store the weights in 8 bits. This scales `embeddings` in place."""
        codes, unit_scales = QuantisedVectors.from_floats(outputs)
        embeddings *= unit_scales  # A ReLU passes a positive factor on.
        return cls(*QuantisedVectors.from_floats(embeddings), codes, biases)

    def top_k(self, queries: Csr, tag_ids: Ids, k: int) -> TopK:
        """Return the `k` most probable tags for each query, best first.

        Args:
            queries: (n_queries, n_features).
            tag_ids: (n_classes,) int32, the tag of each class.
            k: How many tags to return for each query.
        """
        top = TopK.empty(queries.height, k)
        hidden, weights = np.empty(len(self.outputs), np.float32), np.empty(len(tag_ids), np.float32)
        _push_classes(*self, queries, tag_ids, hidden, weights, top)
        sort_top_k(top)
        return top


class ScoringNetwork(NamedTuple):
    """A network that gives one number for a row of features, whatever their scales.

    Attributes:
        ranges: (3, n_features) float32, as `compress_features` takes them.
        weights: (n_blocks * (n_features + 2), 32) float32. For each block of 32 hidden units it has their
            weights for each feature, then their biases, and then their weights in the result.
        bias: Is added to the result.
    """

    ranges: Annotated[Floats, Stored("ranges")]
    weights: Annotated[Floats, Stored("weights")]
    bias: Annotated[float, Stored("bias")]

    def predict(self, table: Floats) -> Floats:
        """Return the (n_rows,) float32 results for an (n_features, n_rows) float32 table."""
        results, scratch = np.empty(table.shape[1], np.float32), np.empty((1, LANES), np.float32)
        _score_rows(compress_features(table, self.ranges), self.weights, self.bias, scratch, results)
        return results


def compress_features(table: Floats, ranges: Floats) -> Floats:
    """Bring counts, shares and scores to like scales, by a fourth root that is linear near zero.

    Args:
        table: (n_features, n_rows) float32.
        ranges: (3, n_features) float32: each feature's lowest, highest and typical absolute value. A value
            beyond the first two counts as one of them, so that the network never extrapolates.

    Returns:
        (n_features, n_rows) float32.
    """
    compressed = np.empty(table.shape, np.float32)
    _compress_features(np.ascontiguousarray(table), ranges, compressed)
    return compressed


@kernel
def _push_classes(
    embeddings: Int8s,
    scales: Floats,
    outputs: Array,
    biases: Floats,
    queries: Csr,
    tag_ids: Ids,
    hidden: Floats,
    weights: Floats,
    top: TopK,
) -> None:
    """Push each query's probabilities to `top`. `hidden` and `weights` are scratch space."""
    n_hidden, n_classes = np.uint64(len(hidden)), np.uint64(len(weights))
    for query in range(len(queries.indptr) - 1):
        for entry in span(queries.indptr, query):
            for unit in range(0, len(hidden) + CACHE_LINE - 1, CACHE_LINE):
                prefetch(embeddings, np.int64(queries.indices[entry]) * len(hidden) + unit)
            prefetch(scales, queries.indices[entry])
        hidden[:] = 0
        for entry in span(queries.indptr, query):
            feature = queries.indices[entry]
            value = queries.values[entry] * scales[feature]
            for unit in range(n_hidden):
                hidden[unit] += value * np.float32(embeddings[feature, unit])
        for at in range(n_classes):
            weights[at] = biases[at]
        for unit in range(n_hidden):
            value = hidden[unit]
            if value > 0:
                for at in range(n_classes):
                    weights[at] += value * np.float32(outputs[unit, at])
        highest, total = np.float32(-np.inf), np.float32(0)
        for at in range(n_classes):
            highest = max(highest, weights[at])
        for at in range(n_classes):
            weights[at] = np.exp(weights[at] - highest)
            total += weights[at]
        for at in range(n_classes):
            push(top, query, tag_ids[at], weights[at] / total)


@kernel
def _compress_features(table: Floats, ranges: Floats, out: Floats) -> None:
    """Fill `out`. Square roots, unlike logarithms, give the same bits on every processor."""
    one = np.float32(1)
    for feature in range(len(table)):
        lowest, highest, factor = ranges[0, feature], ranges[1, feature], one / ranges[2, feature]
        for row in range(np.uint64(table.shape[1])):
            value = table[feature, row]
            value = value if value > lowest else lowest
            value = value if value < highest else highest
            root = np.sqrt(np.sqrt(one + abs(value) * factor)) - one
            out[feature, row] = root if value > 0 else -root


@kernel
def _score_rows(table: Floats, weights: Floats, bias: float, scratch: Floats, out: Floats) -> None:
    """Fill `out`, from the compressed features. Two rows go together, or each sum would wait for the last."""
    n_features, zero = len(table), splat(0)
    for start in range(0, len(out), 2):
        row, next_row = np.uint64(start), np.uint64(min(start + 1, len(out) - 1))
        total = next_total = zero
        for first in range(0, len(weights), n_features + 2):
            hidden = next_hidden = load(weights, first + n_features)
            for feature in range(n_features):
                own = load(weights, first + feature)
                hidden = hidden + splat(table[np.uint64(feature), row]) * own
                next_hidden = next_hidden + splat(table[np.uint64(feature), next_row]) * own
            outputs = load(weights, first + n_features + 1)
            total = total + maximum(hidden, zero) * outputs
            next_total = next_total + maximum(next_hidden, zero) * outputs
        out[row], out[next_row] = sum_lanes(total, scratch) + bias, sum_lanes(next_total, scratch) + bias
