"""Where a model does well and badly, at one k: by tag, by a tag's frequency, and by threshold."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.ranking import PADDING
from tagwright.engine.evaluation import Evaluation

_BAND_EDGES = (0, 1, 5, 20, 100, 1000)
_WORST = 12
_BENEFIT_OF_DOUBT = 5
"""Right answers that every tag is credited with, so that one miss does not make a tag the worst."""


class Tally(NamedTuple):
    """Of one tag, or of several together."""

    name: str
    trained: int
    """How many training posts have it."""
    true: int
    suggested: int
    right: int

    @property
    def recall(self) -> float | None:
        return self.right / self.true if self.true else None

    @property
    def precision(self) -> float | None:
        return self.right / self.suggested if self.suggested else None


class Cut(NamedTuple):
    """What a threshold leaves."""

    threshold: float
    precision: float
    recall: float
    posts: float
    """The share that get a suggestion."""
    tags_a_post: float


@dataclass(frozen=True)
class Tallies:
    """By tag."""

    evaluation: Evaluation
    true: Offsets
    suggested: Offsets
    right: Offsets

    @classmethod
    def of(cls, evaluation: Evaluation, k: int) -> Self:
        tags, hits, truth = (
            evaluation.judged.tags[:, :k],
            evaluation.judged.hits[:, :k],
            evaluation.truth.tags,
        )
        suggested, right = (
            np.bincount(tags[kept], minlength=truth.width) for kept in (tags != PADDING, hits)
        )
        return cls(evaluation, truth.column_counts(), suggested, right)

    def by_frequency(self) -> list[Tally]:
        names = [_span(low, high - 1) for low, high in pairwise(_BAND_EDGES)] + [f"{_BAND_EDGES[-1]:,}+"]
        band_of_tag = np.digitize(self.evaluation.tag_counts, _BAND_EDGES) - 1
        bands = (self._tally(name, np.flatnonzero(band_of_tag == band)) for band, name in enumerate(names))
        return [band for band in bands if band.true or band.suggested]

    def least_found(self) -> list[Tally]:
        return self._worst(self.true)

    def least_right(self) -> list[Tally]:
        return self._worst(self.suggested)

    def _worst(self, chances: Offsets) -> list[Tally]:
        error_rates = (chances - self.right) / (chances + _BENEFIT_OF_DOUBT)
        worst = [tag for tag in (-error_rates).argsort(kind="stable")[:_WORST].tolist() if error_rates[tag]]
        return [self._tally(self.evaluation.name(tag), np.array([tag])) for tag in worst]

    def _tally(self, name: str, tags: Offsets) -> Tally:
        columns = self.evaluation.tag_counts, self.true, self.suggested, self.right
        return Tally(name, *(int(column[tags].sum()) for column in columns))


def by_threshold(evaluation: Evaluation, k: int, steps: int) -> list[Cut]:
    """At even steps from 0, for as long as any suggestion is left."""
    scores, hits = evaluation.pooled(k)
    best = evaluation.pooled(1)[0]
    posts, true = evaluation.truth.tags.height, max(len(evaluation.truth.tags.indices), 1)
    cuts = []
    for threshold in np.arange(steps) / steps:
        if len(kept := hits[scores >= threshold]):
            covered = np.count_nonzero(best >= threshold) / posts
            cuts.append(Cut(threshold, kept.mean(), kept.sum() / true, float(covered), len(kept) / posts))
    return cuts


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}–{high}"
