"""Sums of posts, by tag or by any other group."""

import numpy as np

from tagwright.arrays import offsets_of
from tagwright.core.jobs.runtime import Runtime
from tagwright.kernels.centroids import centroids, strongest_sums
from tagwright.kernels.sparse import Csr

FEATURES_PER_TAG = 256


def sums(rows: Csr, groups: Csr, keep: int, runtime: Runtime, stage: str | None = None) -> Csr:
    """For each group, the sum of its rows: its `keep` strongest entries, in no order."""
    jobs = runtime.chunks(groups.height, 2048)
    return Csr.stack(runtime.map(lambda some: strongest_sums(rows, groups.slice(some), keep), jobs, stage))


def directions(rows: Csr, groups: Csr, keep: int, runtime: Runtime, stage: str | None = None) -> Csr:
    """Like `sums`, at unit length. They may be as large as the rows, so they are never held twice."""
    jobs = runtime.chunks(groups.height, 2048)
    parts = runtime.stream(lambda some: centroids(rows, groups.slice(some), keep), jobs)
    most = np.diff(offsets_of(rows.lengths()[groups.indices])[groups.indptr]).clip(max=keep).sum()
    return Csr.gathered(runtime.advancing(parts, stage, len(jobs)), groups.height, int(most), rows.width)


def tag_vectors(features: Csr, posts_of_tag: Csr, runtime: Runtime) -> Csr:
    return directions(features, posts_of_tag, FEATURES_PER_TAG, runtime, "Summarising tags")


def in_order(matrix: Csr) -> Csr:
    """With rising indices in each row."""
    return matrix.transpose().transpose()
