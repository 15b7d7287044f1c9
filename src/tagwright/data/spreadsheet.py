"""Keeping a CSV cell from being run as a formula, in a way that can be undone."""

import re

# Apostrophes count, so that a text that already looks guarded is guarded again, and reads back as it was.
_RISKY = re.compile(r"'*[=+\-@\s]")


def guarded(cell: str) -> str:
    return f"'{cell}" if _RISKY.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell
