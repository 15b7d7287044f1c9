"""Adds up how many posts have each term, over parts whose distinct terms together would not fit in memory.

Most terms occur only once. So each part's counts wait on disk in buckets by hash, and the rare terms are
dropped from a few buckets at a time.
"""

from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Hashes, Offsets, to_offsets
from tagwright.core.runtime import Runtime, cut_rows
from tagwright.kernels.sparse import Indices
from tagwright.kernels.tfidf import index_terms
from tagwright.memory import SpilledArray, SpillFile

_N_BUCKETS = 256
_BUCKET_SHIFT = np.uint64(48)  # Hash tables use the low bits, and the top one marks title terms.
_TERMS_PER_JOB = 1 << 18


class TermCounts(NamedTuple):
    """One part's distinct terms and their numbers of posts, by bucket. Bucket `b` starts at `bounds[b]`."""

    bounds: Offsets
    hashes: Hashes
    counts: Indices

    @classmethod
    def build(cls, hashes: Hashes, counts: Indices) -> Self:
        buckets = (hashes >> _BUCKET_SHIFT).astype(np.uint8)
        order = buckets.argsort(kind="stable")
        return cls(to_offsets(np.bincount(buckets, minlength=_N_BUCKETS)), hashes[order], counts[order])


class TermCounter:
    """Collects the `TermCounts` of one or more parts."""

    def __init__(self) -> None:
        self._file = SpillFile()
        self._parts: list[tuple[Offsets, SpilledArray, SpilledArray]] = []

    def add(self, part: TermCounts) -> None:
        self._parts.append(
            (part.bounds, SpilledArray(part.hashes, self._file), SpilledArray(part.counts, self._file))
        )

    def find_common(self, min_posts: int, runtime: Runtime) -> tuple[Hashes, Indices]:
        """Return the terms that at least `min_posts` posts have, in no fixed order, and their counts."""
        jobs = cut_rows(np.diff([bounds for bounds, _, _ in self._parts]).sum(0), _TERMS_PER_JOB)
        hashes, counts = zip(*runtime.map(lambda buckets: self._sum(buckets, min_posts), jobs), strict=True)
        return np.concatenate(hashes), np.concatenate(counts)

    def _sum(self, buckets: range, min_posts: int) -> tuple[Hashes, Indices]:
        runs = [
            [array.read_run(*bounds[[buckets.start, buckets.stop]]) for array in arrays]
            for bounds, *arrays in self._parts
        ]
        hashes, counts = map(np.concatenate, zip(*runs, strict=True))
        table, term_ids = index_terms(hashes)
        totals = np.bincount(term_ids, counts).astype(np.uint32)
        return table.hashes[totals >= min_posts], totals[totals >= min_posts]
