"""Remove from rankings the tags that a post has already, or that must not be suggested."""

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, Offsets, fast_full
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, Indices, find_sorted


def keep_allowed(tags: Ids, scores: Floats, known: Csr, is_excluded: Mask, k: int) -> tuple[Ids, Floats]:
    """Keep each row's first `k` tags that are neither known nor excluded.

    Args:
        tags: (rows, depth). Ranked tags, the best first, padded with -1.
        scores: (rows, depth).
        known: (rows, tags).
        is_excluded: (tags,).
        k: The most tags to keep.

    Returns:
        The kept tags and their scores, each (rows, k), padded with -1 and 0.
    """
    kept, kept_scores = fast_full((len(tags), k), -1, np.int32), np.zeros((len(tags), k), np.float32)
    tags, scores = np.ascontiguousarray(tags, np.int32), np.ascontiguousarray(scores, np.float32)
    _keep_allowed(tags, scores, known.indptr, known.indices, is_excluded, kept, kept_scores)
    return kept, kept_scores


@kernel
def _keep_allowed(
    tags: Ids,
    scores: Floats,
    indptr: Offsets,
    known: Indices,
    is_excluded: Mask,
    kept: Ids,
    kept_scores: Floats,
) -> None:
    for row in range(len(tags)):
        n_kept = 0
        for column in range(tags.shape[1]):
            tag = np.int64(tags[row, column])
            if tag < 0 or n_kept == kept.shape[1]:
                break
            if not is_excluded[tag] and find_sorted(known, indptr[row], indptr[row + 1], tag) < 0:
                kept[row, n_kept], kept_scores[row, n_kept] = tag, scores[row, column]
                n_kept += 1
