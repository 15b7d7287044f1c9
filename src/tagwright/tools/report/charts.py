"""The style of the reports' charts, and how one becomes an image inside a page."""

import base64
import io
import warnings
from collections.abc import Callable

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, AMBER, GREY, _LIGHT_GREY = "#2b5fad", "#e0962d", "#5d6675", "#e4e7ec"
_STYLE = {
    "svg.hashsalt": "tagwright",  # Otherwise each run would draw new ids.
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
    **dict.fromkeys(("grid.color", "axes.edgecolor"), _LIGHT_GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), GREY),
}


def render_chart(draw: Callable[[Axes], None], size: tuple[float, float], labels: str = "") -> str:
    """Return a chart as an SVG data URI.

    Args:
        draw: Draws the chart on the axes that it is given.
        size: The width and height in inches.
        labels: Any text of the user's in the chart. Our font lacks many scripts, so unless this is ASCII
            the browser draws the text.
    """
    svg, font = io.BytesIO(), {"svg.fonttype": "path" if labels.isascii() else "none"}
    with style.context(_STYLE | font, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None}, transparent=True)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
