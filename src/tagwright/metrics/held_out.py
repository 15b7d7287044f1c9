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
_Z = 1.28
"""Standard errors, for a one-sided confidence of 90%."""


@dataclass(frozen=True)
class HeldOut:
    scores: Floats
    """(posts, `DEPTH`), best first, and 0 where there was no suggestion."""
    hits: Mask
    """Whether each suggestion was right."""
    true_counts: Ids
    """How many tags each post has."""
    untagged_weight: float | None = None
    """Set where some are posts that no tag fits: how many posts each of those stands for."""

    @classmethod
    def of(cls, ranking: Ranking, truth: Csr, untagged_weight: float | None = None) -> Self:
        ranking = ranking.cut(DEPTH)
        return cls(ranking.scores, ranking.found_in(truth), truth.lengths().astype(np.int32), untagged_weight)

    def cuts(self, k: int) -> Cuts:
        """Pool the best `k` suggestions of every post, including those that no tag fits."""
        scores, hits = self.scores[:, :k], self.hits[:, :k]
        weights = np.where(self.true_counts, 1, self.untagged_weight or 1)[np.nonzero(scores > 0)[0]]
        return Cuts.of(scores[scores > 0], hits[scores > 0], weights)

    def threshold_for(self, precision: float, k: int) -> float | None:
        """Find the lowest threshold that can be trusted to give this precision, if there is one.

        A few held-out suggestions can be right by luck. So a threshold below `precision` needs their lower
        confidence bound to reach it. Otherwise the scores, which are probabilities, must reach it themselves.
        """
        cuts = self.cuts(k)
        proven = cuts.thresholds[cuts.bounds(-_Z * np.sqrt(self.untagged_weight or 1)) >= precision]
        if (reached := cuts.lowest_with(precision)) is not None:
            return float(proven.min(initial=max(precision, cuts.thresholds[reached])))
        # A few can also be wrong by bad luck.
        above = cuts.bounds(_Z)[cuts.thresholds >= precision]
        return precision if len(above) and above[-1] >= precision else None

    def accuracy(self) -> dict[str, float]:
        """The number of `posts`, and the headline metrics. As in `evaluate`, only tagged posts count."""
        if self.untagged_weight:
            tagged = self.true_counts > 0
            return HeldOut(self.scores[tagged], self.hits[tagged], self.true_counts[tagged]).accuracy()
        # Which tags they were is not kept, and only the metrics of rare tags would ask.
        anonymous = np.zeros(self.true_counts.sum(), np.uint32)
        truth = Csr(offsets_of(self.true_counts), anonymous, np.ones(len(anonymous), np.float32), 1)
        metrics = Judged(np.zeros(self.hits.shape, np.int32), self.hits, truth, np.ones(1)).summary([1, 5])
        return {"posts": len(self.scores), **{key: metrics[key] for key in ("P@1", "P@5", "R@5", "nDCG@5")}}
