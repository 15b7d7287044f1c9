"""Figures as Markdown, on standard output; what is happening, on standard error."""

import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path


def say(stage: str) -> None:
    print(f"{stage} ...", file=sys.stderr, flush=True)


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """The keys are the headings. The first column is aligned left, the others right."""
    headings = list(rows[0])
    lines = [headings, *([row[heading] for heading in headings] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{seconds * 1000:.{2 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:.{2 if seconds < 10 else 1}f} s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.{1 if size < 1e7 else 0}f} MB"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.2f}x"


def machine(threads: int) -> str:
    named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = named[1] if named else platform.machine()
    return f"{processor}, --threads {threads}, Python {platform.python_version()}."
