"""Count how often chosen tags occur together, and remove from rankings the tags that contradict others."""

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Floats, Ids, Mask
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Csr, find_sorted, span

NO_GROUP = -1


def count_pairs(tags: Csr, tag_ids: Ids) -> NDArray[np.int32]:
    """Count the rows that have each two of some tags.

    Args:
        tags: (rows, tags).
        tag_ids: (m,), sorted.

    Returns:
        (m, m). The diagonal counts each tag by itself.
    """
    counts = np.zeros((len(tag_ids), len(tag_ids)), np.int32)
    _count_pairs(tags, tag_ids, np.empty(len(tag_ids), np.int64), counts)
    return counts


def drop_conflicts(
    tags: Ids, scores: Floats, known: Csr, tag_ids: Ids, pairs: Mask, groups: Ids, threshold: float, k: int
) -> tuple[Ids, Floats]:
    """Keep each row's best tags that exclude neither a known tag, nor a kept one that reaches the threshold.

    Args:
        tags: (rows, depth). Ranked tags, the best first, padded with -1.
        scores: (rows, depth).
        known: (rows, tags).
        tag_ids: (m,), sorted. The tags that `pairs` is about.
        pairs: (m, m). Whether two of them exclude each other.
        groups: The group of each of the first tags, or `NO_GROUP`. The tags of a group exclude each other.
        threshold: The score from which a kept tag excludes those after it.
        k: The most tags to keep.

    Returns:
        The kept tags and their scores, each (rows, k), padded with -1 and 0.
    """
    kept, kept_scores = np.full((len(tags), k), -1, np.int32), np.zeros((len(tags), k), np.float32)
    ranked = np.ascontiguousarray(tags, np.int32), np.ascontiguousarray(scores, np.float32)
    taken = np.empty((len(known.indices) + k, 2), np.int64)
    _drop_conflicts(*ranked, known, tag_ids, pairs, groups, float(threshold), taken, kept, kept_scores)
    return kept, kept_scores


@kernel
def _count_pairs(tags: Csr, tag_ids: Ids, found: NDArray[np.int64], counts: NDArray[np.int32]) -> None:
    for row in range(len(tags.indptr) - 1):
        n_found = 0
        for entry in span(tags.indptr, row):
            at = find_sorted(tag_ids, 0, len(tag_ids), np.int64(tags.indices[entry]))
            if at >= 0:
                found[n_found] = at
                n_found += 1
        for first in range(n_found):
            for second in range(n_found):
                counts[found[first], found[second]] += 1


@kernel
def _drop_conflicts(
    tags: Ids,
    scores: Floats,
    known: Csr,
    tag_ids: Ids,
    pairs: Mask,
    groups: Ids,
    threshold: float,
    taken: NDArray[np.int64],
    kept: Ids,
    kept_scores: Floats,
) -> None:
    """`taken` is scratch space for each tag that a post has so far: its position in `tag_ids`, and group."""
    for row in range(len(tags)):
        first_known, n_known = known.indptr[row], known.indptr[row + 1] - known.indptr[row]
        n_kept = n_taken = 0
        for column in range(-n_known, tags.shape[1]):  # The known tags come first.
            is_known = column < 0
            tag = np.int64(known.indices[first_known + n_known + column] if is_known else tags[row, column])
            if tag < 0 or n_kept == kept.shape[1]:
                break
            at = find_sorted(tag_ids, 0, len(tag_ids), tag)
            group = np.int64(groups[tag]) if tag < len(groups) else NO_GROUP
            if not is_known:
                conflicts = False
                for other in range(n_taken):
                    conflicts |= at >= 0 and taken[other, 0] >= 0 and pairs[at, taken[other, 0]]
                    conflicts |= group != NO_GROUP and group == taken[other, 1]
                if conflicts:
                    continue
                kept[row, n_kept], kept_scores[row, n_kept] = tag, scores[row, column]
                n_kept += 1
            if (is_known or scores[row, column] >= threshold) and (at >= 0 or group != NO_GROUP):
                taken[n_taken, 0], taken[n_taken, 1] = at, group
                n_taken += 1
