"""Fitting a tree's classifiers: at each node one for each child, on the posts that reach the node."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Array, Floats, Ids, Offsets, to_offsets
from tagwright.core.checkpoints import Checkpoint, CheckpointStage, run_resumable
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.beam_search import ClassifierTree
from tagwright.kernels.lanes import LANES, count_blocks
from tagwright.kernels.solver import MAX_FEATURES, Block, RowExtractor, fit_block
from tagwright.kernels.sparse import Csr, Indices
from tagwright.memory import concatenate_and_free
from tagwright.methods.sources.label_tree.tree_shape import Node

_FEWEST_JOBS = 256
_WORK_PER_JOB = 1 << 17
"""In posts times blocks: about a second's. No cut depends on the threads, so any machine can resume a run."""
_MOST_BLOCKS_PER_TASK = 4
_POSTS_AT_UNIT_COST = 20_000
_MOST_COST = 3.0
_POSTS_FOR_FEWER_PASSES = 1 << 15


@dataclass(frozen=True)
class Solving:
    cost: float | None
    passes: int
    prune: float
    large: bool = False

    def passes_for(self, posts: int) -> int:
        """Atop a large tree a pass waits for memory, and the last ones add about 0.2 points of P@1."""
        return self.passes - self.passes // 3 * (self.large and posts > _POSTS_FOR_FEWER_PASSES)

    def cost_for(self, posts: int) -> float:
        """The errors of all posts are summed, so few posts need a higher cost to outweigh the regulariser."""
        return self.cost or min(_MOST_COST, (_POSTS_AT_UNIT_COST / max(posts, 1)) ** (1 / 3))


class _Task(NamedTuple):
    """Some blocks of one node."""

    number: int
    tags: Ids
    """All those under the node, child by child."""
    child_tags: Offsets
    """By child: where its tags start; then their number."""
    blocks: range


class Blocks(NamedTuple):
    """One after another."""

    biases: Floats
    scales: Floats
    lengths: Offsets
    keys: Indices
    codes: NDArray[np.int16]

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        return cls(
            np.stack([block.bias for block in blocks]),
            np.array([block.scale for block in blocks], np.float32),
            np.array([len(block.keys) for block in blocks], np.int64),
            np.concatenate([block.keys for block in blocks]),
            np.concatenate([block.codes for block in blocks]),
        )


@dataclass(frozen=True)
class Fitting:
    """A job."""

    tasks: list[_Task]
    features: Csr
    posts_of_tag: Csr
    solving: Solving
    seed: int

    def __call__(self) -> Blocks:
        renumberer = RowExtractor(self.features)
        return Blocks.of([block for task in self.tasks for block in self._fit(task, renumberer)])

    def compact(self) -> Self:
        if self.tasks[0].number == 0:
            return self
        tags = np.unique(np.concatenate([task.tags for task in self.tasks]))
        posts = self.posts_of_tag.take(tags)
        rows, places = np.unique(posts.indices, return_inverse=True)
        return replace(
            self,
            tasks=[task._replace(tags=tags.searchsorted(task.tags).astype(np.int32)) for task in self.tasks],
            features=self.features.take(rows),
            posts_of_tag=posts._replace(indices=places.astype(np.uint32), width=len(rows)),
        )

    def _fit(self, task: _Task, renumberer: RowExtractor) -> Iterator[Block]:
        posts, children = self.posts_of_tag.take(task.tags), len(task.child_tags) - 1
        places: Array
        if task.number == 0:  # The root also learns from the posts that have no tag.
            rows, places = np.arange(posts.width, dtype=np.uint32), posts.indices
        else:
            rows, places = np.unique(posts.indices, return_inverse=True)
        local, cost = renumberer.extract(rows.view(np.int32)), self.solving.cost_for(len(rows))
        order = _visiting_order(
            len(rows), self.solving.passes_for(len(rows)), Runtime(1, self.seed).random(task.number)
        )
        for block in task.blocks:
            starts = posts.indptr[task.child_tags[block * LANES : (block + 1) * LANES + 1]]
            bits = np.repeat(1 << np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))
            positives = np.zeros(len(rows), np.uint32)
            np.bitwise_or.at(positives, places[starts[0] : starts[-1]], bits)
            lanes = min(LANES, children - block * LANES)
            yield fit_block(local, positives, lanes, order, cost, self.solving.prune)


def fit_tree(
    root: Node, features: Csr, posts_of_tag: Csr, solving: Solving, run: Checkpoint, runtime: Runtime
) -> ClassifierTree:
    if features.width > MAX_FEATURES:
        raise DataError(f"{features.width:,} features are too many; hash them into {MAX_FEATURES:,} or fewer")
    nodes = root.breadth_first()
    plan = _plan(nodes, posts_of_tag)
    jobs = [Fitting(tasks, features, posts_of_tag, solving, runtime.seed) for tasks in plan]
    ledger = CheckpointStage(run, f"classifiers-{runtime.seed}", Blocks)
    return _assemble(nodes, run_resumable(jobs, ledger, runtime, "Training classifiers"))


def _width(node: Node) -> int:
    return len(node.children) or len(node.tags)


def _tasks(number: int, node: Node) -> Iterator[_Task]:
    tags, starts = node.tags, np.arange(len(node.tags) + 1)
    if below := [child.tags for child in node.children]:
        tags, starts = np.concatenate(below), to_offsets(list(map(len, below)))
    blocks = range(count_blocks(_width(node)))
    for first in blocks[::_MOST_BLOCKS_PER_TASK]:
        yield _Task(number, tags, starts, blocks[first : first + _MOST_BLOCKS_PER_TASK])


def _plan(nodes: list[Node], posts_of_tag: Csr) -> list[list[_Task]]:
    """Runs of tasks of about equal work. The root's come first, so the longest never runs last and alone."""
    tasks = [task for number, node in enumerate(nodes) for task in _tasks(number, node)]
    counts = posts_of_tag.lengths()
    posts = [min(int(counts[node.tags].sum()), posts_of_tag.width) for node in nodes]
    work = to_offsets([(posts[task.number] + 1) * len(task.blocks) for task in tasks])
    share = min(work[-1] / _FEWEST_JOBS, _WORK_PER_JOB)
    jobs: dict[int, list[_Task]] = {}
    for task, before in zip(tasks, work.tolist(), strict=False):
        jobs.setdefault(int(before / share), []).append(task)
    return list(jobs.values())


def _visiting_order(rows: int, passes: int, random: np.random.Generator) -> Ids:
    return random.permuted(np.tile(np.arange(rows, dtype=np.int32), (passes, 1)), axis=1).ravel()


def _assemble(nodes: list[Node], parts: list[Blocks]) -> ClassifierTree:
    """Empties `parts`, so that the weights are never held twice."""
    node_blocks = to_offsets([count_blocks(_width(node)) for node in nodes])
    first_children = 1 + to_offsets([len(node.children) for node in nodes])
    children = np.full(node_blocks[-1] * LANES, -1, np.int32)
    for node, block, child in zip(nodes, node_blocks, first_children, strict=False):
        targets = np.arange(child, child + len(node.children)) if node.children else node.tags
        children[block * LANES : block * LANES + len(targets)] = targets
    columns = list(map(list, zip(*parts, strict=True)))
    parts.clear()
    blocks = Blocks(*map(concatenate_and_free, columns))
    return ClassifierTree(
        node_blocks=node_blocks,
        is_leaf=np.array([not node.children for node in nodes]),
        children=children.reshape(-1, LANES),
        biases=blocks.biases,
        scales=blocks.scales,
        block_weights=to_offsets(blocks.lengths),
        keys=blocks.keys,
        codes=blocks.codes,
    )
