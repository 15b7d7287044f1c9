"""The paired bootstrap, which shows how much of a difference between two models is due to the test posts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Mask, Offsets
from tagwright.core.metrics import JudgedRanking, safe_divide
from tagwright.errors import SettingsError

_RATIO_METRICS = ("P", "R", "nDCG", "PSP")
METRIC_NAMES = (*_RATIO_METRICS, "F1")
N_RESAMPLES = 1000
_MAX_BLOCK_CELLS = 1 << 22
"""How many (resample, post) counts are in memory at once."""


class Metric(NamedTuple):
    """One of `METRIC_NAMES` at some k, such as nDCG@5."""

    name: str
    k: int

    def __str__(self) -> str:
        return f"{self.name}@{self.k}"

    @classmethod
    def parse(cls, spelling: str) -> Self:
        given, _, k = spelling.strip().partition("@")
        name = next((name for name in METRIC_NAMES if name.lower() == given.lower()), None)
        if not (name and k.isdecimal() and len(k) < 10 and int(k)):
            raise SettingsError(
                f"--metric takes one of {', '.join(METRIC_NAMES)} at some k, as in P@1, not {spelling!r}"
            )
        return cls(name, int(k))


@dataclass(frozen=True)
class PerPostMetrics:
    """How one model did on each test post of one split.

    Attributes:
        posts: (posts,). A number for each post, which means the same post in every split.
        ks: The values of k.
        parts: (posts, ks, 4, 2). The numerator and the denominator of P, R, nDCG and PSP.
    """

    posts: Offsets
    ks: tuple[int, ...]
    parts: Doubles

    @classmethod
    def from_judged(cls, judged: JudgedRanking, posts: Offsets, ks: Iterable[int]) -> Self:
        by_k = {k: judged.by_row(k) for k in ks}
        parts = np.array([[ratios[name] for name in _RATIO_METRICS] for ratios in by_k.values()])
        return cls(posts, tuple(by_k), np.ascontiguousarray(np.moveaxis(parts, -1, 0)))

    def where(self, kept: Mask) -> "PerPostMetrics":
        return PerPostMetrics(self.posts[kept], self.ks, self.parts[kept])

    def value(self, metric: Metric) -> float:
        """Return the metric over all the posts."""
        values = _compute_metrics(self.parts.sum(0))
        return float(values[self.ks.index(metric.k), METRIC_NAMES.index(metric.name)])


class Interval(NamedTuple):
    """A difference in a metric, with its 95% confidence interval."""

    difference: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        return self.low > 0 or self.high < 0

    def format_points(self) -> str:
        """Return the three numbers in percentage points, as in "+1.20 (+0.40 to +2.10)"."""
        return "{:+.2f} ({:+.2f} to {:+.2f})".format(*(100 * value for value in self))


def paired_bootstrap(
    baseline: Sequence[PerPostMetrics],
    others: Sequence[Sequence[PerPostMetrics]],
    random: np.random.Generator,
) -> list[dict[Metric, Interval]]:
    """Compare models with a baseline, by resampling the test posts.

    A post is drawn for all the splits that test it at once, or else overlapping splits would pass for more
    evidence than they are. Each metric is computed afresh from a resample's sums: PSP and F1 are not means.

    Args:
        baseline: The baseline's results on each split.
        others: Each other model's results on the same splits.
        random: Draws the resamples.

    Returns:
        For each other model and each metric, its mean over the splits minus the baseline's.
    """
    if not others:
        return []
    posts = np.unique(np.concatenate([split.posts for split in baseline]))
    split_columns = [posts.searchsorted(split.posts) for split in baseline]
    blocks = []
    for counts in _draw_resamples(len(posts), random):
        split_counts = [counts[:, columns] for columns in split_columns]
        blocks.append([_average_over_splits(splits, split_counts) for splits in (baseline, *others)])
    means = np.concatenate(blocks, axis=1)  # (models, 1 + resamples, ks, metrics)
    gaps = means[1:] - means[0]
    intervals = np.stack([gaps[:, 0], *np.quantile(gaps[:, 1:], [0.025, 0.975], axis=1)], axis=-1)
    return [
        {
            Metric(name, k): Interval(*table[row, column].tolist())
            for column, name in enumerate(METRIC_NAMES)
            for row, k in enumerate(baseline[0].ks)
        }
        for table in intervals
    ]


def _draw_resamples(n_posts: int, random: np.random.Generator) -> Iterator[Doubles]:
    """Yield (resamples, posts) blocks of how often each post is drawn. The first row has each post once."""
    yield np.ones((1, n_posts))
    step = max(1, _MAX_BLOCK_CELLS // n_posts)
    for start in range(0, N_RESAMPLES, step):
        draws = random.integers(n_posts, size=(min(step, N_RESAMPLES - start), n_posts))
        yield np.array([np.bincount(draw, minlength=n_posts) for draw in draws], np.float64)


def _average_over_splits(splits: Sequence[PerPostMetrics], split_counts: Sequence[Doubles]) -> Doubles:
    """Return (resamples, ks, metrics). A split is left out of a resample that drew none of its posts."""
    total = sum(
        _compute_metrics(np.tensordot(counts, split.parts, 1))
        for split, counts in zip(splits, split_counts, strict=True)
    )
    n_splits = np.sum([counts.any(1) for counts in split_counts], axis=0)
    mean: Doubles = total / n_splits[:, None, None]
    return mean


def _compute_metrics(sums: Doubles) -> Doubles:
    """Turn (..., 4, 2) sums of numerators and denominators into the (..., 5) values of `METRIC_NAMES`."""
    values = safe_divide(sums[..., 0], sums[..., 1])
    precision, recall = values[..., :1], values[..., 1:2]
    return np.concatenate([values, safe_divide(2 * precision * recall, precision + recall)], axis=-1)
