"""Skip-gram with negative sampling (Mikolov and others, 2013), and the random walks of node2vec."""

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import load, splat, store
from tagwright.kernels.sparse import Csr

WIDTH = 64
_WINDOW, _NEGATIVES = 5, 5


@kernel
def walk(graph: Csr, starts: Ids, lots: Floats, walks: Ids) -> None:
    """Fill each row of `walks`, a step for each lot from [0, 1). Every start must have a neighbour."""
    for row, node in enumerate(starts):
        for step in range(walks.shape[1]):
            walks[row, step] = node
            first, count = graph.indptr[node], graph.indptr[node + 1] - graph.indptr[node]
            node = np.int32(graph.indices[first + min(np.int64(lots[row, step] * count), count - 1)])


@kernel
def learn(
    indptr: Offsets, items: Ids, noise: Ids, rate: float, seed: int, own: Floats, other: Floats
) -> None:
    """One pass over sequences. An item's vector is rows 2i and 2i + 1 of the (rows, 32) table `own`."""
    state, sums = np.uint64(seed), np.empty((1, 32), np.float32)
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1]):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            reach, item = 1 + np.int64(state >> np.uint64(40)) % _WINDOW, 2 * np.int64(items[at])
            low, high = load(own, item), load(own, item + 1)
            start, stop = max(indptr[row], at - reach), min(indptr[row + 1], at + reach + 1)
            # The window shares its negatives, each of which weighs as much more as the window is wide.
            for place in range(start, stop + _NEGATIVES):
                if place == at:
                    continue
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                drawn = noise[np.int64(state >> np.uint64(33)) % len(noise)]
                target = 2 * np.int64(items[place] if place < stop else drawn)
                other_low, other_high = load(other, target), load(other, target + 1)
                store(sums, 0, low * other_low + high * other_high)
                product = np.float32(0)
                for lane in range(8):
                    product += (sums[0, lane] + sums[0, lane + 8]) + (sums[0, lane + 16] + sums[0, lane + 24])
                chance = 1 / (1 + np.exp(-product))
                step = splat(
                    np.float32(rate * (1 - chance if place < stop else -chance * (stop - start - 1)))
                )
                store(other, target, other_low + step * low)
                store(other, target + 1, other_high + step * high)
                low, high = low + step * other_low, high + step * other_high
            store(own, item, low)
            store(own, item + 1, high)
