"""Paired bootstrap intervals: how much of a difference is the luck of the test posts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Mask, Offsets
from tagwright.core.metrics.ranking import Judged
from tagwright.errors import SettingsError

_SUMMED = ("P", "R", "nDCG", "PSP")
NAMES = (*_SUMMED, "F1")
RESAMPLES = 1000
_CELLS = 1 << 22
"""The most (resample, post) counts that are held at once."""


class Metric(NamedTuple):
    name: str
    k: int

    def __str__(self) -> str:
        return f"{self.name}@{self.k}"

    @classmethod
    def parse(cls, spelling: str) -> Self:
        given, _, k = spelling.strip().partition("@")
        name = next((name for name in NAMES if name.lower() == given.lower()), None)
        if not (name and k.isdecimal() and len(k) < 10 and int(k)):
            raise SettingsError(
                f"--metric takes one of {', '.join(NAMES)} at some k, as in P@1, not {spelling!r}"
            )
        return cls(name, int(k))


@dataclass(frozen=True)
class Marks:
    """How one model did on each test post of one split."""

    posts: Offsets
    """The posts' numbers, which mean the same in every split."""
    ks: tuple[int, ...]
    parts: Doubles
    """(posts, ks, summed metrics, 2): what was earned, and what was possible."""

    @classmethod
    def of(cls, judged: Judged, posts: Offsets, ks: Iterable[int]) -> Self:
        by_k = {k: judged.by_row(k) for k in ks}
        parts = np.array([[ratios[name] for name in _SUMMED] for ratios in by_k.values()])
        return cls(posts, tuple(by_k), np.ascontiguousarray(np.moveaxis(parts, -1, 0)))

    def where(self, kept: Mask) -> "Marks":
        return Marks(self.posts[kept], self.ks, self.parts[kept])

    def value(self, metric: Metric) -> float:
        return float(_values(self.parts.sum(0))[self.ks.index(metric.k), NAMES.index(metric.name)])


class Interval(NamedTuple):
    difference: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0

    def in_points(self) -> str:
        return "{:+.2f} ({:+.2f} to {:+.2f})".format(*(100 * value for value in self))


def differences(
    baseline: Sequence[Marks], others: Sequence[Sequence[Marks]], random: np.random.Generator
) -> list[dict[Metric, Interval]]:
    """Each other's mean over the splits less the baseline's, with a 95% interval.

    A post is drawn for all the splits that test it at once, or else overlapping splits would pass for more
    evidence than they are. Each metric is worked out afresh from a resample's sums: PSP and F1 are not means.
    """
    if not others:
        return []
    contenders = [baseline, *others]
    posts = np.unique(np.concatenate([marks.posts for marks in baseline]))
    places = [posts.searchsorted(marks.posts) for marks in baseline]
    blocks = []
    for counts in _counts(len(posts), random):
        drawn = [counts[:, at] for at in places]
        blocks.append([_mean_over_splits(splits, drawn) for splits in contenders])
    means = np.concatenate(blocks, axis=1)
    gaps = means[1:] - means[0]
    bounds = np.stack([gaps[:, 0], *np.quantile(gaps[:, 1:], [0.025, 0.975], axis=1)], axis=-1)
    return [
        {
            Metric(name, k): Interval(*of_other[row, column].tolist())
            for column, name in enumerate(NAMES)
            for row, k in enumerate(baseline[0].ks)
        }
        for of_other in bounds
    ]


def _counts(posts: int, random: np.random.Generator) -> Iterator[Doubles]:
    """(resamples, posts) blocks of how often each post is drawn. The first row is the posts as they are."""
    yield np.ones((1, posts))
    step = max(1, _CELLS // posts)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(posts, size=(min(step, RESAMPLES - start), posts))
        yield np.array([np.bincount(draw, minlength=posts) for draw in draws], np.float64)


def _mean_over_splits(splits: Sequence[Marks], drawn: Sequence[Doubles]) -> Doubles:
    """(resamples, ks, names). A tiny split of which no post was drawn has no say."""
    total = sum(
        _values(np.tensordot(counts, marks.parts, 1)) for marks, counts in zip(splits, drawn, strict=True)
    )
    present = np.sum([counts.any(1) for counts in drawn], axis=0)
    mean: Doubles = total / present[:, None, None]
    return mean


def _values(sums: Doubles) -> Doubles:
    """From (..., summed metrics, 2) to (..., names)."""
    values = _shares(sums[..., 0], sums[..., 1])
    precision, recall = values[..., :1], values[..., 1:2]
    return np.concatenate([values, _shares(2 * precision * recall, precision + recall)], axis=-1)


def _shares(parts: Doubles, wholes: Doubles) -> Doubles:
    shares: Doubles = np.divide(parts, wholes, out=np.zeros(parts.shape), where=wholes > 0)
    return shares
