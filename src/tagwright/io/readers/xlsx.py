"""Excel workbooks. The sheet whose header has the most known columns is read."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from tagwright.errors import DataError
from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.header import HEADER_WITHIN, Header, find_header, likeliest
from tagwright.io.readers.limits import MAX_CELLS, TOO_PACKED, too_packed
from tagwright.io.readers.source import Records, shown

if TYPE_CHECKING:
    from polars import DataFrame

_FILLED_CELL = re.compile(rb'<(?:\w++:)?c\s[^<>]*?\br="([A-Z]{1,7})(\d{1,10})"[^<>/]*+>')
_ERROR_CELL = re.compile(rb'<(?:\w++:)?c r="(\w++)"[^<>]*? t="e"')
_DAMAGED = "the workbook is damaged or cut short; copy it again, or save it again as xlsx or CSV"


def claims(file: File) -> bool:
    return file.head.startswith(b"PK\x03\x04")


def records(file: File, schema: Schema) -> Records:
    file.account.unit = "row"
    content = file.stream.read()
    _check_archive(file, content)
    sheets = _sheets(file, content)
    tops = {name: top for name, sheet in sheets.items() if (top := _top(sheet, schema))}
    if not tops:
        return
    name = max(tops, key=lambda name: likeliest(tops[name]).fields)
    if len(tops) > 1:
        file.note(f"of {len(tops)} sheets, only {shown(name)} is read")
    header = find_header(file, tops[name], schema)
    for number, cells in _rows(sheets[name]):
        if number > header.line and header.is_above(cells):
            yield number, header.record(cells)


def _top(sheet: "DataFrame", schema: Schema) -> list[Header]:
    return [Header.of(number, cells, schema) for number, cells in islice(_rows(sheet), HEADER_WITHIN)]


def _rows(sheet: "DataFrame") -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        if any(cells := [cell.strip() if cell else "" for cell in row]):
            yield number, cells


def _sheets(file: File, content: bytes) -> dict[str, "DataFrame"]:
    """The visible ones, as text. Blank rows on top stay, so that rows keep their numbers."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        )
        return {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    except fastexcel.FastExcelError:
        raise file.error(_DAMAGED) from None


def _check_archive(file: File, content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise file.error(
                    "is a zip file but not an xlsx workbook; unpack it, or save it as xlsx or CSV"
                )
            if too_packed(len(content), sum(part.file_size for part in archive.infolist())):
                raise file.error(TOO_PACKED)
            for name in archive.namelist():
                xml = archive.read(name)  # This checks its checksum and its stated size.
                if name.startswith("xl/worksheets/"):
                    _check_sheet(file, xml)
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise file.error(_DAMAGED) from None


def _check_sheet(file: File, xml: bytes) -> None:
    """fastexcel allocates the whole rectangle, which one stray cell can make larger than any memory."""
    columns, height = set(), 0
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
    if width * height > MAX_CELLS:
        raise file.error(
            f"a sheet reaches {last.decode()}{height}, which is more than {MAX_CELLS:,} cells; "
            "clear the stray cells, or save it as CSV"
        )
    if b't="e"' in xml and (errors := _ERROR_CELL.findall(xml)):
        file.note(f"formula errors are read as empty cells: {len(errors):,}, from {errors[0].decode()}")
