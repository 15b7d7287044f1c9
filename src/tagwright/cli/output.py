"""Results to standard output and notes to standard error, with no way for a tag to steer the terminal."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# Controls, line separators, the marks that reverse the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(line: str) -> str:
    """With unsafe characters spelled as JSON spells them, which leaves a line of JSON its meaning."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def write_lines(lines: Iterable[str]) -> None:
    encoding = _encoding()
    for line in lines:
        sys.stdout.write(printable(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    sys.stdout.flush()


def write_json(values: Iterable[Any]) -> None:
    """A line for each value."""
    ascii_only = _encoding() != "utf-8"
    write_lines(json.dumps(value, ensure_ascii=ascii_only) for value in values)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def accuracy_line(held_out: dict[str, float]) -> str:
    posts = held_out.get("effective_posts", held_out["posts"])
    # Agresti and Coull's 95% interval, which unlike the usual one does not vanish where all or none is right.
    share = (held_out["P@1"] * posts + 2) / (posts + 4)
    margin = max(200 * math.sqrt(share * (1 - share) / (posts + 4)), 1)
    others = ", ".join(f"{key} {value:.0%}" for key, value in held_out.items() if key.endswith("@5"))
    return (
        f"P@1 {held_out['P@1']:.0%} (give or take {margin:.0f}), {others}. "
        f"Measured on {held_out['posts']:,} of the posts, each tagged by a trial model trained without it."
    )


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _encoding() -> str:
    return (sys.stdout.encoding or "utf-8").lower()
