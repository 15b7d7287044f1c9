"""Fitting the ranker to its out-of-fold data, and measuring how well it does.

With 200 tagged posts or more, the blend is calibrated and three stages of trees correct it. With 20 to 199 it
is only calibrated, and with fewer it is used as it is. LightGBM grows the trees, which are then copied into
arrays: importing the library would double the time that a first suggestion takes.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tagwright.arrays import Floats, Mask, to_offsets
from tagwright.core.calibration import HELD_OUT_K, HeldOut
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.features.near_duplicates import N_COPIES, duplicate_groups
from tagwright.kernels.forests import BoostedTrees
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.ranker import Ranker, RowFilter, Stage, select_columns, sigmoid
from tagwright.methods.auto.ranker_data import MIN_POSTS_FOR_TREES, LabelledBatch, RankerData, RankerSplit

logger = logging.getLogger(__name__)


class ForestSize(NamedTuple):
    max_trees: int
    n_leaves: int
    learning_rate: float


class Examples(NamedTuple):
    """Weighted examples for boosting, with the logits that the trees are to correct."""

    table: Floats
    """(columns, examples)"""
    labels: Mask
    weights: Floats
    logits: Floats


_STAGES = (
    (RowFilter(-np.inf), ForestSize(25, 15, 0.3)),  # A quick screen of every candidate.
    (RowFilter(-5.0), ForestSize(300, 31, 0.1)),  # A careful look at those with a chance.
    (RowFilter(-6.0, for_known_tags=True), ForestSize(100, 15, 0.12)),  # What the known tags add.
)
_FULL_SAMPLING_PROBABILITY = 0.04
"""A wrong candidate with a lower probability is sampled in proportion to it, and weighted up to match."""
_MIN_SAMPLING_RATE = 0.03
_PAIRS_FOR_CALIBRATION = 200_000
_MIN_SLOPE = 0.1
"""A lower slope could undo the blend's order."""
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

_Sample = tuple[list[str], Examples]
"""Examples from one batch, with the names of their columns."""


def fit_ranker(data: RankerData, runtime: Runtime) -> Ranker:
    """Fit as much of a ranker as the data allows, and warn if that is only the blend."""
    ranker = _calibrate_blend(data.train.intact)
    enough_posts = len(data.dataset) >= MIN_POSTS_FOR_TREES
    for number, (row_filter, size) in enumerate(_STAGES if enough_posts else ()):
        stage = _fit_stage(ranker, data, row_filter, size, runtime.spawn(number))
        if stage is None:
            break
        ranker = replace(ranker, stages=(*ranker.stages, stage))
    if not ranker.stages:
        reason = f"Too few tagged posts: auto needs {MIN_POSTS_FOR_TREES} to learn how to combine its methods"
        if enough_posts:
            reason = "Too few posts with a tag in common: auto cannot learn how to combine its methods"
        caveat = " Its scores rank the tags, but are not probabilities." if ranker == Ranker() else ""
        logger.warning(f"{reason}, so it uses a fixed blend of them, which is less accurate.{caveat}")
    return ranker


def validate_ranker(ranker: Ranker, data: RankerData, runtime: Runtime) -> HeldOut | None:
    """Return the ranker's results on the validation posts, or `None` if none has tags.

    These give the accuracy to expect and the threshold for a precision. They tend to be a little low, because
    each fold's sources had less to learn from than the final ones.
    """
    dataset, splits = data.dataset, [data.validation, data.duplicates]
    if not ranker.stages:
        splits.insert(0, data.train)  # Only two numbers were fitted to these, which hardly flatters them.
    batches = [batch for split in splits for batch in split.intact]
    if not batches:
        return None
    truth = Csr.stack([batch.raw_tags for batch in batches])
    if dataset.untagged_weight and not len(truth.indices):
        return None
    ranking = Ranking.stack(runtime.map(lambda batch: ranker.rank(batch.candidates, HELD_OUT_K), batches))
    rows = np.concatenate([rows for split in splits for rows in split.rows])
    copies = np.array(dataset.posts.columns.get(N_COPIES, np.ones(len(dataset))))
    results = HeldOut.from_ranking(ranking, truth, dataset.untagged_weight)
    return results.weight_duplicates(duplicate_groups(dataset.posts)[rows], copies[rows])


def _calibrate_blend(batches: list[LabelledBatch]) -> Ranker:
    """Fit a logistic regression to the blend's logit."""
    if not batches:
        return Ranker()
    logits = np.concatenate([Ranker().predict_logits(batch.candidates) for batch in batches])
    labels = np.concatenate([batch.labels() for batch in batches])
    weights = np.concatenate([batch.weights() for batch in batches])
    step = len(labels) // _PAIRS_FOR_CALIBRATION + 1
    logits, labels, weights = logits[::step, None].astype(np.float64), labels[::step], weights[::step]
    if labels.all() or not labels.any():
        return Ranker()
    fitted = LogisticRegression(solver="newton-cholesky").fit(logits, labels, weights)
    # Rounded, so that the order in which threads add leaves no trace.
    slope, intercept = round(fitted.coef_.item(), 4), round(fitted.intercept_.item(), 4)
    if slope > _MIN_SLOPE:
        return Ranker(slope, intercept)
    # The blend says next to nothing, so the scores stay near the share of candidates that are right.
    intercept = brentq(lambda level: weights @ (expit(_MIN_SLOPE * logits[:, 0] + level) - labels), -50, 50)
    return Ranker(_MIN_SLOPE, round(intercept, 4))


def _fit_stage(
    ranker: Ranker, data: RankerData, row_filter: RowFilter, size: ForestSize, runtime: Runtime
) -> Stage | None:
    """Fit trees that correct the ranker so far, or return `None` if a split has no right candidate."""
    train = _sample_examples(data.train, ranker, row_filter, runtime)
    validation = _sample_examples(data.validation, ranker, row_filter, runtime)
    if not all(any(examples.labels.any() for _, examples in samples) for samples in (train, validation)):
        return None
    columns = sorted({name for names, _ in train for name in names})
    forest = fit_forest(_join_samples(train, columns), _join_samples(validation, columns), size, runtime)
    return Stage(row_filter, Strings.build(columns), forest)


def _sample_examples(
    split: RankerSplit, ranker: Ranker, row_filter: RowFilter, runtime: Runtime
) -> list[_Sample]:
    """Take every right candidate that passes the filter, and a weighted sample of the wrong ones."""
    batches = split.with_known_tags if row_filter.for_known_tags else split.intact + split.degraded

    def sample(number: int) -> _Sample:
        batch = batches[number]
        candidates, labels = batch.candidates, batch.labels()
        logits = ranker.predict_logits(candidates)
        rates = (sigmoid(logits) / _FULL_SAMPLING_PROBABILITY).clip(_MIN_SAMPLING_RATE, 1)
        rates = np.where(labels, 1, rates)
        rows = row_filter.select(candidates, logits) & (runtime.random(number).random(len(rates)) < rates)
        names, table = candidates.build_table(logits, rows)
        if not row_filter.for_known_tags:
            readable = [name for name in names if name not in candidates.known_tag_columns]
            names, table = readable, select_columns(names, table, readable)
        weights = np.reciprocal(rates[rows]) * batch.weights()[rows]
        return names, Examples(table, labels[rows], weights, logits[rows])

    return runtime.map(sample, range(len(batches)))


def _join_samples(samples: list[_Sample], columns: list[str]) -> Examples:
    """Concatenate the samples. The list is emptied, so that they are not held while the trees grow."""
    parts = [part._replace(table=select_columns(names, part.table, columns)) for names, part in samples]
    samples.clear()
    return Examples(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def fit_forest(train: Examples, validation: Examples, size: ForestSize, runtime: Runtime) -> BoostedTrees:
    """Grow boosted trees for as long as they lower the log loss on the validation examples."""
    parameters = _LIGHTGBM_PARAMETERS | {
        "learning_rate": size.learning_rate,
        "num_leaves": size.n_leaves,
        "num_threads": runtime.threads,
        "seed": int(runtime.random().integers(2**31)),
    }
    train_set, validation_set = (
        lightgbm.Dataset(part.table.T, part.labels, weight=part.weights, init_score=part.logits)
        for part in (train, validation)
    )
    with runtime.progress("Learning to rank", size.max_trees) as advance:
        stop_early = lightgbm.early_stopping(_EARLY_STOPPING_ROUNDS, verbose=False)
        callbacks: list[Any] = [stop_early, lambda _: advance(1)]
        booster = lightgbm.train(parameters, train_set, size.max_trees, [validation_set], callbacks=callbacks)
    return export_forest(booster)


def export_forest(booster: lightgbm.Booster) -> BoostedTrees:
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
