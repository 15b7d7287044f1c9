"""What a model knows of its own accuracy, from training posts that it did not learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Floats, Ids, Mask
from tagwright.data.ranking import Ranking
from tagwright.kernels.sparse import Csr

DEPTH = 20
"""How many suggestions are kept for each post."""


@dataclass(frozen=True)
class HeldOut:
    scores: Floats
    """(posts, `DEPTH`), best first, and 0 where there was no suggestion."""
    hits: Mask
    """Whether each suggestion was right."""
    true_counts: Ids
    """How many tags each post has."""

    @classmethod
    def of(cls, ranking: Ranking, truth: Csr) -> Self:
        ranking = ranking.cut(DEPTH)
        return cls(ranking.scores, ranking.found_in(truth), truth.lengths().astype(np.int32))
