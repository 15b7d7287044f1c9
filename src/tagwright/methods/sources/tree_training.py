"""Fitting a label tree's classifiers: one for each child of a node, on the posts that reach that node.

The solver fits a block of `LANES` classifiers at once. A task is one group of a node's blocks, and a job is
a run of tasks. Jobs do not depend on the number of threads, so any machine can resume an interrupted run.
A node whose posts exceed a shard has them dealt at random into several, and each pass reads those in turn.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Ids, Offsets, to_offsets
from tagwright.core.checkpoints import Checkpoint, CheckpointStage, run_resumable
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.kernels.lanes import LANES, count_blocks, zero_table
from tagwright.kernels.local_rows import RowExtractor
from tagwright.kernels.shards import (
    RowReader,
    count_group_entries,
    count_shards,
    cut_runs,
    shard_size,
)
from tagwright.kernels.solver import fit_block
from tagwright.kernels.sparse import Csr, Indices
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
    plan = _plan_jobs(nodes, features, posts_by_tag)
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
        rows: Array
        places: Array
        if task.node == 0:  # The root also learns from the posts that have no tag.
            rows, places = np.arange(self.features.height, dtype=np.int32), posts.indices
        else:
            rows, places = np.unique(posts.indices, return_inverse=True)
        positives = [_mark_positives(posts.indptr, places, task, block, len(rows)) for block in task.blocks]
        random = Runtime(1, self.seed).random(task.node)
        if (n_shards := count_shards(self.features, rows)) > 1:
            dealt = np.argsort(random.integers(n_shards, size=len(rows), dtype=np.uint16), kind="stable")
            rows, positives = rows[dealt], [masks[dealt] for masks in positives]
        reader = RowReader(extractor, rows.view(np.int32), is_all=task.node == 0)
        cost, passes, height = self.solver.cost_for(len(rows)), self.solver.passes, reader.width + len(rows)
        tables = zero_table(len(task.blocks) * height, np.int16)
        biases: list[Any] = [None] * len(task.blocks)
        for shard, order in _plan_visits(reader, passes, random):
            local = reader.read(shard)
            for at, block in enumerate(task.blocks):
                masks, n_lanes = (
                    positives[at][shard.start : shard.stop],
                    min(LANES, n_children - block * LANES),
                )
                biases[at] = fit_block(
                    local, masks, n_lanes, order, cost, passes, tables[at * height :], shard.start, biases[at]
                )
            del local  # Otherwise it would be held beside the next shard.
        prune = self.solver.prune * (1 if n_children == len(task.tags) else _INNER_PRUNE)
        return pack_group(reader.columns, tables, np.array(biases), prune, self.layout)


def _mark_positives(tag_starts: Offsets, places: Array, task: _Task, block: int, n_rows: int) -> Indices:
    """Return a mask for each post, whose bit `i` says whether it is positive for the block's child `i`."""
    starts = tag_starts[task.child_starts[block * LANES : (block + 1) * LANES + 1]]
    bits = np.repeat(1 << np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))
    positives = np.zeros(n_rows, np.uint32)
    np.bitwise_or.at(positives, places[starts[0] : starts[-1]], bits)
    return positives


def _plan_visits(reader: RowReader, passes: int, random: np.random.Generator) -> Iterator[tuple[range, Ids]]:
    """Yield each shard to read, with the order in which to visit its rows. A lone shard is read only once."""
    n_reads = passes if reader.n_shards > 1 else 1
    cuts = [reader.height * shard // reader.n_shards for shard in range(reader.n_shards + 1)]
    for _ in range(n_reads):
        for shard in random.permutation(reader.n_shards):  # The same order in each pass is less accurate.
            rows = range(cuts[shard], cuts[shard + 1])
            order = np.tile(np.arange(len(rows), dtype=np.int32), (passes // n_reads, 1))
            yield rows, random.permuted(order, axis=1, out=order).ravel()


def _plan_jobs(nodes: list[Node], features: Csr, posts_by_tag: Csr) -> list[list[_Task]]:
    """Group the tasks into jobs of about equal work. The root's are first, so the longest never runs last.

    A job's posts fit in a shard, unless it has only one task.
    """
    tasks = [task for number, node in enumerate(nodes) for task in _list_tasks(number, node)]
    counts, sizes = posts_by_tag.lengths(), count_group_entries(features, posts_by_tag)
    n_posts = [min(int(counts[node.tags].sum()), posts_by_tag.width) for node in nodes]
    n_entries = [features.indptr[-1] - features.indptr[0], *(sizes[node.tags].sum() for node in nodes[1:])]
    work_before = to_offsets([(n_posts[task.node] + 1) * len(task.blocks) for task in tasks]).tolist()
    work_per_job = min(work_before[-1] / _MIN_JOBS, _MAX_WORK_PER_JOB)
    jobs: dict[tuple[int, int], list[_Task]] = {}
    for run in cut_runs([n_entries[task.node] for task in tasks], shard_size(features)):
        for at in run:
            jobs.setdefault((run.start, int(work_before[at] / work_per_job)), []).append(tasks[at])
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
