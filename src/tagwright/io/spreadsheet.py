"""Keeping a CSV cell from being run as a formula or trimmed, in a way that can be undone."""

import csv
import io
import re
from collections.abc import Iterable

# Apostrophes count, so that a text that already looks guarded is guarded again, and reads back as it was.
_RISKY = re.compile(r"'*[=+\-@\s]")


def guarded(cell: str) -> str:
    if _ends_in_space(cell):
        return f"'{cell}'"
    return f"'{cell}" if _RISKY.match(cell) else cell


def guarded_row(cells: Iterable[str]) -> str:
    """A line of CSV, without its ending."""
    line = io.StringIO()
    csv.writer(line).writerow(map(guarded, cells))
    return line.getvalue().removesuffix("\r\n")


def unguarded(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    if cell.endswith("'") and _ends_in_space(cell):
        return cell[1:-1]
    return cell[1:] if _RISKY.match(cell) else cell


def _ends_in_space(cell: str) -> bool:
    return cell.rstrip("'")[-1:].isspace()
