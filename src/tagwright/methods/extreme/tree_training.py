"""Fitting a tree's classifiers: at each node one for each child, on the posts that reach the node."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Ids, offsets_of
from tagwright.errors import DataError
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.beam import Tree
from tagwright.kernels.lanes import LANES, blocks_for
from tagwright.kernels.local_rows import Renumberer
from tagwright.kernels.solver import MAX_FEATURES, Block, fit_block
from tagwright.kernels.sparse import Csr
from tagwright.methods.extreme.tree_shape import Node

_JOBS_PER_THREAD = 24
_MOST_BLOCKS_PER_TASK = 4
_POSTS_AT_UNIT_COST = 20_000
_MOST_COST = 3.0


@dataclass(frozen=True)
class Solving:
    cost: float | None
    passes: int
    prune: float

    def cost_for(self, posts: int) -> float:
        """The errors of all posts are summed, so few posts need a higher cost to outweigh the regulariser."""
        return self.cost or min(_MOST_COST, (_POSTS_AT_UNIT_COST / max(posts, 1)) ** (1 / 3))


class _Task(NamedTuple):
    """Some blocks of one node."""

    number: int
    node: Node
    blocks: range


def fit_tree(root: Node, features: Csr, posts_of_tag: Csr, solving: Solving, runtime: Runtime) -> Tree:
    if features.width > MAX_FEATURES:
        raise DataError(f"{features.width:,} features are too many; hash them into {MAX_FEATURES:,} or fewer")

    def run(job: list[_Task]) -> list[Block]:
        renumberer = Renumberer(features)
        return [
            block for task in job for block in _fit_task(task, renumberer, posts_of_tag, solving, runtime)
        ]

    nodes = root.breadth_first()
    results = runtime.map(run, _plan_jobs(nodes, posts_of_tag, runtime.threads), "Training classifiers")
    return _assemble(nodes, [block for blocks in results for block in blocks])


def _width(node: Node) -> int:
    return len(node.children) or len(node.tags)


def _plan_jobs(nodes: list[Node], posts_of_tag: Csr, threads: int) -> list[list[_Task]]:
    """Runs of tasks of about equal work. The root's come first, so the longest never runs last and alone."""
    tasks = [
        _Task(number, node, range(blocks_for(_width(node)))[first : first + _MOST_BLOCKS_PER_TASK])
        for number, node in enumerate(nodes)
        for first in range(0, blocks_for(_width(node)), _MOST_BLOCKS_PER_TASK)
    ]
    counts = posts_of_tag.lengths()
    posts = [min(int(counts[node.tags].sum()), posts_of_tag.width) for node in nodes]
    work = offsets_of([(posts[task.number] + 1) * len(task.blocks) for task in tasks])
    jobs: dict[int, list[_Task]] = {}
    for task, before in zip(tasks, work.tolist(), strict=False):
        jobs.setdefault(before * threads * _JOBS_PER_THREAD // int(work[-1]), []).append(task)
    return list(jobs.values())


def _fit_task(
    task: _Task, renumberer: Renumberer, posts_of_tag: Csr, solving: Solving, runtime: Runtime
) -> Iterator[Block]:
    node = task.node
    if node.children:
        tags = np.concatenate([child.tags for child in node.children])
        child_of_tag = np.repeat(np.arange(len(node.children)), [len(child.tags) for child in node.children])
    else:
        tags, child_of_tag = node.tags, np.arange(len(node.tags))
    if task.number == 0:
        rows = np.arange(posts_of_tag.width, dtype=np.int32)
    else:
        rows = np.unique(posts_of_tag.take(tags).indices).view(np.int32)
    local = renumberer.cut(rows)
    order = _visiting_order(len(rows), solving.passes, runtime.random(task.number))
    for block in task.blocks:
        inside = child_of_tag // LANES == block
        posts = posts_of_tag.take(tags[inside])
        bits = np.repeat(1 << child_of_tag[inside] % LANES, posts.lengths()).astype(np.uint32)
        positives = np.zeros(len(rows), np.uint32)
        np.bitwise_or.at(positives, np.searchsorted(rows, posts.indices.view(np.int32)), bits)
        lanes = min(LANES, _width(node) - block * LANES)
        yield fit_block(local, positives, lanes, order, solving.cost_for(len(rows)), solving.prune)


def _visiting_order(rows: int, passes: int, random: np.random.Generator) -> Ids:
    return random.permuted(np.tile(np.arange(rows, dtype=np.int32), (passes, 1)), axis=1).ravel()


def _assemble(nodes: list[Node], blocks: list[Block]) -> Tree:
    node_blocks = offsets_of([blocks_for(_width(node)) for node in nodes])
    first_children = 1 + offsets_of([len(node.children) for node in nodes])
    children = np.full(len(blocks) * LANES, -1, np.int32)
    for node, block, child in zip(nodes, node_blocks, first_children, strict=False):
        targets = np.arange(child, child + len(node.children)) if node.children else node.tags
        children[block * LANES : block * LANES + len(targets)] = targets
    return Tree(
        node_blocks=node_blocks,
        is_leaf=np.array([not node.children for node in nodes]),
        children=children.reshape(-1, LANES),
        biases=np.stack([block.bias for block in blocks]),
        scales=np.array([block.scale for block in blocks], np.float32),
        block_weights=offsets_of([len(block.keys) for block in blocks]),
        keys=np.concatenate([block.keys for block in blocks]),
        steps=np.concatenate([block.steps for block in blocks]),
    )
