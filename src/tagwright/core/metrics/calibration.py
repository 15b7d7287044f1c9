"""Whether scores mean what they say, and what a cut on them costs. Both pool the suggestions of all posts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Mask, Offsets

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """For each of `BINS` equally wide ranges of scores that holds any suggestion."""

    bins: Offsets
    counts: Offsets
    mean_scores: Doubles
    precisions: Doubles

    @classmethod
    def of(cls, scores: Floats, hits: Mask) -> Self:
        bin_of_score = np.minimum(scores * BINS, BINS - 1).astype(np.int64)
        bins, places, counts = np.unique(bin_of_score, return_inverse=True, return_counts=True)
        return cls(bins, counts, np.bincount(places, scores) / counts, np.bincount(places, hits) / counts)

    def error(self) -> float:
        """The expected calibration error."""
        return float(np.abs(self.mean_scores - self.precisions) @ self.counts / max(self.counts.sum(), 1))


@dataclass(frozen=True)
class Cuts:
    """For each distinct score, the highest first: the suggestions that reach it."""

    thresholds: Floats
    kept: Offsets
    precisions: Doubles

    @classmethod
    def of(cls, scores: Floats, hits: Mask, weights: Doubles | None = None) -> Self:
        """A wrong suggestion may have a weight: how many such suggestions it stands for."""
        negated, places, counts = np.unique(-scores, return_inverse=True, return_counts=True)
        precisions = np.bincount(places, hits).cumsum() / np.bincount(places, weights).cumsum()
        return cls(-negated, counts.cumsum(), precisions)

    def lowest_with(self, precision: float) -> int | None:
        """The place of the lowest threshold that gives this precision or more."""
        enough = np.flatnonzero(self.precisions >= precision)
        return int(enough[-1]) if len(enough) else None

    def bounds(self, z: float) -> Doubles:
        """Wilson's bound on each precision, `z` standard errors above it, or below it for a negative `z`."""
        spread = np.sqrt(self.precisions * (1 - self.precisions) / self.kept + z * z / (4 * self.kept**2))
        bounds: Doubles = (self.precisions + z * z / (2 * self.kept) + z * spread) / (1 + z * z / self.kept)
        return bounds
