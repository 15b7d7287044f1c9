"""CSV with a header, separated by commas, semicolons, tabs or pipes."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.header import HEADER_WITHIN, Header, find_header
from tagwright.io.readers.limits import MAX_RECORD, TOO_LONG
from tagwright.io.readers.source import BadRow, Records
from tagwright.io.spreadsheet import unguarded

Line = tuple[int, str]

_DELIMITERS = ",;\t|"
_MISQUOTED = 'a quoted cell does not end at its closing quote; close it, and write " inside it as ""'


def records(file: File, schema: Schema) -> Records:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    lines = dropwhile(lambda numbered: not numbered[1].strip(), file.lines())
    top = list(islice(lines, HEADER_WITHIN))
    if not top:
        return iter(())
    readings = [_as_header(number, line, schema) for number, line in top if line.strip()]
    header = find_header(file, readings, schema)
    file.account.delimiter = header.delimiter
    below = chain((numbered for numbered in top if numbered[0] > header.line), lines)
    return file.parse(_Rows(file, below, header), _RowReader(header, schema))


def cells_of(line: str, delimiter: str) -> list[str]:
    """For a format with no header and a row on each line, which has quotes only if a spreadsheet saved it."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _as_header(number: int, line: str, schema: Schema) -> Header:
    readings = (Header.of(number, next(_reader([line], sign)), schema, sign) for sign in _DELIMITERS)
    return max(readings, key=lambda header: (header.fields, len(header.names)))


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


class _Rows:
    """The trimmed cells of each row that holds anything."""

    def __init__(self, file: File, lines: Iterator[Line], header: Header) -> None:
        self._file, self._lines, self._header = file, lines, header
        self._taken: list[Line] = []
        self._again: deque[Line] = deque()
        self._size = self._retried = 0
        # The csv module's strict mode refuses a space after a closing quote, and without that mode a quote
        # left open swallows the next rows in silence. So the quoting is checked here.
        between = re.escape(header.delimiter)
        cell = rf""" *+(?>"(?>(?:[^"]++|"")*)"[^\S{between}\r\n]*|(?!")[^{between}\r\n]*)"""
        self._well_quoted = re.compile(rf"{cell}(?:{between}{cell})*[\r\n]*").fullmatch

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        for cells in _reader(iter(self._next_line, None), self._header.delimiter):
            start, text = self._taken[0][0], "".join([line for _, line in self._taken])
            if '"' in text and not self._well_quoted(text):
                cells = self._misquoted()
            self._taken.clear()
            trimmed = [cell.strip() for cell in cells]
            if self._header.is_above(trimmed):
                yield start, trimmed
        if self._again:  # An open quote ran to the end of the file, where the reader stops for good.
            yield from self

    def _next_line(self) -> str | None:
        numbered = self._again.popleft() if self._again else next(self._lines, None)
        if numbered is None:
            return None
        self._size = len(numbered[1]) + (self._size if self._taken else 0)
        self._taken.append(numbered)
        if self._size > MAX_RECORD:
            raise self._file.error(f"the row {TOO_LONG}; close its quote", self._taken[0][0])
        return numbered[1]

    def _misquoted(self) -> list[str]:
        """Give back the lines that the quote swallowed, though each only once, to stay linear in time."""
        (start, line), *swallowed = self._taken
        if swallowed and swallowed[0][0] <= self._retried:
            self._file.reject(f"{_MISQUOTED} (it runs to line {swallowed[-1][0]})", start)
            return []
        self._again.extendleft(reversed(swallowed))
        self._retried = max(self._retried, self._taken[-1][0])
        cells = line.split("\t")
        if self._header.delimiter == "\t" and len(cells) == len(self._header.names):
            return cells  # Many programs write TSV with no quoting at all.
        self._file.reject(_MISQUOTED, start)
        return []


class _RowReader:
    def __init__(self, header: Header, schema: Schema) -> None:
        self._names, self._record = header.names, header.record
        self._delimiter = header.delimiter
        self._width = max(at for at, name in enumerate(header.names, 1) if name)
        self._id_first = schema.match(header.names).get("id") == header.names[0]

    def __call__(self, cells: list[str]) -> dict[str, str]:
        if any(cells[len(self._names) :]):
            raise self._miscount(cells, f"put quotes round a cell that holds {self._delimiter!r}")
        if len(cells) < self._width:
            raise self._miscount(cells, "add the missing cells, or quote a cell of several lines")
        return self._record(list(map(unguarded, cells)))

    def _miscount(self, cells: list[str], remedy: str) -> BadRow:
        problem = f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {self._width}; {remedy}"
        # Any cell but the first may have moved.
        return BadRow(problem, unguarded(cells[0]) if self._id_first else "")
