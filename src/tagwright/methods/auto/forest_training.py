"""Growing the boosted trees of a stage.

LightGBM grows them, and they are then copied into arrays: importing the library would double the time that a
first suggestion takes.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.core.runtime import Runtime
from tagwright.kernels.forests import BoostedTrees
from tagwright.methods.auto.ranker_data import Examples

if TYPE_CHECKING:
    import lightgbm

_EARLY_STOPPING_ROUNDS = 20
_LIGHTGBM_PARAMETERS = {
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


class ForestSize(NamedTuple):
    max_trees: int
    n_leaves: int
    learning_rate: float
    parameters: Mapping[str, Any] = {}
    """Any of LightGBM's that differ from the usual ones."""


def fit_forest(
    train: Examples, validation: Examples | None, size: ForestSize, runtime: Runtime
) -> BoostedTrees:
    """Grow boosted trees for as long as they lower the log loss on any validation examples."""
    import lightgbm  # It is slow to import, and a model of many posts has no trees.

    parameters = _LIGHTGBM_PARAMETERS | {
        "learning_rate": size.learning_rate,
        "num_leaves": size.n_leaves,
        "num_threads": runtime.threads,
        "seed": int(runtime.random().integers(2**31)),
        **size.parameters,
    }
    train_set, *validation_sets = (
        lightgbm.Dataset(part.table.T, part.labels, weight=part.weights, init_score=part.logits)
        for part in filter(None, (train, validation))
    )
    with runtime.progress("Learning to rank", size.max_trees) as advance:
        callbacks: list[Any] = [lambda _: advance(1)]
        if validation:
            callbacks.append(lightgbm.early_stopping(_EARLY_STOPPING_ROUNDS, verbose=False))
        booster = lightgbm.train(parameters, train_set, size.max_trees, validation_sets, callbacks=callbacks)
    return export_forest(booster)


def export_forest(booster: "lightgbm.Booster") -> BoostedTrees:
    """Copy LightGBM's trees into arrays that give the same raw predictions."""
    trees = [list(_walk_tree(tree["tree_structure"])) for tree in booster.dump_model()["tree_info"]]
    roots = to_offsets([len(tree) for tree in trees])[:-1]
    nodes = [node for tree in trees for node, _, _ in tree]
    depths = [tree[-1][1] for tree in trees]
    left_children = [root + left for root, tree in zip(roots, trees, strict=True) for _, _, left in tree]
    # Rounded down to 32 bits, a threshold splits 32-bit values exactly as it did in 64.
    exact = np.array([node.get("threshold", np.inf) for node in nodes], np.float64)
    nearest = exact.astype(np.float32)
    return BoostedTrees(
        roots.astype(np.uint32),
        np.array(depths, np.int32),
        np.array([node.get("split_feature", 0) for node in nodes], np.uint32),
        np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        np.array(left_children, np.uint32),
        np.array([node.get("leaf_value", 0) for node in nodes], np.float32),
    )


def _walk_tree(root: dict[str, Any]) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Yield the nodes breadth first, each with its depth and its left child's position (a leaf's own)."""
    queue = [(root, 0)]
    for position, (node, depth) in enumerate(queue):
        yield node, depth, len(queue) if "left_child" in node else position
        queue += [(node[side], depth + 1) for side in ("left_child", "right_child") if side in node]
