"""Which tags share a node of a label tree: those whose posts are alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tagwright.arrays import Ids
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.centroids import centroids
from tagwright.kernels.clustering import cluster
from tagwright.kernels.local_rows import Renumberer
from tagwright.kernels.sparse import Csr

FEATURES_PER_TAG = 256
_NODES_PER_JOB = 64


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


def tag_vectors(features: Csr, posts_of_tag: Csr, runtime: Runtime) -> Csr:
    """A unit vector for each tag, along the sum of its posts."""

    def summarise(tags: range) -> Csr:
        return centroids(features, posts_of_tag.slice(tags), FEATURES_PER_TAG)

    return Csr.stack(runtime.map(summarise, runtime.chunks(posts_of_tag.height, 2048), "Summarising tags"))


def grow(tags: Ids, vectors: Csr, shape: Shape, runtime: Runtime) -> Node:
    """Cluster the tags, and the clusters in turn, until each fits in a leaf."""
    root = Node(tags)
    level = [root]
    for depth in range(shape.max_depth - 1):
        crowded = [node for node in level if len(node.tags) > shape.leaf_size]
        if not crowded:
            break
        for node, parts in zip(crowded, _split_level(crowded, depth, vectors, shape, runtime), strict=True):
            node.children = [Node(part) for part in parts] if len(parts) > 1 else []
        level = [child for node in crowded for child in node.children]
    return root


def _split_level(
    nodes: Sequence[Node], depth: int, vectors: Csr, shape: Shape, runtime: Runtime
) -> list[list[Ids]]:
    # Threads share out the nodes; near the root, where there are too few, they share out one node's tags.
    alone = replace(runtime, threads=1)
    across, within = (runtime, alone) if len(nodes) >= runtime.threads else (alone, runtime)

    def for_chunks(run: Callable[[range], None], count: int) -> None:
        within.map(run, within.chunks(count, largest=count, smallest=1024))

    def split(numbers: range) -> list[list[Ids]]:
        renumberer, splits = Renumberer(vectors), []
        for number in numbers:
            tags = nodes[number].tags
            k = min(shape.branching, -(-len(tags) // shape.leaf_size))
            homes = cluster(
                renumberer.cut(tags), k, shape.balanced, runtime.random(depth, number), for_chunks
            )
            splits.append([tags[homes == home] for home in np.unique(homes)])
        return splits

    jobs = across.chunks(len(nodes), min(_NODES_PER_JOB, -(-len(nodes) // (4 * across.threads))), smallest=1)
    return [
        parts for splits in across.map(split, jobs, f"Clustering tags, level {depth + 1}") for parts in splits
    ]
