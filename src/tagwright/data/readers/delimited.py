"""CSV with a header, separated by commas, semicolons, tabs or pipes."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.source import MAX_RECORD, BadRow, File, Records, shown
from tagwright.data.spreadsheet import unguarded

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
"""Lines."""

Row = tuple[list[str], str]
"""Cells, and the text that they were read from."""


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: list[str]
    fields: int
    """How many of the names are known."""


def records(file: File, schema: Schema) -> Records:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    lines = file.lines()
    top = list(islice(lines, _HEADER_WITHIN))
    if not any(line.strip() for _, line in top):
        top = list(islice((numbered for numbered in lines if numbered[1].strip()), _HEADER_WITHIN))
    if not top:
        return iter(())
    header = _find_header(file, top, schema)
    below = chain((numbered for numbered in top if numbered[0] > header.line), lines)
    return file.parse(_rows(file, below, header), _RowReader(header))


def _find_header(file: File, top: list[tuple[int, str]], schema: Schema) -> Header:
    readings = [_as_header(number, line, schema) for number, line in top if line.strip()]
    best = _below_titles(readings)
    if not best.fields:
        start = shown(dict(top)[best.line].strip())
        raise file.error(f"{start} is not a header with a known column; {schema.remedy}", best.line)
    uses = Counter(best.names)
    for name in schema.match(best.names).values():
        if uses[name] > 1:
            raise file.error(f"two columns are named {shown(name)}; rename one", best.line)
    if best is not readings[0]:
        file.note(f"the header is on line {best.line}, and what is above it is left out")
    return best


def _below_titles(readings: list[Header]) -> Header:
    """A title may be "Tags", and a post's tag may be `time`, so one known name does not make a header."""
    best, widest = readings[0], 0
    for header in readings:
        width = sum(map(bool, header.names))
        if header.fields > best.fields and (width > widest or (header.fields > 2 and not best.fields)):
            best = header
        widest = max(widest, width)
    return best


def _as_header(number: int, line: str, schema: Schema) -> Header:
    def reading(delimiter: str) -> Header:
        names = [name.strip() for name in next(_reader([line], delimiter))]
        return Header(number, delimiter, names, len(schema.match(names)))

    return max(map(reading, _DELIMITERS), key=lambda header: (header.fields, len(header.names)))


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(file: File, lines: Iterable[tuple[int, str]], header: Header) -> Iterator[tuple[int, Row]]:
    """The rows that hold anything, but for the header again, as where files have been joined."""
    taken: list[str] = []
    start = size = 0

    def feed() -> Iterator[str]:
        nonlocal start, size
        for number, line in lines:
            start, size = (start, size + len(line)) if taken else (number, len(line))
            if size > MAX_RECORD:
                raise file.error(f"the row is longer than {MAX_RECORD:,} characters; close its quote", start)
            taken.append(line)
            yield line

    for cells in _reader(feed(), header.delimiter):
        trimmed = [cell.strip() for cell in cells]
        if any(trimmed) and (trimmed != header.names or len(trimmed) == 1):
            yield start, (trimmed, "".join(taken))
        taken.clear()


class _RowReader:
    def __init__(self, header: Header) -> None:
        self._names = header.names
        self._delimiter = header.delimiter
        self._width = max(at for at, name in enumerate(header.names, 1) if name)
        # The csv module's strict mode refuses a space after a closing quote, and without that mode a quote
        # left open swallows the next rows in silence. So the quoting is checked here.
        between = re.escape(header.delimiter)
        cell = rf""" *+(?>"(?>(?:[^"]++|"")*)"[^\S{between}\r\n]*|(?!")[^{between}\r\n]*)"""
        self._well_quoted = re.compile(rf"{cell}(?:{between}{cell})*[\r\n]*").fullmatch

    def __call__(self, row: Row) -> dict[str, str]:
        cells, text = row
        if '"' in text and not self._well_quoted(text):
            raise BadRow(
                'a quoted cell does not end at its closing quote; close it, and write " inside it as ""'
            )
        if any(cells[len(self._names) :]):
            raise BadRow(f"{self._miscount(cells)}; put quotes round a cell that holds {self._delimiter!r}")
        if len(cells) < self._width:
            raise BadRow(f"{self._miscount(cells)}; add the missing cells, or quote a cell of several lines")
        return dict(zip(self._names, map(unguarded, cells), strict=False))

    def _miscount(self, cells: list[str]) -> str:
        return f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {self._width}"
