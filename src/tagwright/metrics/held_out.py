"""What a model knows of its own accuracy, from training posts that it did not learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Floats, Ids, Mask, offsets_of
from tagwright.data.ranking import Ranking
from tagwright.kernels.sparse import Csr
from tagwright.metrics.calibration import Cuts
from tagwright.metrics.ranking import Judged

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

    def cuts(self, k: int) -> Cuts:
        scores, hits = self.scores[:, :k], self.hits[:, :k]
        return Cuts.of(scores[scores > 0], hits[scores > 0])

    def accuracy(self) -> dict[str, float]:
        """The number of `posts`, and the headline metrics."""
        # Which tags they were is not kept, and only the metrics of rare tags would ask.
        anonymous = np.zeros(self.true_counts.sum(), np.uint32)
        truth = Csr(offsets_of(self.true_counts), anonymous, np.ones(len(anonymous), np.float32), 1)
        metrics = Judged(np.zeros(self.hits.shape, np.int32), self.hits, truth, np.ones(1)).summary([1, 5])
        return {"posts": len(self.scores), **{key: metrics[key] for key in ("P@1", "P@5", "R@5", "nDCG@5")}}
