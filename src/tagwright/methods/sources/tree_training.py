"""Fitting a label tree's classifiers: one for each child of a node, on the posts that reach that node.

The solver fits a block of `LANES` classifiers at once. A task is one group of a node's blocks, and a job is
a run of tasks. Jobs do not depend on the number of threads, so any machine can resume an interrupted run.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Ids, Offsets, to_offsets
from tagwright.core.checkpoints import Checkpoint, CheckpointStage, run_resumable
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.lanes import LANES, count_blocks, zero_table
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.solver import fit_block
from tagwright.kernels.sparse import Csr
from tagwright.kernels.tree_weights import (
    BLOCKS_PER_GROUP,
    LANE_BITS,
    MAX_FEATURES,
    ClassifierTree,
    Groups,
    Layout,
    pack_group,
)
from tagwright.memory import release_pages
from tagwright.methods.sources.tree_clustering import Node

logger = logging.getLogger(__name__)

_GROUPS_AT_ONCE = 1024
_MIN_JOBS = 256
_MAX_WORK_PER_JOB = 1 << 17
"""In posts times blocks. This is about a second of work."""
_POSTS_AT_UNIT_COST = 20_000
_MIN_COST = 0.01
_MAX_COST = 3.0
_INNER_PRUNE = 1.5
"""Above the leaves, a classifier has more posts and larger weights, so `prune` is this much higher."""


@dataclass(frozen=True)
class SolverOptions:
    """The solver's settings, whose cost may adapt to the number of posts at a node."""

    cost: float | None
    passes: int
    prune: float

    def cost_for(self, n_posts: int) -> float:
        # The errors of all posts are summed, so few posts need a higher cost to outweigh the regulariser.
        return self.cost or min(_MAX_COST, (_POSTS_AT_UNIT_COST / max(n_posts, 1)) ** (1 / 3))


def limit_cost(cost: float) -> float:
    """Raise a cost at which the solver's steps would round to nothing, and say so."""
    if cost < _MIN_COST:
        logger.warning(f"A cost of {cost:g} is too low for the solver, which uses {_MIN_COST}.")
    return max(cost, _MIN_COST)


def fit_tree(
    root: Node,
    features: Csr,
    posts_by_tag: Csr,
    solver: SolverOptions,
    checkpoint: Checkpoint,
    runtime: Runtime,
) -> ClassifierTree:
    """Fit the classifiers of every node, and pack them into the arrays that a search reads.

    Args:
        root: The shape of the tree. A lone leaf gives one-vs-all classifiers.
        features: (posts, features)
        posts_by_tag: (tags, posts)
        solver: The solver's settings.
        checkpoint: Where finished jobs are recorded, so that interrupted training can resume.
        runtime: The source of threads, the seed and progress.
    """
    if features.width > MAX_FEATURES:
        raise DataError(f"{features.width:,} features are too many; hash them into {MAX_FEATURES:,} or fewer")
    nodes = root.breadth_first()
    plan = _plan_jobs(nodes, posts_by_tag)
    # A group keeps roughly a weight for each feature of each post of each of its tags.
    n_weights = posts_by_tag.lengths().sum() * features.lengths().sum() / max(features.height, 1)
    layout = Layout.choose(features.width, n_weights / max(sum(map(len, plan)), 1), solver.prune)
    jobs = [TrainingJob(tasks, features, posts_by_tag, solver, layout, runtime.seed) for tasks in plan]
    saved = CheckpointStage(checkpoint, f"groups-{runtime.seed}", Groups)
    return _assemble_tree(nodes, run_resumable(jobs, saved, runtime, "Training classifiers"), layout)


class _Task(NamedTuple):
    """One group of a node's blocks."""

    node: int
    """The node's number in breadth-first order, so the root's is 0."""
    tags: Ids
    """All the tags under the node, child by child."""
    child_starts: Offsets
    """(children + 1,): where each child's tags start."""
    blocks: range


@dataclass(frozen=True)
class TrainingJob:
    """A job that fits some blocks of classifiers, on this machine or on a cluster's worker."""

    tasks: list[_Task]
    features: Csr
    posts_by_tag: Csr
    solver: SolverOptions
    layout: Layout
    seed: int

    def __call__(self) -> Groups:
        extractor = RowExtractor(self.features)
        groups = [self._fit(task, extractor) for task in self.tasks]
        return groups[0] if len(groups) == 1 else Groups(*map(np.concatenate, zip(*groups, strict=True)))

    def compact(self) -> Self:
        """Return the job with only the posts that it reads, to send to a worker. The root reads all."""
        if self.tasks[0].node == 0:
            return self
        tags = np.unique(np.concatenate([task.tags for task in self.tasks]))
        posts = self.posts_by_tag.take(tags)
        rows, places = np.unique(posts.indices, return_inverse=True)
        return replace(
            self,
            tasks=[task._replace(tags=tags.searchsorted(task.tags).astype(np.int32)) for task in self.tasks],
            features=self.features.take(rows),
            posts_by_tag=posts._replace(indices=places.astype(np.uint32), width=len(rows)),
        )

    def _fit(self, task: _Task, extractor: RowExtractor) -> Groups:
        posts, n_children = self.posts_by_tag.take(task.tags), len(task.child_starts) - 1
        places: Array
        if task.node == 0:  # The root also learns from the posts that have no tag.
            local, places = extractor.extract_all(), posts.indices
        else:
            rows, places = np.unique(posts.indices, return_inverse=True)
            local = extractor.extract(rows.view(np.int32))
        n_rows, cost = local.shared.height, self.solver.cost_for(local.shared.height)
        passes = np.tile(np.arange(n_rows, dtype=np.int32), (self.solver.passes, 1))
        order = Runtime(1, self.seed).random(task.node).permuted(passes, axis=1, out=passes).ravel()
        height = local.shared.width + n_rows
        tables, biases = (
            zero_table(len(task.blocks) * height, np.int16),
            np.empty((len(task.blocks), LANES), np.float32),
        )
        for at, block in enumerate(task.blocks):
            # Bit `i` of a post's mask says whether it is a positive example for the block's child `i`.
            starts = posts.indptr[task.child_starts[block * LANES : (block + 1) * LANES + 1]]
            bits = np.repeat(1 << np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))
            positives = np.zeros(n_rows, np.uint32)
            np.bitwise_or.at(positives, places[starts[0] : starts[-1]], bits)
            n_lanes = min(LANES, n_children - block * LANES)
            biases[at] = fit_block(local, positives, n_lanes, order, cost, tables[at * height :])
        is_leaf = n_children == len(task.tags)
        return pack_group(
            local, tables, biases, self.solver.prune * (1 if is_leaf else _INNER_PRUNE), self.layout
        )


def _plan_jobs(nodes: list[Node], posts_by_tag: Csr) -> list[list[_Task]]:
    """Group the tasks into jobs of about equal work. The root's are first, so the longest never runs last."""
    tasks = [task for number, node in enumerate(nodes) for task in _list_tasks(number, node)]
    counts = posts_by_tag.lengths()
    n_posts = [min(int(counts[node.tags].sum()), posts_by_tag.width) for node in nodes]
    work_before = to_offsets([(n_posts[task.node] + 1) * len(task.blocks) for task in tasks])
    work_per_job = min(work_before[-1] / _MIN_JOBS, _MAX_WORK_PER_JOB)
    jobs: dict[int, list[_Task]] = {}
    for task, work in zip(tasks, work_before.tolist(), strict=False):
        jobs.setdefault(int(work / work_per_job), []).append(task)
    return list(jobs.values())


def _list_tasks(number: int, node: Node) -> Iterator[_Task]:
    tags, starts = node.tags, np.arange(len(node.tags) + 1)
    if by_child := [child.tags for child in node.children]:
        tags, starts = np.concatenate(by_child), to_offsets(list(map(len, by_child)))
    blocks = range(_count_blocks(node))
    for first in blocks[::BLOCKS_PER_GROUP]:
        yield _Task(number, tags, starts, blocks[first : first + BLOCKS_PER_GROUP])


def _count_blocks(node: Node) -> int:
    return count_blocks(len(node.children) or len(node.tags))


def _assemble_tree(nodes: list[Node], groups: Groups, layout: Layout) -> ClassifierTree:
    """Add the shape of the tree to the jobs' results."""
    node_blocks = to_offsets([_count_blocks(node) for node in nodes])
    first_children = 1 + to_offsets([len(node.children) for node in nodes])
    children = np.full(node_blocks[-1] * LANES, -1, np.int32)
    for node, block, child in zip(nodes, node_blocks, first_children, strict=False):
        targets = np.arange(child, child + len(node.children)) if node.children else node.tags
        children[block * LANES : block * LANES + len(targets)] = targets
    n_weights = groups.pages[:, -1]
    sizes = np.empty_like(n_weights)
    for start in range(0, len(sizes), _GROUPS_AT_ONCE):  # A large tree's pages are on disk, and stay there.
        sizes[start : start + _GROUPS_AT_ONCE] = n_weights[start : start + _GROUPS_AT_ONCE]
        release_pages(n_weights)
    return ClassifierTree(
        node_blocks=node_blocks,
        node_groups=to_offsets(-(-np.diff(node_blocks) // BLOCKS_PER_GROUP)),
        is_leaf=np.array([not node.children for node in nodes]),
        children=children.reshape(-1, LANES),
        group_weights=to_offsets(sizes),
        page_bits=layout.page_bits,
        lane_bits=LANE_BITS,
        **groups._asdict(),
    )
