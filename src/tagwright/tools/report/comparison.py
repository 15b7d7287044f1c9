"""The page of `compare --report`: a comparison's tables, with accuracy plotted against time and k."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from tagwright.core.bootstrap import Metric
from tagwright.tools.compare import tables
from tagwright.tools.compare.comparison import Comparison, MethodResult
from tagwright.tools.report.page import AMBER, BLUE, GREY, load_template, page_kind, render_chart, write_page

COMPARISON_PAGE = page_kind("comparison")

_MIN_KS_FOR_CURVE = 4
_MAX_LABEL_CHARACTERS = 24
_LABEL_OFFSETS = [(side * 7, rise) for rise in (0, 9, -9, 18, -18, 27, -27, 36, -36) for side in (1, -1)]
"""Where a label may stand, in points from its dot, the nearest first."""


def write_comparison_report(
    path: Path, comparison: Comparison, data_names: list[str], overwrite: bool
) -> None:
    """Write the page. `data_names` are only shown in its heading."""
    results, metric, ks = comparison.finished, comparison.conditions.metric, comparison.conditions.ks
    page = load_template("comparison.html").render(
        data_names=data_names,
        description=tables.describe_splits(comparison),
        seed=comparison.conditions.runtime.seed,
        metric=str(metric),
        several_splits=len(comparison.splits.folds) > 1,
        accuracy=tables.tabulate_accuracy(comparison),
        costs=tables.tabulate_costs(comparison),
        differences=tables.tabulate_differences(comparison),
        remarks=tables.list_remarks(comparison),
        training_chart=_plot_against_time(results, metric, "train_seconds", "training, s"),
        latency_chart=_plot_against_time(results, metric, "latency_seconds", "one post, ms", unit=1e-3),
        depth_chart=_plot_against_k(results, metric, ks) if len(ks) >= _MIN_KS_FOR_CURVE else None,
        difference_chart=_plot_differences(results, metric) if len(results) > 1 else None,
    )
    write_page(path, page, COMPARISON_PAGE, overwrite)


def _plot_against_time(
    results: Sequence[MethodResult], metric: Metric, cost: str, caption: str, unit: float = 1
) -> str:
    """Plot the metric against one of the costs. The methods on the Pareto front are blue."""
    points = [(max(result.costs[cost] / unit, 1e-6), result.means[str(metric)]) for result in results]
    front = {point for point in points if not any(x <= point[0] and y > point[1] for x, y in points)}

    def draw(axes: Axes) -> None:
        for result, point in zip(results, points, strict=True):
            deviation, colour = result.deviations.get(str(metric)), BLUE if point in front else AMBER
            axes.errorbar(*point, deviation, fmt="o", markersize=5, elinewidth=1, color=colour)
        times = [time for time, _ in points]
        axes.set(xscale="log", xlim=(min(times) / 2, max(times) * 2.5), xlabel=caption, ylabel=str(metric))
        axes.margins(y=0.12)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(times) < 60 * min(times) else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(which="minor", length=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _label_points(axes, [_shorten(result.label) for result in results], points)

    return render_chart(draw, (5.2, 3.5 if len(results) < 10 else 4.8), _join_labels(results))


def _plot_against_k(results: Sequence[MethodResult], metric: Metric, ks: Sequence[int]) -> str:
    """Plot the metric at each k. The legend is in the order of the lines' heights."""
    values = {each.label: [each.means[str(Metric(metric.name, k))] for k in ks] for each in results}

    def draw(axes: Axes) -> None:
        labels, lines = sorted(values, key=lambda label: -sum(values[label])), []
        for index, label in enumerate(labels):  # The colours repeat after ten lines, so the style changes.
            lines += axes.plot(ks, values[label], ("o-", "s--", "^:")[index // 10 % 3], markersize=3)
        axes.set(xticks=ks, xlabel="k", ylabel=f"{metric.name}@k")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(lines, list(map(_shorten, labels)), loc="outside right upper")

    return render_chart(draw, (10.4, 4.8), _join_labels(results))


def _plot_differences(results: Sequence[MethodResult], metric: Metric) -> str:
    baseline, *others = results

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=GREY, linewidth=1, linestyle="--")
        for row, result in enumerate(others):
            gap = result.differences[metric]
            colour = GREY if not gap.is_significant else BLUE if gap.difference > 0 else AMBER
            axes.plot([100 * gap.low, 100 * gap.high], [row, row], color=colour)
            axes.plot(100 * gap.difference, row, "o", markersize=5, color=colour)
        axes.set_yticks(range(len(others)), [_shorten(result.label) for result in others])
        axes.set_ylim(len(others) - 0.5, -0.5)
        axes.set_xlabel(f"points of {metric} against {_shorten(baseline.label)}")

    return render_chart(draw, (10.4, 0.7 + 0.27 * len(others)), _join_labels(results))


def _label_points(axes: Axes, labels: list[str], points: list[tuple[float, float]]) -> None:
    """Put each label at the nearest offset where it overlaps the fewest dots and labels."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    occupied = [Bbox([dot - 4, dot + 4]) for dot in axes.transData.transform(points)]
    for label, point in zip(labels, points, strict=True):
        text = axes.annotate(label, point, (0, 0), textcoords="offset points", va="center", fontsize=8)
        text.set_bbox({"color": "white", "pad": 0.5})  # Hides the grid line behind it.
        options = []
        for offset in _LABEL_OFFSETS:
            text.set(position=offset, ha="left" if offset[0] > 0 else "right")
            box = text.get_window_extent()
            is_outside = not (axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max))
            options.append((box.count_overlaps(occupied) + is_outside, offset, box))
        _, offset, box = min(options, key=lambda option: option[0])
        text.set(position=offset, ha="left" if offset[0] > 0 else "right")
        occupied.append(box)
        if offset[1]:
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
            axes.annotate("", point, offset, textcoords="offset points", arrowprops=line)


def _join_labels(results: Sequence[MethodResult]) -> str:
    return "".join(result.label for result in results)


def _shorten(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_CHARACTERS else f"{label[: _MAX_LABEL_CHARACTERS - 1]}…"
