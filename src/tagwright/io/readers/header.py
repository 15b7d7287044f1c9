"""A table's header, found below any title, and the rows that it names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tagwright.io.readers.fields import Schema
from tagwright.io.readers.source import Source, shown

HEADER_WITHIN = 30
"""Rows that are not blank."""


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    fields: int
    """How many of the names are known."""
    delimiter: str = ","

    @classmethod
    def of(cls, line: int, cells: Sequence[str], schema: Schema, delimiter: str = ",") -> "Header":
        names = [cell.strip() for cell in cells]
        return cls(line, names, len(schema.match(names)), delimiter)

    def is_above(self, cells: list[str]) -> bool:
        """Whether a row holds anything, but for the header again, as where files have been joined."""
        return any(cells) and (cells != self.names or len(cells) == 1)

    def record(self, cells: list[str]) -> dict[str, str]:
        """Return a row's cells by name. Under the name "" is the first filled cell of the unnamed columns."""
        record = dict(zip(self.names, cells, strict=False))
        if record.get("") == "":
            record[""] = next(
                (cell for name, cell in zip(self.names, cells, strict=False) if cell and not name), ""
            )
        return record


def find_header(source: Source, readings: list[Header], schema: Schema) -> Header:
    """Choose among the top rows, each read as if it were the header."""
    best = likeliest(readings)
    if not best.fields:
        start = shown(best.delimiter.join(best.names))
        raise source.error(f"{start} is not a header with a known column; {schema.remedy}", best.line)
    uses = Counter(best.names)
    for name in schema.match(best.names).values():
        if uses[name] > 1:
            raise source.error(f"two columns are named {shown(name)}; rename one", best.line)
    if best is not readings[0]:
        source.note(f"the header is on {source.place(best.line)}, and what is above it is left out")
    return best


def likeliest(readings: list[Header]) -> Header:
    """A title may be "Tags", and a post's tag may be `time`, so one known name does not make a header."""
    best, widest = readings[0], 0
    for header in readings:
        width = sum(map(bool, header.names))
        if header.fields > best.fields and (width > widest or (header.fields > 2 and not best.fields)):
            best = header
        widest = max(widest, width)
    return best
