"""Charts as SVG data URIs. They hold numbers, fixed words and methods' labels, but no tags or posts."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tagwright.core.metrics.calibration import Reliability
from tagwright.tools.report.findings import Cut, Tally

Data = ParamSpec("Data")

BLUE, AMBER, GREY, _RULE = "#2b5fad", "#e0962d", "#5d6675", "#e4e7ec"
_STYLE = {
    "svg.hashsalt": "tagwright",  # Or else each run would draw new ids.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelpad": 7,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "legend.frameon": False,
    "lines.linewidth": 2,
    **dict.fromkeys(("grid.color", "axes.edgecolor"), _RULE),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), GREY),
}


def picture(draw: Callable[[Axes], None], size: tuple[float, float] = (5.2, 3.5), labels: str = "") -> str:
    """Our font lacks many scripts, so where the user's `labels` may need one, the browser draws the text."""
    svg, lettering = io.BytesIO(), {"svg.fonttype": "path" if labels.isascii() else "none"}
    with style.context(_STYLE | lettering, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None}, transparent=True)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _chart(draw: Callable[Concatenate[Axes, Data], None]) -> Callable[Data, str]:
    """From a function that draws shares on given axes, to one that returns the picture."""

    @wraps(draw)
    def chart(*data: Data.args, **named: Data.kwargs) -> str:
        def with_scale(axes: Axes) -> None:
            draw(axes, *data, **named)
            axes.set_ylim(0, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.figure.legend(loc="outside upper left", ncols=2)

        return picture(with_scale)

    return chart


@_chart
def frequency_chart(axes: Axes, bands: list[Tally]) -> None:
    places = np.arange(len(bands))
    axes.bar(places - 0.19, [band.recall or 0 for band in bands], 0.36, color=BLUE, label="recall")
    axes.bar(places + 0.19, [band.precision or 0 for band in bands], 0.36, color=AMBER, label="precision")
    axes.set_xticks(places, [band.name for band in bands])
    axes.set_xlabel("training posts with the tag")


@_chart
def coverage_chart(axes: Axes, cuts: list[Cut]) -> None:
    precisions = [cut.precision for cut in cuts]
    axes.plot([cut.recall for cut in cuts], precisions, color=BLUE, label="true tags found")
    axes.plot([cut.posts for cut in cuts], precisions, color=AMBER, label="posts with a suggestion")
    axes.set(xlim=(0, 1.02), xlabel="coverage", ylabel="precision")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


@_chart
def calibration_chart(axes: Axes, reliability: Reliability) -> None:
    axes.plot(reliability.mean_scores, reliability.precisions, "o-", color=BLUE, label="this model")
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, zorder=1, label="perfectly calibrated")
    axes.set(xlim=(0, 1.02), xlabel="mean score", ylabel="right")
