"""Growing one tree over posts, a level at a time, by a rule that splits all of a level's nodes."""

from collections.abc import Callable

import numpy as np

from tagwright.arrays import Ids, to_offsets
from tagwright.kernels.fastxml import Hyperplanes, Level
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.sparse import Csr


def grow(
    level: Level, features: int, leaf_size: int, split: Callable[[Level], Hyperplanes]
) -> HyperplaneForest:
    """The tree under a root. Its leaves list their posts."""
    weights, biases, branches, leaves = [], [], [], []
    node_count = leaf_count = 0
    while level.n_nodes:
        splits = split(level)
        children = _children(level, splits, leaf_size)
        sizes = np.bincount(children, minlength=2 * level.n_nodes)
        parted = sizes[1::2] > 0
        growing = (sizes > leaf_size) & parted.repeat(2)
        ending = ~growing
        ending[1::2] &= parted

        node_count += level.n_nodes
        # Where a node is not parted, no leaf is counted on its right, so both branches name the same one.
        numbers = np.where(growing, node_count + growing.cumsum() - 1, ~(leaf_count + ending.cumsum() - 1))
        leaf_count += int(ending.sum())
        branches.append(numbers.astype(np.int32).reshape(-1, 2))
        used = np.flatnonzero(splits.weights)
        starts = used.searchsorted(level.column_starts)
        weights.append(Csr(starts, level.features[used], splits.weights[used], features))
        biases.append(splits.bias)

        places = children.argsort(kind="stable")
        goes_on = growing.repeat(sizes)
        posts = level.row_ids[places[~goes_on]].view(np.uint32)
        leaves.append(Csr(to_offsets(sizes[ending]), posts, np.ones(len(posts), np.float32), 0))
        level = level.descend(places[goes_on], sizes[growing], np.flatnonzero(growing) // 2)
    return HyperplaneForest(
        np.zeros(1, np.int32),
        Csr.stack(weights),
        np.concatenate(biases),
        np.concatenate(branches),
        Csr.stack(leaves),
    )


def _children(level: Level, splits: Hyperplanes, leaf_size: int) -> Ids:
    """By place: twice its node, plus 1 on the right. All are on the left of a node that is not parted."""
    sizes = np.diff(level.row_starts)
    on_right = np.diff(to_offsets(splits.goes_right)[level.row_starts])
    parted = (on_right < sizes) & (sizes > leaf_size)
    children: Ids = np.arange(0, 2 * level.n_nodes, 2, dtype=np.int32).repeat(sizes)
    return children + (splits.goes_right & parted.repeat(sizes))
