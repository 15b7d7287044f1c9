"""Label trees: Parabel (Prabhu and others, 2018), Bonsai (Khandagale and others, 2019) and shapes between."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.checkpoints import open_checkpoint
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.beam_search import ClassifierTree
from tagwright.kernels.centroids import downweight_common_features
from tagwright.methods.aggregates import tag_centroids
from tagwright.methods.base import CONTENT, Card, Method
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.label_tree.tree_search import score_forest, search_forest
from tagwright.methods.sources.label_tree.tree_shape import Node, Shape, grow
from tagwright.methods.sources.label_tree.tree_training import Solving, fit_tree

_LEAF_SIZE = 128
_WORTH_A_TREE = 1024
"""Each level loses some accuracy, and this many tags train quickly enough without one."""
_LARGE_TREE = 1 << 16
"""In tags. The card says what is done otherwise beyond it."""
_DENSE_COST = 0.5
"""The usual cost suits sparse text. On dense measurements the solver's few passes fall short of it."""


class LabelTreeSettings(Settings):
    trees: Annotated[int, Between(1, 4)] = Field(
        1, ge=1, le=64, description="How many trees to average, each clustered anew."
    )
    branching: Annotated[int, Between(16, 1024, log=True)] = Field(
        64, ge=2, le=1024, description="The most children of a node."
    )
    leaf_size: int | None = Field(
        None,
        ge=1,
        description="A node with more tags is split. Unset: 128, but up to 1024 tags stay one leaf.",
    )
    balanced: bool = Field(True, description="Whether a node's children get equal numbers of tags.")
    max_depth: int = Field(32, ge=1, le=64, description="The most classifiers on the way to a tag.")
    beam: int = Field(10, ge=1, le=4096, description="How many nodes of a level a search goes into.")
    cost: Annotated[float | None, Between(0.1, 10.0, log=True)] = Field(
        None,
        ge=1e-4,
        le=1e4,
        description="The weight of errors against large weights. Unset: by a node's posts.",
    )
    passes: int = Field(
        6, ge=1, le=200, description="How often the solver visits each post; less atop a large tree."
    )
    prune: Annotated[float, Between(0.02, 0.3, log=True)] = Field(
        0.1, ge=0, description="Weights smaller than this are dropped."
    )


@dataclass(frozen=True)
class LabelTree(Method):
    name = "label-tree"
    summary = "Linear classifiers on a tree of clustered tags. Fast with any number of tags."
    card = Card(
        "Choose it for speed, a small model or very many tags. Tags are clustered into a tree by the "
        "posts that have them, and a search follows the best `beam` nodes of each level. By default the "
        "tree is balanced and shallow: up to 1,024 tags in one leaf, 8,192 in two levels and 524,288 in "
        "three. `branching=512` is a little more accurate on many tags, and slower to train. Parabel is "
        "`trees=3 branching=2 leaf_size=100 cost=1`, and Bonsai is `trees=3 branching=100 leaf_size=100 "
        "balanced=false max_depth=3 cost=1`.",
        "Prabhu and others, 2018 (Parabel); Khandagale and others, 2019 (Bonsai)",
        (
            "In the spherical k-means, a tag's vector keeps its 256 strongest features, and a tag is "
            "compared with its own cluster as if it were not in it.",
            "More than 128 clusters are found in two stages, a few within each of some larger ones.",
            "A tree of over 65,536 tags is large. A feature in `m` tags' vectors then weighs "
            "`1 / sqrt(m + 30)` in them. The upper nodes' children come in multiples of 32, and their "
            "k-means makes three rounds, updating the clusters after each 32nd of the tags. A node with "
            "over 32,768 posts makes a third fewer passes.",
            "The solver of the squared hinge loss makes a fixed number of `passes`.",
            "Unless `cost` is set, a node with `n` posts has the cost `min(3, (20000 / n)^(1/3))`. For ready "
            "features that are dense and have negative values, it is 0.5.",
            "A tag's score is the product of `exp(-max(0, 1 - margin)^3)` along its path, with the corner "
            "of the hinge rounded so that sure answers do not tie.",
        ),
    )
    Settings = LabelTreeSettings
    views = ("tfidf",)
    needs = (CONTENT,)
    supports_cluster = True

    settings: LabelTreeSettings
    trees: Annotated[tuple[ClassifierTree, ...], Stored("trees")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: LabelTreeSettings, runtime: Runtime) -> Self:
        features, posts_of_tag = dataset.views["tfidf"], dataset.tags.transpose()
        used = np.flatnonzero(posts_of_tag.lengths()).astype(np.int32)
        leaf_size = settings.leaf_size or (_LEAF_SIZE if len(used) > _WORTH_A_TREE else _WORTH_A_TREE)
        large = len(used) > _LARGE_TREE
        shape = Shape(settings.branching, leaf_size, settings.balanced, settings.max_depth, large)
        cost = settings.cost or (_DENSE_COST if _has_dense_signed_features(dataset) else None)
        solving = Solving(cost, settings.passes, settings.prune, large)
        runtimes = [runtime.spawn(tree) for tree in range(settings.trees)]

        with open_checkpoint(cls.name, shape, solving, runtime.seed, *features, *posts_of_tag) as run:
            roots = [Node(used)] * settings.trees
            if len(used) > leaf_size:
                vectors = tag_centroids(features, posts_of_tag, runtime)
                if large:
                    downweight_common_features(vectors)
                roots = [grow(used, vectors, shape, run, each) for each in runtimes]
                del vectors  # They are as large as the features.
            trees = (
                fit_tree(root, features, posts_of_tag, solving, run, each)
                for root, each in zip(roots, runtimes, strict=True)
            )
            return cls(settings, tuple(trees))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        tags = len(queries.vocabulary)
        return search_forest(self.trees, queries.views["tfidf"], self.settings.beam, k, tags, runtime)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        return score_forest(self.trees, queries.views["tfidf"], tags, runtime)


def _has_dense_signed_features(dataset: Dataset) -> bool:
    """True of ready measurements and embeddings, and never of text, even with an encoder's vectors."""
    rows = dataset.views["tfidf"]
    dense = 2 * len(rows.values) > rows.height * rows.width
    return bool(dense and rows.values.min() < 0 and not dataset.posts.has_text())
