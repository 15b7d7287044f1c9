"""What the forests over posts have in common: some settings, the leaves, and the answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.centroids import truncated_sums
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.memory import fast_full
from tagwright.methods.base import CONTENT, Footprint, Method
from tagwright.methods.settings import Between, Settings

_QUERIES_PER_JOB = 256

Trees = Annotated[int, Field(ge=1, le=1000, description="How many trees to average.")]
LeafTags = Annotated[int, Field(ge=1, le=10_000, description="The most tags that a leaf keeps.")]


class ForestSettings(Settings):
    trees: Trees = 50
    leaf_size: Annotated[int, Between(3, 100, log=True)] = Field(
        10, ge=1, le=10**9, description="A node with more posts is split."
    )
    leaf_tags: LeafTags = 20


@dataclass(frozen=True)
class PostForest(Method):
    views = ("tfidf",)
    needs = (CONTENT,)
    copies: ClassVar[tuple[float, float]]
    """How many copies of the features training holds: once, and for each tree that is growing."""

    settings: ForestSettings
    forest: Annotated[HyperplaneForest, Stored("forest")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: ForestSettings, runtime: Runtime) -> Footprint:
        entries, growing = len(dataset.views["tfidf"].indices), min(runtime.threads, settings.trees)
        leaves = 2 * len(dataset) / settings.leaf_size
        tree = 8 * min(len(dataset.tags.indices), leaves * settings.leaf_tags) + 30 * len(dataset)
        once, each = cls.copies
        # The finished trees are held twice while they are joined.
        size = 8 * entries * (once + each * growing) + 2 * settings.trees * tree
        return Footprint(size, "lower trees, or use fewer --threads")

    def candidates(self, features: Csr) -> Csr:
        """(queries, tags): the scores above 0, in no order within a row."""
        return self.forest.predict(features, self.settings.leaf_tags)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        def run(rows: range) -> Ranking:
            found = self.candidates(queries.views["tfidf"].slice(rows))
            pairs = Pairs(found.indptr, found.entry_rows(), found.indices.view(np.int32))
            return Ranking.of(pairs.top_k(found.values, k))

        return Ranking.stack(runtime.map(run, runtime.chunks(len(queries), _QUERIES_PER_JOB)))

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        # Tags that were not asked for land in a last column, which is cut off.
        column_of = fast_full(len(queries.vocabulary), len(tags), np.int32)
        column_of[tags] = np.arange(len(tags))

        def run(rows: range) -> Floats:
            found = self.candidates(queries.views["tfidf"].slice(rows))
            table = np.zeros((len(rows), len(tags) + 1), np.float32)
            table[found.entry_rows(), column_of[found.indices]] = found.values
            return table[:, :-1].clip(0, 1)

        return np.concatenate(runtime.map(run, runtime.chunks(len(queries), _QUERIES_PER_JOB)))


def plant(
    grow: Callable[[np.random.Generator], HyperplaneForest],
    worth: Csr,
    settings: ForestSettings,
    runtime: Runtime,
) -> HyperplaneForest:
    """`grow` gives a tree whose leaves list posts. Each leaf gets their mean of `worth`, (posts, tags)."""

    def grow_tree(number: int) -> HyperplaneForest:
        tree = grow(runtime.random(number))
        sums = truncated_sums(worth, tree.leaves, settings.leaf_tags)
        return tree._replace(leaves=means(sums, tree.leaves))

    return HyperplaneForest.concatenate(runtime.map(grow_tree, range(settings.trees), "Growing trees"))


def means(sums: Csr, groups: Csr) -> Csr:
    """Each row of sums divided by the size of its group, in arrays with no room to spare."""
    sizes = groups.lengths().astype(np.float32).repeat(sums.lengths())
    return Csr(sums.indptr, sums.indices.copy(), sums.values / sizes, sums.width)
