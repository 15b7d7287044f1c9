"""Skip-gram with negative sampling (Mikolov and others, 2013), and the random walks of node2vec."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import inline, kernel
from tagwright.kernels.lanes import LANES, load, splat, store, sum_lanes
from tagwright.kernels.sparse import Csr

WIDTH = 2 * LANES
"""The length of an embedding."""
_MAX_WINDOW, _N_NEGATIVES = 5, 5


@kernel
def random_walks(graph: Csr, starts: Ids, uniforms: Floats, out: Ids) -> None:
    """Walk a graph, stepping to each neighbour with equal probability.

    Args:
        graph: A symmetric (n_nodes, n_nodes) adjacency matrix.
        starts: (n_walks,) int32 nodes, each of which must have a neighbour.
        uniforms: (n_walks, length) float32 random numbers from [0, 1).
        out: (n_walks, length) int32, overwritten with the nodes visited.
    """
    for walk, node in enumerate(starts):
        for step in range(out.shape[1]):
            out[walk, step] = node
            first, degree = graph.indptr[node], graph.indptr[node + 1] - graph.indptr[node]
            node = np.int32(graph.indices[first + min(np.int64(uniforms[walk, step] * degree), degree - 1)])


@kernel
def train_skip_gram(
    indptr: Offsets, items: Ids, noise: Ids, rate: float, seed: int, inputs: Floats, outputs: Floats
) -> None:
    """Make one pass of stochastic gradient descent over some sequences.

    Args:
        indptr: (n_sequences + 1,) int64, where each sequence starts in `items`.
        items: The int32 sequences, end to end.
        noise: int32 items, each repeated in proportion to its chance of being drawn as a negative.
        rate: The learning rate.
        seed: Decides the windows and the negatives.
        inputs: (2 * n_items, 32) float32, updated in place. Item i's embedding is rows 2i and 2i + 1.
        outputs: The items' embeddings as context, laid out and updated in the same way.
    """
    state, scratch = np.uint64(seed), np.empty((1, LANES), np.float32)
    for row in range(len(indptr) - 1):
        for centre in range(indptr[row], indptr[row + 1]):
            state = _next_random(state)
            window, item = 1 + np.int64(state >> np.uint64(40)) % _MAX_WINDOW, 2 * np.int64(items[centre])
            low, high = load(inputs, item), load(inputs, item + 1)
            start, stop = max(indptr[row], centre - window), min(indptr[row + 1], centre + window + 1)
            # The window shares its negatives, each of which weighs as much more as the window is wide.
            for at in range(start, stop + _N_NEGATIVES):
                if at == centre:
                    continue
                state = _next_random(state)
                negative = noise[np.int64(state >> np.uint64(33)) % len(noise)]
                target = 2 * np.int64(items[at] if at < stop else negative)
                target_low, target_high = load(outputs, target), load(outputs, target + 1)
                probability = 1 / (1 + np.exp(-sum_lanes(low * target_low + high * target_high, scratch)))
                error = 1 - probability if at < stop else -probability * (stop - start - 1)
                step = splat(np.float32(rate * error))
                store(outputs, target, target_low + step * low)
                store(outputs, target + 1, target_high + step * high)
                low, high = low + step * target_low, high + step * target_high
            store(inputs, item, low)
            store(inputs, item + 1, high)


@inline
def _next_random(state: Any) -> Any:
    """Advance a linear congruential generator, whose high bits are the random ones."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
