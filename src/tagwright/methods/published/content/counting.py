"""Arithmetic on sparse counts."""

import numpy as np

from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr

_WORDS_PER_JOB = 8192


def joint_counts(counts: Csr, classes: Csr, runtime: Runtime, stage: str) -> Csr:
    """(words, classes), from (posts, words) and (posts, classes)."""
    posts_of_word, right = counts.transpose(), classes.to_scipy()

    def run(words: range) -> Csr:
        return Csr.from_scipy(posts_of_word.slice(words).to_scipy() @ right)

    return Csr.stack(runtime.map(run, runtime.chunks(counts.width, _WORDS_PER_JOB), stage))


def meetings(view: Csr, classes: Csr) -> float:
    """How often a post's word meets one of its classes, which bounds the size of `joint_counts`."""
    return float((view.lengths() * classes.lengths()).sum())


def summing_to(total: float, counts: Csr) -> Csr:
    """With each row scaled, unless it is empty."""
    rows = counts.entry_rows()
    sums = np.bincount(rows, counts.values, counts.height)
    return counts._replace(values=(total * (counts.values / sums[rows])).astype(np.float32))
