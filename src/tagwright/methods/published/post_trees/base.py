"""What the forests over posts share: their settings, the filling of their leaves, and prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored, fast_full
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.centroids import truncated_sums
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs, TopK
from tagwright.methods.base import CONTENT, Footprint, Method
from tagwright.methods.proposals import rank_in_chunks
from tagwright.methods.settings import Between, Settings

_QUERIES_PER_JOB = 256

Trees = Annotated[int, Field(ge=1, le=1000, description="How many trees to average.")]
LeafTags = Annotated[int, Field(ge=1, le=10_000, description="How many of its commonest tags a leaf keeps.")]


class ForestSettings(Settings):
    trees: Trees = 50
    leaf_size: Annotated[int, Between(3, 100, log=True)] = Field(
        10, ge=1, le=10**9, description="A node with more posts than this is split."
    )
    leaf_tags: LeafTags = 20


@dataclass(frozen=True)
class PostForest(Method):
    """A method that scores a tag by its mean value in the leaves that a query reaches."""

    views = ("tfidf",)
    needs = (CONTENT,)
    feature_copies: ClassVar[tuple[float, float]]
    """How many copies of the features training holds: in common, and for each tree that is growing."""

    settings: ForestSettings
    forest: Annotated[HyperplaneForest, Stored("forest")]

    def predict(self, features: Csr) -> Csr:
        """Return the (n_queries, n_tags) scores that are above 0, with indices that are not sorted."""
        return self.forest.predict(features, self.settings.leaf_tags)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        def top_k(features: Csr) -> TopK:
            scores = self.predict(features)
            pairs = Pairs(scores.indptr, scores.entry_rows(), scores.indices.view(np.int32))
            return pairs.top_k(scores.values, k)

        return rank_in_chunks(top_k, queries.views["tfidf"], _QUERIES_PER_JOB, runtime)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        # Tags that were not asked for land in a last column, which is cut off.
        columns = fast_full(len(queries.vocabulary), len(tags), np.int32)
        columns[tags] = np.arange(len(tags))

        def score_batch(rows: range) -> Floats:
            scores = self.predict(queries.views["tfidf"].slice(rows))
            table = np.zeros((len(rows), len(tags) + 1), np.float32)
            table[scores.entry_rows(), columns[scores.indices]] = scores.values
            return table[:, :-1].clip(0, 1)

        return np.concatenate(runtime.map(score_batch, runtime.chunks(len(queries), _QUERIES_PER_JOB)))

    @classmethod
    def footprint(cls, dataset: Dataset, settings: ForestSettings, runtime: Runtime) -> Footprint:
        n_entries, n_growing = len(dataset.views["tfidf"].indices), min(runtime.threads, settings.trees)
        n_leaves = 2 * len(dataset) / settings.leaf_size
        tree_bytes = 8 * min(len(dataset.tags.indices), n_leaves * settings.leaf_tags) + 30 * len(dataset)
        in_common, per_tree = cls.feature_copies
        # The finished trees are held twice while they are concatenated.
        size = 8 * n_entries * (in_common + per_tree * n_growing) + 2 * settings.trees * tree_bytes
        return Footprint(size, "lower trees, or use fewer --threads")


def grow_forest(
    grow_tree: Callable[[np.random.Generator], HyperplaneForest],
    targets: Csr,
    settings: ForestSettings,
    runtime: Runtime,
) -> HyperplaneForest:
    """Grow trees in parallel, and give each leaf the mean target of its posts.

    Args:
        grow_tree: Returns one tree, whose leaves list their posts.
        targets: (n_posts, n_tags), what each tag of each post is worth.
        settings: How many trees to grow, and how many tags a leaf keeps.
        runtime: The source of threads, random numbers and progress.
    """

    def grow(number: int) -> HyperplaneForest:
        tree = grow_tree(runtime.random(number))
        sums = truncated_sums(targets, tree.leaves, settings.leaf_tags)
        return tree._replace(leaves=sums_to_means(sums, tree.leaves))

    return HyperplaneForest.concatenate(runtime.map(grow, range(settings.trees), "Growing trees"))


def sums_to_means(sums: Csr, groups: Csr) -> Csr:
    """Divide each row of `sums` by the size of its group. The copy drops any unused space in `sums`."""
    sizes = groups.lengths().astype(np.float32).repeat(sums.lengths())
    return Csr(sums.indptr, sums.indices.copy(), sums.values / sizes, sums.width)
