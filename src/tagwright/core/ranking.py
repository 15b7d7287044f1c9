"""The result that every method returns: the best tags of each query, with their scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, Offsets, fast_full
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import TopK, clip_scores

PADDING = -1
"""The tag id that fills the rest of a row with fewer than k tags. Its score is 0."""


@dataclass(frozen=True)
class Ranking:
    """The top k tags of each row: the best first, ties by rising tag id, and any `PADDING` last.

    Attributes:
        tags: (rows, k). Tag ids.
        scores: (rows, k). Scores from 0 to 1.
    """

    tags: Ids
    scores: Floats

    def __len__(self) -> int:
        return len(self.tags)

    @classmethod
    def empty(cls, n_rows: int, k: int) -> "Ranking":
        return cls(fast_full((n_rows, k), PADDING, np.int32), np.zeros((n_rows, k), np.float32))

    @classmethod
    def from_top_k(cls, top: TopK) -> "Ranking":
        """Wrap a kernel's result, and clip in place the scores that rounding has moved out of [0, 1]."""
        clip_scores(top.scores)
        return cls(top.ids, top.scores)

    @classmethod
    def sorted(cls, tags: Ids, scores: Floats) -> "Ranking":
        """Sort (rows, k) scored candidates, which may come in any order and have padding anywhere."""
        is_padding = tags == PADDING
        scores = np.where(is_padding, np.float32(0), scores)
        order = np.lexsort((tags, -scores, is_padding))
        return cls(np.take_along_axis(tags, order, 1), np.take_along_axis(scores, order, 1))

    @classmethod
    def stack(cls, parts: Sequence["Ranking"]) -> "Ranking":
        """Join the rows of rankings that have the same k."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.tags for part in parts]), np.concatenate([part.scores for part in parts])
        )

    def cut(self, k: int) -> "Ranking":
        """Return exactly `k` columns, padded if there are fewer."""
        if k == self.tags.shape[1]:
            return self
        result = Ranking.empty(len(self), k)
        n_kept = min(k, self.tags.shape[1])
        result.tags[:, :n_kept] = self.tags[:, :n_kept]
        result.scores[:, :n_kept] = self.scores[:, :n_kept]
        return result

    def drop(self, unwanted: Mask) -> "Ranking":
        """Remove the entries that a (rows, k) mask marks, and move up those after them."""
        return Ranking.sorted(np.where(unwanted, np.int32(PADDING), self.tags), self.scores)

    def found_in(self, tags: Csr) -> Mask:
        """Return a (rows, k) mask of the ranked tags that are in the same row of a (rows, tags) matrix."""
        wanted = pack_sparse_pairs(tags)
        if not len(wanted):
            return np.zeros(self.tags.shape, np.bool_)
        ranked = pack_dense_pairs(self.tags)
        found: Mask = wanted.take(np.searchsorted(wanted, ranked), mode="clip") == ranked
        return found

    def to_csr(self, n_tags: int) -> Csr:
        """Return a (rows, `n_tags`) matrix with a one for each ranked tag."""
        rows, ranks = np.nonzero(self.tags != PADDING)
        return Csr.from_pairs(rows, self.tags[rows, ranks], len(self), n_tags)


def pack_sparse_pairs(matrix: Csr) -> Offsets:
    """Return `row << 32 | column` for each entry. These numbers rise, so a binary search can find a pair."""
    return matrix.entry_rows().astype(np.int64) << 32 | matrix.indices


def pack_dense_pairs(columns: Ids) -> Offsets:
    """Return `row << 32 | column` for each cell of a (rows, k) table of column numbers."""
    return np.arange(len(columns), dtype=np.int64)[:, None] << 32 | columns
