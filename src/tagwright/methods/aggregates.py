"""Counts and sums over groups of posts, such as the posts of each user or of each tag."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Hashes, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.kernels.centroids import centroids, truncated_sums
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.proposals import MISSING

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


@dataclass(frozen=True)
class TagCounts:
    """How often each tag goes with each value of a field, such as each user.

    Its methods take values by their numbers in `index`, with -1 for an unknown value.
    """

    index: Annotated[KeyIndex, Stored("index")]
    n_posts: Annotated[Floats, Stored("posts")]
    """How many posts have each value, followed by a 0 for an unknown value."""
    counts: Annotated[Csr, Stored("counts")]
    """(values, tags)"""
    sorted_tags: Annotated[Ids, Stored("favourites")]
    """The tags of each row of `counts`, commonest first and ties by overall popularity, followed by a -1."""

    @classmethod
    def of(cls, dataset: Dataset, field: str) -> Self:
        """Count the tags of the dataset's posts by their value in `field`."""
        index, value_of_post = index_field(dataset.posts, field)
        values = value_of_post[dataset.tags.entry_rows()]
        tags = dataset.tags.indices[values >= 0]
        counts = Csr.from_pairs(values[values >= 0], tags, len(index), dataset.tags.width)
        n_posts = np.bincount(value_of_post[value_of_post >= 0], minlength=len(index) + 1).astype(np.float32)
        popularity = dataset.tags.column_counts()[counts.indices]
        order = np.lexsort((-popularity, -counts.values, counts.entry_rows()))
        return cls(index, n_posts, counts, np.append(counts.indices[order].view(np.int32), np.int32(-1)))

    def commonest(self, values: Ids, k: int) -> Ids:
        """Return the (values, k) commonest tags of each value, padded with -1."""
        # For an unknown value, the start is the end of all rows and the stop is 0.
        places = self.counts.indptr[values][:, None] + np.arange(k)
        return self.sorted_tags[np.where(places < self.counts.indptr[values + 1][:, None], places, -1)]

    def uses(self, values: Ids, pairs: Pairs) -> tuple[Floats, Floats]:
        """Return, for each pair, the number and the share of its query's value's posts that have its tag."""
        count, n_posts = pairs.lookup(self.counts, values[:, None])[0], self.n_posts[values][pairs.rows]
        return count, np.where(n_posts > 0, count / np.maximum(n_posts, 1), MISSING)

    def smoothed_share(self, count: Floats, values: Ids, prior: Floats) -> Floats:
        """Turn counts into shares, as if each value had one more post that has `prior` of the tag."""
        return (count + prior) / (self.n_posts[values] + 1)

    def without(self, hashes: Hashes) -> Self:
        """Return a copy that has forgotten the values with these hashes, and their counts."""
        kept = ~np.isin(self.counts.entry_rows(), find_hashes(self.index, hashes))
        return replace(
            self,
            index=self.index.without(hashes),
            counts=self.counts.where(kept),
            sorted_tags=self.sorted_tags[[*kept, True]],
        )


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
