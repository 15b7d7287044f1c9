"""Which tags share a node of a label tree: those whose posts are alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from tagwright.arrays import Ids
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.clustering import cluster
from tagwright.kernels.lanes import blocks_for
from tagwright.kernels.local_rows import Renumberer
from tagwright.kernels.sparse import Csr

_GROUPS_PER_JOB = 64
_MOST_CLUSTERS_AT_ONCE = 128


@dataclass
class Node:
    tags: Ids
    """All the tags under it."""
    children: list["Node"] = field(default_factory=list)
    """None in a leaf."""

    def breadth_first(self) -> list["Node"]:
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


@dataclass(frozen=True)
class Shape:
    branching: int
    leaf_size: int
    balanced: bool
    max_depth: int

    def children_for(self, tags: int) -> int:
        """A balanced tree has the fewest levels that `branching` allows, and they branch alike."""
        leaves = -(-tags // self.leaf_size)
        if not self.balanced:
            return min(self.branching, leaves)
        levels = next(levels for levels in count(1) if self.branching**levels >= leaves)
        return next(children for children in count(2) if children**levels >= leaves)

    def stages_for(self, tags: int) -> tuple[int, int]:
        """How many clusters to make, and how many of each of those. Time and memory follow their sum."""
        children = self.children_for(tags)
        second = blocks_for(children) if children > _MOST_CLUSTERS_AT_ONCE else 1
        return min(-(-children // second), self.branching // second), second


def grow(tags: Ids, vectors: Csr, shape: Shape, runtime: Runtime) -> Node:
    """Cluster the tags, and the clusters in turn, until each fits in a leaf."""
    root = Node(tags)
    level = [root]
    for depth in range(shape.max_depth - 1):
        crowded = [node for node in level if len(node.tags) > shape.leaf_size]
        if not crowded:
            break
        first, second = zip(*(shape.stages_for(len(node.tags)) for node in crowded), strict=True)
        clustering = _Clustering(vectors, shape.balanced, runtime, f"Clustering tags, level {depth + 1}")
        coarse = clustering.split([(node.tags, k) for node, k in zip(crowded, first, strict=True)], 2 * depth)
        groups = [(part, k) for parts, k in zip(coarse, second, strict=True) for part in parts]
        fine = iter(clustering.split(groups, 2 * depth + 1))
        for node, parts in zip(crowded, coarse, strict=True):
            children = [Node(piece) for _ in parts for piece in next(fine)]
            node.children = children if len(children) > 1 else []
        level = [child for node in crowded for child in node.children]
    return root


@dataclass(frozen=True)
class _Clustering:
    vectors: Csr
    balanced: bool
    runtime: Runtime
    stage: str

    def split(self, groups: Sequence[tuple[Ids, int]], turn: int) -> list[list[Ids]]:
        """Cut each group of tags into its number of clusters. Each `turn` draws its own random numbers."""
        if all(k == 1 for _, k in groups):
            return [[tags] for tags, _ in groups]
        # Threads share out the groups; near the root, where there are too few, they share out a group's tags.
        runtime, alone = self.runtime, replace(self.runtime, threads=1)
        across, within = (runtime, alone) if len(groups) >= runtime.threads else (alone, runtime)

        def for_chunks(run: Callable[[range], None], rows: int) -> None:
            within.map(run, within.chunks(rows, largest=rows, smallest=1024))

        def run(numbers: range) -> list[list[Ids]]:
            renumberer, splits = Renumberer(self.vectors), []
            for number in numbers:
                tags, k = groups[number]
                random = runtime.random(turn, number)
                homes = cluster(renumberer.cut(tags), k, self.balanced, random, for_chunks)
                splits.append([tags[homes == home] for home in np.unique(homes)])
            return splits

        largest = min(_GROUPS_PER_JOB, -(-len(groups) // (4 * across.threads)))
        jobs = across.chunks(len(groups), largest, smallest=1)
        return [parts for splits in across.map(run, jobs, self.stage) for parts in splits]
