"""Which tags share a node of a label tree: those whose posts are alike."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Ids, to_offsets
from tagwright.core.checkpoints import Checkpoint, CheckpointStage, run_resumable
from tagwright.core.runtime import Runtime
from tagwright.kernels.clustering import spherical_kmeans
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.solver import RowExtractor
from tagwright.kernels.sparse import Csr

_MOST_JOBS = 1024
_MOST_CLUSTERS_AT_ONCE = 128
_FEWEST_PER_CLUSTER_TO_SLICE = 512

_Group = tuple[Ids, int]
"""Tags, and how many clusters to cut them into."""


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
    large: bool = False
    """Its upper nodes outgrow the processor's cache, so they are cut finer, and clustered in slices."""

    def children_for(self, tags: int) -> int:
        """A balanced tree has the fewest levels that `branching` allows, and they branch alike."""
        leaves = -(-tags // self.leaf_size)
        if not self.balanced:
            return min(self.branching, leaves)
        levels = next(levels for levels in count(1) if self.branching**levels >= leaves)
        children = next(children for children in count(2) if children**levels >= leaves)
        # A block's empty lanes cost as much as its used ones.
        return min(count_blocks(children) * LANES, self.branching) if self.large and levels > 1 else children

    def stages_for(self, tags: int) -> tuple[int, int]:
        """How many clusters to make, and how many of each of those. Time and memory follow their sum."""
        children = self.children_for(tags)
        second = count_blocks(children) if children > _MOST_CLUSTERS_AT_ONCE else 1
        return min(-(-children // second), self.branching // second), second


def grow(tags: Ids, vectors: Csr, shape: Shape, run: Checkpoint, runtime: Runtime) -> Node:
    """Cluster the tags, and the clusters in turn, until each fits in a leaf."""
    root = Node(tags)
    level = [root]

    def split(groups: list[_Group], turn: int) -> list[list[Ids]]:
        """Each `turn` draws its own random numbers."""
        if all(k == 1 for _, k in groups):
            return [[tags] for tags, _ in groups]
        # Threads share out the groups; near the root, where there are too few, they share out a group's tags.
        few = len(groups) < runtime.threads and not runtime.cluster
        across, within = (replace(runtime, threads=1), runtime.threads) if few else (runtime, 1)
        step = -(-len(groups) // _MOST_JOBS)
        jobs = [
            Clustering(groups[at : at + step], vectors, shape, runtime.seed, turn, at, within)
            for at in range(0, len(groups), step)
        ]
        ledger = CheckpointStage(run, f"clusters-{runtime.seed}-{turn}", Homes)
        found = run_resumable(jobs, ledger, across, f"Clustering tags, level {turn // 2 + 1}")
        ends = to_offsets([len(tags) for tags, _ in groups])[1:-1]
        homes = np.split(np.concatenate([each.homes for each in found]), ends)
        return [_by_home(tags, own) for (tags, _), own in zip(groups, homes, strict=True)]

    for depth in range(shape.max_depth - 1):
        crowded = [node for node in level if len(node.tags) > shape.leaf_size]
        if not crowded:
            break
        first, second = zip(*(shape.stages_for(len(node.tags)) for node in crowded), strict=True)
        coarse = split([(node.tags, k) for node, k in zip(crowded, first, strict=True)], 2 * depth)
        groups = [(part, k) for parts, k in zip(coarse, second, strict=True) for part in parts]
        fine = iter(split(groups, 2 * depth + 1))
        for node, parts in zip(crowded, coarse, strict=True):
            children = [Node(piece) for _ in parts for piece in next(fine)]
            node.children = children if len(children) > 1 else []
        level = [child for node in crowded for child in node.children]
    return root


def _by_home(tags: Ids, homes: Ids) -> list[Ids]:
    order = np.argsort(homes, kind="stable")
    return np.split(tags[order], np.flatnonzero(np.diff(homes[order])) + 1)


class Homes(NamedTuple):
    homes: Ids
    """Each tag's cluster, group after group."""


@dataclass(frozen=True)
class Clustering:
    """A job."""

    groups: list[_Group]
    vectors: Csr
    shape: Shape
    seed: int
    turn: int
    first: int
    """The number of its first group among the turn's."""
    threads: int

    def __call__(self) -> Homes:
        renumberer, runtime, homes = RowExtractor(self.vectors), Runtime(self.threads, self.seed), []

        def for_chunks(run: Callable[[range], None], count: int, fewest: int) -> None:
            runtime.map(run, runtime.chunks(count, max_size=count, min_size=fewest))

        for number, (tags, k) in enumerate(self.groups, self.first):
            random = runtime.random(self.turn, number)
            sliced = self.shape.large and len(tags) >= k * _FEWEST_PER_CLUSTER_TO_SLICE
            order = random.permutation(len(tags)) if sliced else slice(None)
            homes.append(np.empty_like(tags))
            homes[-1][order] = spherical_kmeans(
                renumberer.extract(tags[order]), k, self.shape.balanced, random, for_chunks, sliced
            )
        return Homes(np.concatenate(homes))

    def compact(self) -> Self:
        tags, ks = zip(*self.groups, strict=True)
        runs = (np.arange(*run, dtype=np.int32) for run in pairwise(to_offsets(list(map(len, tags)))))
        groups = list(zip(runs, ks, strict=True))
        return replace(self, groups=groups, vectors=self.vectors.take(np.concatenate(tags)))
