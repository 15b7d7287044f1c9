"""Building a label tree's shape, by clustering the tags whose posts are alike, level by level."""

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
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.shards import (
    RowReader,
    count_entries,
    count_group_entries,
    count_shards,
    cut_runs,
    shard_size,
)
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import group_centroids

FEATURES_PER_VECTOR = 96
_DAMPING, _COUNT_SMOOTHING = 0.3, 30
_MIN_JOBS = 256
_MAX_CLUSTERS_AT_ONCE = 128
_MIN_TAGS_PER_CLUSTER_TO_SLICE = 512

_Group = tuple[Ids, int]
"""Some tags, and the number of clusters to split them into."""


@dataclass
class Node:
    """A node of a label tree, with all the tags below it. A leaf has no children."""

    tags: Ids
    children: list["Node"] = field(default_factory=list)

    def breadth_first(self) -> list["Node"]:
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes


@dataclass(frozen=True)
class TreeShape:
    """The settings that decide how many children each node gets."""

    branching: int
    leaf_size: int
    balanced: bool
    max_depth: int
    large: bool = False
    """Whether the upper nodes outgrow the processor's cache. They are then split finer, slice by slice."""

    def count_children(self, n_tags: int) -> int:
        """Return how many children a node gets. A balanced tree has the fewest levels, all equally wide."""
        n_leaves = -(-n_tags // self.leaf_size)
        if not self.balanced:
            return min(self.branching, n_leaves)
        n_levels = next(n for n in count(1) if self.branching**n >= n_leaves)
        n_children = next(n for n in count(2) if n**n_levels >= n_leaves)
        if self.large and n_levels > 1:
            # A block's empty lanes cost as much as its used ones.
            return min(count_blocks(n_children) * LANES, self.branching)
        return n_children

    def plan_stages(self, n_tags: int) -> tuple[int, int]:
        """Return how many coarse clusters to make of a node, and how many fine ones within each.

        Time and memory follow the sum of the two, while the number of children is their product.
        """
        n_children = self.count_children(n_tags)
        n_fine = count_blocks(n_children) if n_children > _MAX_CLUSTERS_AT_ONCE else 1
        return min(-(-n_children // n_fine), self.branching // n_fine), n_fine


def tag_vectors(features: Csr, posts_by_tag: Csr, runtime: Runtime) -> Csr:
    """Return the (tags, features) centroids to cluster, with features damped by how many posts have them.

    Without the damping, the commonest words would decide which tags are alike. A tag whose posts fill
    `n` shards is described by every `n`-th of them.
    """
    steps = -(-count_group_entries(features, posts_by_tag) // shard_size(features))
    if steps.max() > 1:
        tags = posts_by_tag.entry_rows()
        places = np.arange(len(tags)) - posts_by_tag.indptr[tags]
        posts_by_tag = posts_by_tag.where(places % steps.clip(1)[tags] == 0)
    weights = ((features.column_counts() + _COUNT_SMOOTHING) ** -_DAMPING).astype(np.float32)
    return group_centroids(features, posts_by_tag, FEATURES_PER_VECTOR, runtime, "Summarising tags", weights)


def cluster_tags(tags: Ids, vectors: Csr, shape: TreeShape, checkpoint: Checkpoint, runtime: Runtime) -> Node:
    """Cluster the tags, and the clusters in turn, until each fits in a leaf.

    Args:
        tags: The tags to put in the tree.
        vectors: (vocabulary, features): the result of `tag_vectors`.
        shape: How wide and deep the tree may be.
        checkpoint: Where finished jobs are recorded, so that interrupted training can resume.
        runtime: The source of threads, the seed and progress.

    Returns:
        The root of the tree.
    """
    root = Node(tags)
    level = [root]
    for depth in range(shape.max_depth - 1):
        nodes = [node for node in level if len(node.tags) > shape.leaf_size]
        if not nodes:
            break
        n_coarse, n_fine = zip(*(shape.plan_stages(len(node.tags)) for node in nodes), strict=True)
        groups = [(node.tags, k) for node, k in zip(nodes, n_coarse, strict=True)]
        coarse = _split_groups(groups, 2 * depth, vectors, shape, checkpoint, runtime)
        groups = [(part, k) for parts, k in zip(coarse, n_fine, strict=True) for part in parts]
        fine = iter(_split_groups(groups, 2 * depth + 1, vectors, shape, checkpoint, runtime))
        for node, parts in zip(nodes, coarse, strict=True):
            children = [Node(child_tags) for _ in parts for child_tags in next(fine)]
            node.children = children if len(children) > 1 else []
        level = [child for node in nodes for child in node.children]
    return root


def _split_groups(
    groups: list[_Group], stage: int, vectors: Csr, shape: TreeShape, checkpoint: Checkpoint, runtime: Runtime
) -> list[list[Ids]]:
    """Return each group's clusters. Each level has two stages, and each stage its own random numbers."""
    if all(k == 1 for _, k in groups):
        return [[tags] for tags, _ in groups]
    # Threads share out the groups. Near the root there are too few, so they share out each group's tags.
    few = len(groups) < runtime.threads and not runtime.cluster
    job_runtime, threads_per_job = (replace(runtime, threads=1), runtime.threads) if few else (runtime, 1)
    sizes = [count_entries(vectors, tags) for tags, _ in groups]
    jobs = [
        ClusteringJob(
            groups[run.start : run.stop], vectors, shape, runtime.seed, stage, run.start, threads_per_job
        )
        for run in cut_runs(sizes, min(sum(sizes) // _MIN_JOBS, shard_size(vectors)))
    ]
    saved = CheckpointStage(checkpoint, f"clusters-{runtime.seed}-{stage}", Assignments)
    [clusters] = run_resumable(jobs, saved, job_runtime, f"Clustering tags, level {stage // 2 + 1}")
    ends = to_offsets([len(tags) for tags, _ in groups])[1:-1]
    assignments = np.split(clusters, ends)
    return [_split_by_cluster(tags, own) for (tags, _), own in zip(groups, assignments, strict=True)]


def _split_by_cluster(tags: Ids, clusters: Ids) -> list[Ids]:
    order = np.argsort(clusters, kind="stable")
    return np.split(tags[order], np.flatnonzero(np.diff(clusters[order])) + 1)


class Assignments(NamedTuple):
    """The result of a `ClusteringJob`: each tag's cluster, group after group."""

    clusters: Ids


@dataclass(frozen=True)
class ClusteringJob:
    """A job that clusters some groups of tags, on this machine or on a cluster's worker."""

    groups: list[_Group]
    vectors: Csr
    shape: TreeShape
    seed: int
    stage: int
    first_group: int
    """The number of its first group within the stage, on which the random numbers depend."""
    threads: int

    def __call__(self) -> Assignments:
        extractor, runtime, results = RowExtractor(self.vectors), Runtime(self.threads, self.seed), []

        def map_chunks(run: Callable[[range], None], n_rows: int, min_rows: int) -> None:
            runtime.map(run, runtime.chunks(n_rows, n_rows, min_rows))

        for number, (tags, k) in enumerate(self.groups, self.first_group):
            random = runtime.random(self.stage, number)
            sliced = self.shape.large and len(tags) >= k * _MIN_TAGS_PER_CLUSTER_TO_SLICE
            sliced |= count_shards(self.vectors, tags) > 1
            order = random.permutation(len(tags)) if sliced else slice(None)
            vectors, clusters = RowReader(extractor, tags[order]), np.empty_like(tags)
            clusters[order] = spherical_kmeans(vectors, k, self.shape.balanced, random, map_chunks, sliced)
            results.append(clusters)
            del vectors  # Otherwise it would be held beside the next group's.
        return Assignments(np.concatenate(results))

    def compact(self) -> Self:
        """Return the job with only the vectors that it reads, to send to a worker."""
        tags, ks = zip(*self.groups, strict=True)
        rows = (np.arange(*span, dtype=np.int32) for span in pairwise(to_offsets(list(map(len, tags)))))
        groups = list(zip(rows, ks, strict=True))
        return replace(self, groups=groups, vectors=self.vectors.take(np.concatenate(tags)))
