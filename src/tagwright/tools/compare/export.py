"""A comparison as one table in a file: a row for each method that finished, with every metric at every k."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tagwright.core.atomic import is_stream
from tagwright.engine.evaluation import is_share
from tagwright.errors import SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.spreadsheet import guarded_row
from tagwright.tools.compare.summary import Comparison, Result

_HEADING = r"(?:cold )?\w+@\d+(?: sd)?(?: \(\\?%\))?"
_FIGURE = r"\d+\.\d\d(?:\d\d)?"
_CELL = rf"{_FIGURE}(?: (?:±|\$\\pm\$) {_FIGURE})?"
_LABEL = r"[\w+\\'-]+"
_FORMS = {
    ".csv": rf"method(?:,{_HEADING})+\n(?:{_LABEL}(?:,{_CELL})+\n)+",
    ".md": rf"\| method \|(?: {_HEADING} \|)+\n\| --- \|(?: ---: \|)+\n(?:\| {_LABEL} \|(?: {_CELL} \|)+\n)+",
    ".tex": rf"\\begin\{{tabular\}}\{{lr+\}}\n\\hline\nmethod(?: & {_HEADING})+ \\\\\n\\hline\n"
    rf"(?:{_LABEL}(?: & {_CELL})+ \\\\\n)+\\hline\n\\end\{{tabular\}}\n",
}
_LARGEST_TABLE = 1 << 24


def _holds_table(path: Path) -> bool:
    with path.open(encoding="utf-8", newline="") as file:
        text = file.read(_LARGEST_TABLE)
    # A table that someone made by hand has only a few of the metrics.
    has_all = all(f"{name}@" in text for name in ("F1", "PSP", "PSnDCG"))
    return has_all and bool(re.fullmatch(_FORMS.get(path.suffix.lower(), ""), text))


_TABLE = Kind("an unedited table of a comparison", "table.csv", _holds_table, checksummed=True)


def check_table_path(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    check_output(path, _TABLE, overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() not in _FORMATS and not is_stream(path):
        raise SettingsError(f"cannot tell which table to write to {path}; end its name in .csv, .md or .tex")


def write_table(path: Path, comparison: Comparison, overwrite: bool) -> None:
    lines = _FORMATS.get(path.suffix.lower(), _csv)(comparison.finished)
    with open_output(path, _TABLE, overwrite=overwrite) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def _csv(results: list[Result]) -> Iterator[str]:
    """Deviations have columns of their own, so that a spreadsheet sees numbers."""
    first = results[0]
    yield guarded_row(
        ["method", *map(_heading, first.means), *(_heading(key, " sd") for key in first.deviations)]
    )
    for result in results:
        figures = (_figure(*each) for each in (*result.means.items(), *result.deviations.items()))
        yield guarded_row([result.label, *figures])


def _markdown(results: list[Result]) -> Iterator[str]:
    heading, *rows = _grid(results, " ± ")
    for row in (heading, ["---", *["---:"] * (len(heading) - 1)], *rows):
        yield f"| {' | '.join(row)} |"


def _latex(results: list[Result]) -> Iterator[str]:
    grid = _grid(results, r" $\pm$ ")
    heading, *rows = (" & ".join(row).replace("%", r"\%") + r" \\" for row in grid)
    yield rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    yield from (r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}")


def _grid(results: list[Result], plus_minus: str) -> list[list[str]]:
    grid = [["method", *map(_heading, results[0].means)]]
    for result in results:
        cells = {key: _figure(key, mean) for key, mean in result.means.items()}
        for key, deviation in result.deviations.items():
            cells[key] += plus_minus + _figure(key, deviation)
        # Of the characters that a label may have, only this one is markup, in both languages.
        grid.append([result.label.replace("_", r"\_"), *cells.values()])
    return grid


def _heading(key: str, kind: str = "") -> str:
    return key + kind + " (%)" * is_share(key)


def _figure(key: str, value: float) -> str:
    return f"{100 * value:.2f}" if is_share(key) else f"{value:.4f}"


_FORMATS = {".csv": _csv, ".md": _markdown, ".tex": _latex}
