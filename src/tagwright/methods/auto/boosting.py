"""LightGBM's trees, grown and then copied into arrays. Only training imports the library."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from tagwright.arrays import Floats, Mask, to_offsets
from tagwright.core.runtime import Runtime
from tagwright.kernels.forests import BoostedTrees

_PATIENCE = 20
_PARAMETERS = {
    "objective": "binary",
    "max_depth": 9,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 100,
    "feature_fraction": 0.4,
    "path_smooth": 300,
    "max_bin": 47,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Examples(NamedTuple):
    table: Floats
    """(features, examples)"""
    right: Mask
    weights: Floats
    logits: Floats
    """What the trees are to correct."""


class Growth(NamedTuple):
    trees: int
    leaves: int
    rate: float


def boost(lessons: Examples, checks: Examples, growth: Growth, runtime: Runtime) -> BoostedTrees:
    """As many trees as lower the log loss on `checks`."""
    parameters = _PARAMETERS | {
        "learning_rate": growth.rate,
        "num_leaves": growth.leaves,
        "num_threads": runtime.threads,
        "seed": int(runtime.random().integers(2**31)),
    }
    taught, checked = (
        lightgbm.Dataset(each.table.T, each.right, weight=each.weights, init_score=each.logits)
        for each in (lessons, checks)
    )
    with runtime.progress("Learning to rank", growth.trees) as advance:
        callbacks: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False), lambda _: advance(1)]
        booster = lightgbm.train(parameters, taught, growth.trees, [checked], callbacks=callbacks)
    return as_forest(booster)


def as_forest(booster: lightgbm.Booster) -> BoostedTrees:
    trees = [list(_breadth_first(tree["tree_structure"])) for tree in booster.dump_model()["tree_info"]]
    roots = to_offsets([len(tree) for tree in trees])[:-1]
    nodes = [node for tree in trees for node, _, _ in tree]
    exact = np.array([node.get("threshold", np.inf) for node in nodes], np.float64)
    # Rounded down, a threshold parts 32-bit values as it did before.
    nearest = exact.astype(np.float32)
    return BoostedTrees(
        roots.astype(np.uint32),
        np.array([tree[-1][1] for tree in trees], np.int32),
        np.array([node.get("split_feature", 0) for node in nodes], np.uint32),
        np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        np.array(
            [root + left for root, tree in zip(roots, trees, strict=True) for *_, left in tree], np.uint32
        ),
        np.array([node.get("leaf_value", 0) for node in nodes], np.float32),
    )


def _breadth_first(root: dict[str, Any]) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each node, its depth, and the place of its left child, or its own if it is a leaf."""
    queue = [(root, 0)]
    for place, (node, depth) in enumerate(queue):
        yield node, depth, len(queue) if "left_child" in node else place
        queue += [(node[side], depth + 1) for side in ("left_child", "right_child") if side in node]
