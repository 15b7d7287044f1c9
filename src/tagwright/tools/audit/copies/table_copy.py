"""CSV and TSV, and a workbook's sheet as CSV."""

import csv
import io
import re
from collections.abc import Mapping

from tagwright.io.readers import xlsx
from tagwright.io.readers.delimited import cells_of
from tagwright.io.spreadsheet import guarded
from tagwright.tools.audit.copies.original import Original, Splice, line_starts
from tagwright.tools.audit.copies.tag_strings import TagStrings
from tagwright.tools.audit.corrections import Change


def corrected(original: Original, changes: Mapping[int, Change], strings: TagStrings) -> bytes:
    text, delimiter = original.text(), original.file.account.delimiter or ","
    starts = [*line_starts(text), len(text)]
    above = (cells_of(text[starts[at] : starts[at + 1]], delimiter) for at in range(original.places[0] - 1))
    column = [names for names in above if original.tag_column in names][-1].index(original.tag_column)
    between = re.escape(delimiter)
    cell = rf""" *+(?>"(?>(?:[^"]++|"")*)"[^\S{between}\r\n]*|(?!")[^{between}\r\n]*)"""
    any_cell = rf"[^{between}\r\n]*"  # Many programs write TSV with no quoting at all.
    quoted, unquoted = (
        re.compile(rf"(?:{each}{between}){{{column}}}({each})(?:{between}{each})*(?![^\r\n])")
        for each in (cell, any_cell)
    )

    def splice(row: int) -> Splice:
        start = starts[original.places[row] - 1]
        found = quoted.match(text, start) or unquoted.match(text, start)
        assert found is not None
        old, new = found[1].strip(), strings.corrected(row, changes[row])
        bare = old.removeprefix('"')
        if not bare.startswith(tuple("=+-@")):  # Or else this file's cells go unguarded.
            new = guarded(new)
        needs_quotes = bare != old or not (new or column) or re.search(rf'[{between}"\r\n]', new)
        if needs_quotes and found.re is quoted:
            new = '"' + new.replace('"', '""') + '"'
        at = found.start(1) + found[1].find(old)
        return at, at + len(old), new

    return original.spliced(text, map(splice, changes))


def sheet_as_csv(original: Original, changes: Mapping[int, Change], strings: TagStrings) -> bytes:
    cells = {original.places[row]: strings.corrected(row, change) for row, change in changes.items()}
    table = io.StringIO()
    writer = csv.writer(table)
    for place, record in xlsx.records(original.loaded.open(), original.loaded.options.post_schema):
        if not table.tell():
            writer.writerow(map(guarded, filter(None, record)))
        row = {**record, original.tag_column: cells[place]} if place in cells else record
        writer.writerow(guarded(cell) for name, cell in row.items() if name)
    return table.getvalue().encode("utf-8-sig")  # Without the mark, Excel takes it for cp1252.
