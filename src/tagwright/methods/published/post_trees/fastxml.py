"""FastXML (Prabhu and Varma, 2014) and PfastreXML (Jain and others, 2016): forests that optimise nDCG.

Each node divides its posts into two groups, such that one ranking of the tags has a high nDCG for all the
posts of a group. A sparse logistic regression then learns to tell the groups apart, and routes the posts.
Here a tree grows a level at a time, and both groups weigh the same in the regression. The cards list the
smaller differences.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Mask, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import DEFAULT_PROPENSITY, inverse_propensities
from tagwright.core.runtime import Runtime
from tagwright.kernels.centroids import squared_distances
from tagwright.kernels.fastxml import Hyperplanes, Level, dcg_discounts, fit_hyperplanes, partition_by_ndcg
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import FEATURES_PER_TAG, group_sums
from tagwright.methods.base import Card, Footprint
from tagwright.methods.published.post_trees.base import (
    ForestSettings,
    LeafTags,
    PostForest,
    grow_forest,
    sums_to_means,
)
from tagwright.methods.settings import Between

_MAX_PARTITION_ROUNDS = 20
_MAX_NEWTON_STEPS = 5
_GAMMA = 30
"""How fast a score falls with distance. It is no setting, as `tree_weight` has much the same effect."""
_MIN_LOG_SCORE = -64
"""Queries of unit length score above this. Lower scores are compressed, or they would all round to 0."""


class FastXmlSettings(ForestSettings):
    cost: Annotated[float, Between(0.5, 30.0, log=True)] = Field(
        4.0,
        ge=1e-2,
        le=1e4,
        description="The C of each node's logistic regression. A lower value gives sparser hyperplanes.",
    )


@dataclass(frozen=True)
class FastXml(PostForest):
    name = "fastxml"
    summary = "Grows a forest of sparse hyperplanes, each chosen so that both sides rank their tags well."
    card = Card(
        when_to_use="Choose it where posts have many tags and few features, or as a baseline. On text, "
        "`label-tree` is more accurate, smaller and much faster to train. Each node finds two groups of "
        "posts that need different rankings of the tags, and learns a sparse hyperplane between them. A "
        "tag's score is its mean share of the training posts in the leaves that a post reaches.",
        paper="Prabhu and Varma, 2014 (FastXML)",
        departures=(
            "Features have unit length, for which the paper's `cost` of 1 is too low. The default is 4.",
            "Both groups weigh the same in a node's logistic loss, whatever their sizes, and the bias is not "
            "penalised.",
            f"The search for the groups takes at most {_MAX_PARTITION_ROUNDS} rounds, and the regression at "
            f"most {_MAX_NEWTON_STEPS} Newton steps.",
            "Below the root, a node ignores the features that only one of its posts has.",
        ),
    )
    Settings = FastXmlSettings
    feature_copies = (1.5, 2.5)

    settings: FastXmlSettings

    @classmethod
    def fit(cls, dataset: Dataset, settings: FastXmlSettings, runtime: Runtime) -> Self:
        tags = dataset.tags
        n_tags = tags.lengths()
        ideal_dcg = dcg_discounts(n_tags.max(initial=0)).cumsum()[n_tags.repeat(n_tags) - 1]
        gains = tags._replace(values=(1 / ideal_dcg).astype(np.float32))
        return cls(settings, _fit_fastxml(dataset.views["tfidf"], gains, tags, settings, runtime))


class PfastreXmlSettings(FastXmlSettings):
    leaf_tags: LeafTags = 100
    propensity_a: float = Field(
        DEFAULT_PROPENSITY[0],
        ge=0,
        le=10,
        description="The propensity model's A. At 0, rare tags weigh no more than common ones.",
    )
    propensity_b: float = Field(
        DEFAULT_PROPENSITY[1],
        gt=0,
        le=1e6,
        description="The propensity model's B, which is added to each tag's count.",
    )
    tree_weight: Annotated[float, Between(0.5, 1.0)] = Field(
        0.8,
        ge=0,
        le=1,
        description="The trees' share of a score. The rest comes from the distance to the tag's posts.",
    )


@dataclass(frozen=True)
class PfastreXml(PostForest):
    """FastXML made to favour rare tags.

    Each tag counts by its inverse propensity, both in the splits and in the leaves. The trees' candidates are
    then reranked by the query's distance to the mean of each tag's posts.
    """

    name = "pfastrexml"
    summary = "Runs fastxml with more weight on rare tags, and reranks by the distance to each tag's posts."
    card = Card(
        when_to_use="Choose it over `fastxml` for text, and where rare tags matter. Each tag counts by its "
        "inverse propensity, and the trees' candidates are reranked by the distance to the mean of each "
        "tag's posts. Where posts have many tags and few features, that reranking costs precision: raise "
        "`tree_weight` to 0.95. Its scores are low, and are not probabilities.",
        paper="Jain, Prabhu and Varma, 2016 (PfastreXML)",
        departures=(
            "The trees differ from their paper in the same ways as those of `fastxml`.",
            f"A tag's mean keeps only its {FEATURES_PER_TAG} largest features.",
            "The paper's score is a logarithm. This method returns its sigmoid, which keeps the order.",
        ),
    )
    Settings = PfastreXmlSettings
    feature_copies = FastXml.feature_copies

    settings: PfastreXmlSettings
    tag_means: Annotated[Csr, Stored("centres")]
    """(n_tags, n_features), the mean of each tag's posts."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: PfastreXmlSettings, runtime: Runtime) -> Self:
        features, tags = dataset.views["tfidf"], dataset.tags
        propensity = settings.propensity_a, settings.propensity_b
        weights = inverse_propensities(tags.column_counts(), len(dataset), propensity)
        weighted = tags._replace(values=weights.astype(np.float32)[tags.indices])
        forest = _fit_fastxml(features, weighted, weighted, settings, runtime)
        posts_by_tag = tags.transpose()
        sums = group_sums(features, posts_by_tag, FEATURES_PER_TAG, runtime, "Summarising tags")
        return cls(settings, forest, sums_to_means(sums, posts_by_tag))

    def predict(self, features: Csr) -> Csr:
        candidates, tree_weight = super().predict(features), self.settings.tree_weight
        distances = squared_distances(features, self.tag_means, candidates).astype(np.float64)
        log_nearness = -np.logaddexp(0, _GAMMA / 2 * distances)
        logs = tree_weight * np.log(candidates.values.astype(np.float64)) + (1 - tree_weight) * log_nearness
        odds = np.exp(np.maximum(logs, _MIN_LOG_SCORE)) / (1 + np.maximum(_MIN_LOG_SCORE - logs, 0))
        return candidates._replace(values=(odds / (1 + odds)).astype(np.float32))

    @classmethod
    def footprint(cls, dataset: Dataset, settings: ForestSettings, runtime: Runtime) -> Footprint:
        trees, features = super().footprint(dataset, settings, runtime), dataset.views["tfidf"]
        n_pairs = float((features.lengths() * dataset.tags.lengths()).sum())
        n_entries = min(n_pairs, dataset.tags.width * min(FEATURES_PER_TAG, features.width))
        # The tags' sums are held beside their means.
        return trees._replace(bytes=trees.bytes + 2 * 8 * n_entries)


def _fit_fastxml(
    features: Csr, gains: Csr, targets: Csr, settings: FastXmlSettings, runtime: Runtime
) -> HyperplaneForest:
    """Grow a FastXML forest.

    Args:
        features: (n_posts, n_features).
        gains: (n_posts, n_tags), whose discounted sum the splits maximise.
        targets: (n_posts, n_tags), of which each leaf stores the mean.
        settings: The size of the forest, and the regression's cost.
        runtime: The source of threads, random numbers and progress.
    """
    root = Level.root(features, np.flatnonzero(gains.lengths()).astype(np.int32))
    discounts = dcg_discounts(gains.width)

    def grow_tree(random: np.random.Generator) -> HyperplaneForest:
        def split(level: Level) -> Hyperplanes:
            on_right = random.random(len(level.row_ids)) < 0.5
            level_gains = gains.take(level.row_ids)
            partition_by_ndcg(level_gains, level.row_starts, discounts, _MAX_PARTITION_ROUNDS, on_right)
            costs = settings.cost * _balanced_weights(level, on_right)
            return fit_hyperplanes(level, on_right, costs, _MAX_NEWTON_STEPS)

        return _grow_by_levels(root, features.width, settings.leaf_size, split)

    return grow_forest(grow_tree, targets, settings, runtime)


def _balanced_weights(level: Level, on_right: Mask) -> Floats:
    """Return a weight for each row, with a mean of 1 and the same total on both sides of a node."""
    sizes = np.diff(level.row_starts)
    sides = np.arange(0, 2 * level.n_nodes, 2).repeat(sizes) + on_right
    weights: Floats = (sizes.repeat(sizes) / (2 * np.bincount(sides)[sides])).astype(np.float32)
    return weights


def _grow_by_levels(
    level: Level, n_features: int, leaf_size: int, split: Callable[[Level], Hyperplanes]
) -> HyperplaneForest:
    """Grow the tree under a root. Its leaves list their posts."""
    weights, biases, branches, leaves = [], [], [], []
    n_nodes = n_leaves = 0
    while level.n_nodes:
        planes = split(level)
        children = _route_rows(level, planes, leaf_size)
        sizes = np.bincount(children, minlength=2 * level.n_nodes)
        was_split = sizes[1::2] > 0
        is_node = (sizes > leaf_size) & was_split.repeat(2)
        is_leaf = ~is_node
        # Where a node was not split, no leaf is counted on its right, so both branches name the same one.
        is_leaf[1::2] &= was_split

        n_nodes += level.n_nodes
        links = np.where(is_node, n_nodes + is_node.cumsum() - 1, ~(n_leaves + is_leaf.cumsum() - 1))
        n_leaves += int(is_leaf.sum())
        branches.append(links.astype(np.int32).reshape(-1, 2))
        nonzero = np.flatnonzero(planes.weights)
        indptr = nonzero.searchsorted(level.column_starts)
        weights.append(Csr(indptr, level.features[nonzero], planes.weights[nonzero], n_features))
        biases.append(planes.bias)

        rows, descends = children.argsort(kind="stable"), is_node.repeat(sizes)
        posts = level.row_ids[rows[~descends]].view(np.uint32)
        leaves.append(Csr(to_offsets(sizes[is_leaf]), posts, np.ones(len(posts), np.float32), 0))
        level = level.descend(rows[descends], sizes[is_node], np.flatnonzero(is_node) // 2)
    return HyperplaneForest(
        roots=np.zeros(1, np.int32),
        weights=Csr.stack(weights),
        bias=np.concatenate(biases),
        branches=np.concatenate(branches),
        leaves=Csr.stack(leaves),
    )


def _route_rows(level: Level, planes: Hyperplanes, leaf_size: int) -> Ids:
    """Return each row's child: twice its node, plus 1 on the right. An unsplit node sends all left."""
    sizes = np.diff(level.row_starts)
    n_right = np.diff(to_offsets(planes.goes_right)[level.row_starts])
    is_split = (n_right < sizes) & (sizes > leaf_size)
    left_children: Ids = np.arange(0, 2 * level.n_nodes, 2, dtype=np.int32).repeat(sizes)
    return left_children + (planes.goes_right & is_split.repeat(sizes))
