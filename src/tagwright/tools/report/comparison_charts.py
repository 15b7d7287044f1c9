"""A comparison's charts."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from tagwright.core.metrics.bootstrap import Metric
from tagwright.tools.compare.summary import Result
from tagwright.tools.report.charts import AMBER, BLUE, GREY, picture

_LONGEST_LABEL = 24
_PLACES = [(side * 7, rise) for rise in (0, 9, -9, 18, -18, 27, -27, 36, -36) for side in (1, -1)]
"""Where a label may stand, in points from its dot, the nearest first."""


def time_chart(results: Sequence[Result], metric: Metric, cost: str, caption: str, unit: float = 1) -> str:
    """Accuracy against one of the costs. The methods that none beats on both are blue."""
    points = [(max(result.costs[cost] / unit, 1e-6), result.means[str(metric)]) for result in results]
    front = {one for one in points if not any(x <= one[0] and y > one[1] for x, y in points)}

    def draw(axes: Axes) -> None:
        for result, point in zip(results, points, strict=True):
            spread, colour = result.deviations.get(str(metric)), BLUE if point in front else AMBER
            axes.errorbar(*point, spread, fmt="o", markersize=5, elinewidth=1, color=colour)
        times = [time for time, _ in points]
        axes.set(xscale="log", xlim=(min(times) / 2, max(times) * 2.5), xlabel=caption, ylabel=str(metric))
        axes.margins(y=0.12)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(times) < 60 * min(times) else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(which="minor", length=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _name_dots(axes, [_short(result.label) for result in results], points)

    return picture(draw, (5.2, 3.5 if len(results) < 10 else 4.8), _labels(results))


def depth_chart(results: Sequence[Result], metric: Metric, ks: Sequence[int]) -> str:
    """The metric at each k. The legend is in the order of the lines' heights."""
    lines = {each.label: [each.means[str(Metric(metric.name, k))] for k in ks] for each in results}

    def draw(axes: Axes) -> None:
        labels, drawn = sorted(lines, key=lambda label: -sum(lines[label])), []
        for place, label in enumerate(labels):  # There are ten colours.
            drawn += axes.plot(ks, lines[label], ("o-", "s--", "^:")[place // 10 % 3], markersize=3)
        axes.set(xticks=ks, xlabel="k", ylabel=f"{metric.name}@k")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(drawn, list(map(_short, labels)), loc="outside right upper")

    return picture(draw, (10.4, 4.8), _labels(results))


def difference_chart(results: Sequence[Result], metric: Metric) -> str:
    baseline, *others = results

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=GREY, linewidth=1, linestyle="--")
        for row, result in enumerate(others):
            gap = result.differences[metric]
            colour = GREY if not gap.is_clear else BLUE if gap.difference > 0 else AMBER
            axes.plot([100 * gap.low, 100 * gap.high], [row, row], color=colour)
            axes.plot(100 * gap.difference, row, "o", markersize=5, color=colour)
        axes.set_yticks(range(len(others)), [_short(result.label) for result in others])
        axes.set(
            ylim=(len(others) - 0.5, -0.5), xlabel=f"points of {metric} against {_short(baseline.label)}"
        )

    return picture(draw, (10.4, 0.7 + 0.27 * len(others)), _labels(results))


def _labels(results: Sequence[Result]) -> str:
    return "".join(result.label for result in results)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def _name_dots(axes: Axes, labels: list[str], points: list[tuple[float, float]]) -> None:
    """Each label takes the nearest place where it hides the least."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    taken = [Bbox([dot - 4, dot + 4]) for dot in axes.transData.transform(points)]
    for label, point in zip(labels, points, strict=True):
        text = axes.annotate(label, point, (0, 0), textcoords="offset points", va="center", fontsize=8)
        text.set_bbox({"color": "white", "pad": 0.5})  # Hides the grid line behind it.
        options = []
        for place in _PLACES:
            text.set(position=place, ha="left" if place[0] > 0 else "right")
            box = text.get_window_extent()
            outside = not (axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max))
            options.append((box.count_overlaps(taken) + outside, place, box))
        _, place, box = min(options, key=lambda option: option[0])
        text.set(position=place, ha="left" if place[0] > 0 else "right")
        taken.append(box)
        if place[1]:
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
            axes.annotate("", point, place, textcoords="offset points", arrowprops=line)
