"""One-vs-all linear classifiers (DiSMEC; Babbar and Schölkopf, 2017).

The paper trains a linear SVM for each tag on every post, and drops the small weights to keep the model
small. Here that is a label tree whose root is its only leaf, so it shares that tree's solver and search.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Stored
from tagwright.core.checkpoints import open_checkpoint
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.tree_weights import ClassifierTree
from tagwright.methods.base import CONTENT, Card, Footprint, Method
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.label_tree import search_trees
from tagwright.methods.sources.tree_clustering import Node
from tagwright.methods.sources.tree_training import SolverOptions, fit_tree, limit_cost

_BYTES_PER_WEIGHT = 12
"""A weight has a key and a code, and is held twice while the blocks are concatenated."""


class OneVsAllSettings(Settings):
    cost: Annotated[float, Between(0.1, 10.0, log=True)] = Field(
        1.0, ge=1e-4, le=1e4, description="The SVM's C. A higher value fits the training posts more closely."
    )
    passes: int = Field(10, ge=1, le=200, description="How often the solver visits each post.")
    prune: Annotated[float, Between(0.005, 0.2, log=True)] = Field(
        0.01, ge=0, description="Weights with a smaller absolute value are dropped."
    )


@dataclass(frozen=True)
class OneVsAll(Method):
    name = "one-vs-all"
    summary = "Trains a linear classifier for each tag. Time and size grow with posts times tags."
    card = Card(
        when_to_use="Choose it as the linear baseline, on up to a few thousand tags. It is a label tree of "
        "one leaf, with more passes and less pruning.",
        paper="Babbar and Schölkopf, 2017 (DiSMEC)",
        departures=(
            "The solver is dual coordinate descent, for 32 tags at once and a fixed number of `passes`.",
            "Training is in 16-bit integers, which are too coarse for a `cost` below 0.01. A bias is drawn "
            "towards 0.7 of its mean label, ten times as strongly as a weight is towards 0.",
            "Weights are stored in 16 bits, or in 8 if `prune` is 0.04 or more.",
        ),
    )
    Settings = OneVsAllSettings
    views = ("tfidf",)
    needs = (CONTENT,)
    supports_cluster = True
    takes_remote_matrix = True

    settings: OneVsAllSettings
    tree: Annotated[ClassifierTree, Stored("tree")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: OneVsAllSettings, runtime: Runtime) -> Footprint:
        features, tag_counts = dataset.views["tfidf"], dataset.tags.column_counts()
        # This empirical formula for the weights that survive pruning is right within a factor of about four.
        kept = 0.15 / (settings.prune + 0.005) * features.lengths().mean() * np.sqrt(tag_counts)
        n_weights = np.minimum(kept, features.width).sum()
        return Footprint(_BYTES_PER_WEIGHT * n_weights, "raise prune, or use label-tree")

    @classmethod
    def fit(cls, dataset: Dataset, settings: OneVsAllSettings, runtime: Runtime) -> Self:
        features, posts_by_tag = dataset.views["tfidf"], dataset.tags.transpose()
        root = Node(np.flatnonzero(posts_by_tag.lengths()).astype(np.int32))
        options = SolverOptions(limit_cost(settings.cost), settings.passes, settings.prune)
        with open_checkpoint(cls.name, options, runtime.seed, *features, *posts_by_tag) as checkpoint:
            return cls(settings, fit_tree(root, features, posts_by_tag, options, checkpoint, runtime))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return search_trees([self.tree], queries.views["tfidf"], 1, k, len(queries.vocabulary), runtime)
