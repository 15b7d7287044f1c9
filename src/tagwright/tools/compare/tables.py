"""A comparison in words and cells, for the terminal and the report alike."""

import statistics
from collections.abc import Iterator

from tagwright.core.metrics.bootstrap import Metric
from tagwright.methods.auto.roles import ROLES
from tagwright.tools.compare.contenders import Contender
from tagwright.tools.compare.summary import Comparison, Result
from tagwright.tools.running.known_tags import NONE_KNOWN, lacks_known_tags

Grid = list[list[str]]
"""A heading, then a row for each method."""

_WAYS = {
    "test": "the given test posts",
    "split-files": "the split files",
    "folds": "cross-validation",
    "held-out": "held-out posts that resemble future queries",
}


def description(comparison: Comparison) -> str:
    folds, conditions = comparison.splits.folds, comparison.conditions
    learnt, held = (round(statistics.fmean(map(len, side))) for side in zip(*folds, strict=True))
    about = "" if len({(len(fold.learnt), len(fold.held)) for fold in folds}) == 1 else "about "
    count = "1 split" if len(folds) == 1 else f"{len(folds):,} splits"
    threads = "1 thread" if conditions.threads == 1 else f"{conditions.threads} threads"
    revealed = " Some of each test post's tags were revealed." if conditions.reveal else ""
    return (
        f"By {_WAYS[comparison.splits.way]}: {count} of {about}{learnt:,} training and {held:,} test posts, "
        f"on {threads}.{revealed}"
    )


def accuracy_grid(comparison: Comparison) -> Grid:
    """In percent, with the standard deviation where there are several splits."""
    ks = comparison.conditions.ks
    keys = [*(f"P@{k}" for k in ks), *(f"{name}@{ks[-1]}" for name in ("R", "F1", "nDCG", "PSP"))]
    keys = list(dict.fromkeys([*keys, str(comparison.metric)]))
    rows = ([result.label, *(_accuracy(result, key) for key in keys)] for result in comparison.finished)
    return [["%", *keys], *rows]


def cost_grid(comparison: Comparison) -> Grid:
    rows = (
        [
            result.label,
            f"{_figure(result.costs['train_seconds'])} s",
            f"{_figure(result.costs['latency_seconds'] * 1e3)} ms",
            f"{_figure(result.costs['model_bytes'] / 1e6)} MB",
            f"{result.costs['peak_bytes'] / 1e6:,.0f} MB",
        ]
        for result in comparison.finished
    )
    return [["", "training", "one post", "model", "peak memory"], *rows]


def difference_grid(comparison: Comparison) -> Grid:
    """In points, with 95% intervals. A star marks one that leaves out 0."""
    baseline, *others = comparison.finished
    ks = comparison.conditions.ks

    metrics = list(dict.fromkeys([comparison.metric, Metric("P", ks[0]), Metric("PSP", ks[-1])]))
    rows = []
    for result in others:
        gaps = (result.differences[metric] for metric in metrics)
        rows.append([result.label, *(gap.in_points() + " *" * gap.is_clear for gap in gaps)])
    return [[f"against {baseline.label}", *map(str, metrics)], *rows]


def remarks(comparison: Comparison) -> list[tuple[str, str]]:
    """By label: what was set, what went wrong, and what a method had to say."""
    found = []
    for result in comparison.results:
        contender = result.contender
        settings = ", ".join(f"{key}={value}" for key, value in contender.given.items())
        if settings or contender.label.partition("+")[0] != contender.method.name:
            found.append((result.label, f"{contender.method.name} with {settings or 'its defaults'}"))
        if result.failure:
            found.append((result.label, f"{result.failure.status}: {result.failure.problem}"))
        found += [(result.label, note) for note in (*_pitfalls(contender, comparison), *result.notes())]
    return found


def _pitfalls(contender: Contender, comparison: Comparison) -> Iterator[str]:
    """Why its figures may not mean what they seem to."""
    if not comparison.conditions.reveal and lacks_known_tags(contender.method, [comparison.splits.test]):
        yield f"it {NONE_KNOWN}"
    for name in getattr(contender.settings, "include", ()):
        if name in ROLES:
            yield f"{name} is one of auto's usual sources; the setting omit={name} shows what it adds"


def _accuracy(result: Result, key: str) -> str:
    spread = f" ±{100 * result.deviations[key]:.2f}" if result.deviations else ""
    return f"{100 * result.means[key]:.2f}{spread}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
