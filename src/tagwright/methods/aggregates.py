"""Grouping posts, by a field such as the user or by tag, and summing over the groups."""

import numpy as np

from tagwright.arrays import Hashes, Ids, to_offsets
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.kernels.centroids import centroids, truncated_sums
from tagwright.kernels.sparse import Csr

FEATURES_PER_TAG = 256
_GROUPS_PER_JOB = 2048


def index_field(posts: Posts, field: str) -> tuple[KeyIndex, Ids]:
    """Number a field's distinct values. Return their index, and each post's number or -1 if it has none."""
    values = posts.strings(field)
    index = KeyIndex.build(sorted(set(values) - {""}))
    return index, index.find_all(values)


def find_hashes(index: KeyIndex, hashes: Hashes) -> Ids:
    """Return the numbers of the keys that have these hashes."""
    return index.numbers[np.isin(index.hashes, hashes)]


def has_shared_items(posts: Posts) -> bool:
    """Return whether an item has two posts or more on average, as when many people tag the same things."""
    items = list(filter(None, posts.strings("item")))
    return 0 < len(set(items)) <= len(items) / 2


def group_sums(rows: Csr, groups: Csr, keep: int, runtime: Runtime, stage: str | None = None) -> Csr:
    """Sum the rows of each group.

    Args:
        rows: (rows, columns) values to sum.
        groups: (groups, rows), with an entry for each member.
        keep: How many of the largest entries of each sum to keep.
        runtime: The source of threads and progress.
        stage: The title of a progress bar.

    Returns:
        The (groups, columns) sums, whose indices are not sorted.
    """
    jobs = runtime.chunks(groups.height, _GROUPS_PER_JOB)
    return Csr.stack(runtime.map(lambda job: truncated_sums(rows, groups.slice(job), keep), jobs, stage))


def group_centroids(rows: Csr, groups: Csr, keep: int, runtime: Runtime, stage: str | None = None) -> Csr:
    """Return `group_sums` scaled to unit length."""
    # The result may be as large as the rows, so it is streamed into place and never held twice.
    jobs = runtime.chunks(groups.height, _GROUPS_PER_JOB)
    parts = runtime.stream(lambda job: centroids(rows, groups.slice(job), keep), jobs)
    max_entries = np.diff(to_offsets(rows.lengths()[groups.indices])[groups.indptr]).clip(max=keep).sum()
    parts = runtime.track(parts, stage, len(jobs))
    return Csr.stack_stream(parts, groups.height, int(max_entries), rows.width)


def tag_centroids(features: Csr, posts_of_tag: Csr, runtime: Runtime) -> Csr:
    """Return the (tags, features) centroid of each tag's posts, at unit length."""
    return group_centroids(features, posts_of_tag, FEATURES_PER_TAG, runtime, "Summarising tags")


def sort_indices(matrix: Csr) -> Csr:
    """Return the matrix with rising indices in each row."""
    return matrix.transpose().transpose()
