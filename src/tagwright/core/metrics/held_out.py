"""What a model knows of its own accuracy, from training posts that it did not learn from."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Mask, Offsets, Stored, offsets_of
from tagwright.core.metrics.calibration import Cuts
from tagwright.core.metrics.ranking import Judged
from tagwright.core.ranking import Ranking
from tagwright.kernels.sparse import Csr

DEPTH = 20
"""How many suggestions are kept for each post."""
_Z = 1.28
"""Standard errors, for a one-sided confidence of 90%."""


@dataclass(frozen=True)
class HeldOut:
    scores: Annotated[Floats, Stored("scores")]
    """(posts, `DEPTH`), best first, and 0 where there was no suggestion."""
    hits: Annotated[Mask, Stored("hits")]
    """Whether each suggestion was right."""
    true_counts: Annotated[Ids, Stored("true_counts")]
    """How many tags each post has."""
    untagged_weight: Annotated[float | None, Stored("untagged_weight")] = None
    """Set where some are posts that no tag fits: how many posts each of those stands for."""
    weights: Annotated[Doubles | None, Stored("weights")] = None
    """Set where some posts repeat: how much each counts towards the accuracy."""
    design_effect: Annotated[float | None, Stored("design_effect")] = None
    """Set with `weights`: the posts are worth so many times fewer independent ones (Kish, 1965)."""

    @classmethod
    def of(cls, ranking: Ranking, truth: Csr, untagged_weight: float | None = None) -> Self:
        ranking = ranking.cut(DEPTH)
        return cls(ranking.scores, ranking.found_in(truth), truth.lengths().astype(np.int32), untagged_weight)

    def with_repeats(self, groups: Offsets, copies: Doubles) -> Self:
        """Count repeats as `evaluate` will count those of new posts, but not as independent evidence.

        Args:
            groups: For each post, the number of its group of repeats.
            copies: For each post, how many of the given posts it stands for.
        """
        counted = self._counted()
        places = np.unique(groups[counted], return_inverse=True)[1]
        sizes = np.bincount(places, copies[counted])
        if len(sizes) == len(places) and not np.ptp(sizes):
            return self
        # One post that was copied very often says little of the posts to come.
        limited = np.minimum(sizes, np.median(sizes) * max(2, len(sizes) / 100))
        weights = np.zeros(len(groups))
        weights[counted] = copies[counted] * (limited / sizes)[places]
        effect = len(places) * np.square(limited / limited.sum()).sum()
        return replace(self, weights=weights, design_effect=float(effect))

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
        z = _Z * np.sqrt((self.untagged_weight or 1) * (self.design_effect or 1))
        proven = cuts.thresholds[cuts.bounds(-z) >= precision]
        if (reached := cuts.lowest_with(precision)) is not None:
            return float(proven.min(initial=max(precision, cuts.thresholds[reached])))
        # A few can also be wrong by bad luck.
        above = cuts.bounds(_Z)[cuts.thresholds >= precision]
        return precision if len(above) and above[-1] >= precision else None

    def accuracy(self) -> dict[str, float]:
        """Return the number of `posts`, and the headline metrics. As in `evaluate`, only tagged posts count.

        Where some posts repeat, `effective_posts` is how many independent ones they are worth.
        """
        counted = self._counted()
        hits, counts = self.hits[counted], self.true_counts[counted]
        weights = None if self.weights is None else self.weights[counted]
        # Which tags they were is not kept, and only the metrics of rare tags would ask.
        anonymous = np.zeros(counts.sum(), np.uint32)
        truth = Csr(offsets_of(counts), anonymous, np.ones(len(anonymous), np.float32), 1)
        judged = Judged(np.zeros(hits.shape, np.int32), hits, truth, np.ones(1))
        figures: dict[str, float] = {"posts": len(hits)}
        if self.design_effect:
            figures["effective_posts"] = round(len(hits) / self.design_effect)
        for name, k in (("P", 1), ("P", 5), ("R", 5), ("nDCG", 5)):
            figures[f"{name}@{k}"] = float(np.average(judged.by_row(k)[name].earned, weights=weights))
        return figures

    def _counted(self) -> Mask:
        return self.true_counts > 0 if self.untagged_weight else np.ones(len(self.scores), np.bool_)
