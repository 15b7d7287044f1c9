"""The one result type."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagwright.arrays import Floats, Ids, Mask
from tagwright.core.cell_keys import keys_of_entries, keys_of_table
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Best

PADDING = -1


@dataclass(frozen=True)
class Ranking:
    """Two (rows, k) arrays: best first, ties by rising tag, short rows padded with tag -1 and score 0."""

    tags: Ids
    scores: Floats

    def __len__(self) -> int:
        return len(self.tags)

    @classmethod
    def empty(cls, rows: int, k: int) -> "Ranking":
        return cls(np.full((rows, k), PADDING, np.int32), np.zeros((rows, k), np.float32))

    @classmethod
    def of(cls, best: Best) -> "Ranking":
        """From a kernel's result, whose scores may stray from [0, 1] by rounding."""
        return cls(best.ids, np.minimum(np.maximum(best.scores, 0), 1))

    @classmethod
    def sorted(cls, tags: Ids, scores: Floats) -> "Ranking":
        """From scored candidates in any order, with padding anywhere."""
        padding = tags == PADDING
        scores = np.where(padding, np.float32(0), scores)
        order = np.lexsort((tags, -scores, padding))
        return cls(np.take_along_axis(tags, order, 1), np.take_along_axis(scores, order, 1))

    @classmethod
    def stack(cls, parts: Sequence["Ranking"]) -> "Ranking":
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.tags for part in parts]), np.concatenate([part.scores for part in parts])
        )

    def cut(self, k: int) -> "Ranking":
        """Exactly `k` columns, padded if need be."""
        if k == self.tags.shape[1]:
            return self
        result = Ranking.empty(len(self), k)
        kept = min(k, self.tags.shape[1])
        result.tags[:, :kept] = self.tags[:, :kept]
        result.scores[:, :kept] = self.scores[:, :kept]
        return result

    def found_in(self, tags: Csr) -> Mask:
        """(rows, k): whether each ranked tag is in its row of `tags`."""
        wanted = keys_of_entries(tags)
        if not len(wanted):
            return np.zeros(self.tags.shape, np.bool_)
        ranked = keys_of_table(self.tags)
        found: Mask = wanted.take(np.searchsorted(wanted, ranked), mode="clip") == ranked
        return found

    def as_sets(self, width: int) -> Csr:
        """(rows, width), with a one for each ranked tag."""
        rows, places = np.nonzero(self.tags != PADDING)
        return Csr.counting(rows, self.tags[rows, places], len(self), width)

    def drop(self, unwanted: Mask) -> "Ranking":
        """Without the marked entries; those after them move up."""
        return Ranking.sorted(np.where(unwanted, np.int32(PADDING), self.tags), self.scores)
