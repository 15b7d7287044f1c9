"""The CSV file of findings: as it is written, and as it comes back from its reviewer."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tagwright.core.files import is_stream
from tagwright.errors import SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.readers import ReadOptions, delimited, xlsx
from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.source import shown
from tagwright.io.spreadsheet import guarded_row, unguarded
from tagwright.tools.audit.files import Loaded
from tagwright.tools.audit.mangling import is_fragile
from tagwright.tools.audit.marks import marked_rows
from tagwright.tools.audit.reasons import SOUND

COLUMNS = ("id", "tag", "finding", "score", "reason")
DOUBTFUL, MISSING = "doubtful", "missing"

_FINDINGS = Kind("a file of findings", "findings.csv")
_REMEDY = "give the CSV file that `tagwright audit -o` wrote, with its columns id, tag and finding"
_SCHEMA = Schema({name: (name,) for name in COLUMNS}, _REMEDY)
_TURN_DOWN = "but every row in the file would be applied; delete the rows that you turn down"
_OTHER_FILES = (b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF", b"<", b"{")


class Finding(NamedTuple):
    row: int
    """Among all the posts, from 0."""
    address: str
    heading: str
    tag: str
    kind: str
    score: float
    reason: str


class KeptRow(NamedTuple):
    """Its cells as they came back."""

    place: str
    address: str
    tag: str
    kind: str
    scored: bool
    sound: bool
    """Whether it was listed only because of `--all`."""
    heading: str
    """The post's, where the reason still quotes it."""
    spelling: str
    """The tag's, likewise."""


def check_findings_path(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    check_output(path, _FINDINGS, overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() != ".csv" and not is_stream(path):
        raise SettingsError(f"findings are written as CSV, so -o {path} must end in .csv")


def write_findings(path: Path, findings: Iterable[Finding], overwrite: bool) -> None:
    text = "".join(f"{line}\r\n" for line in csv_lines(findings))
    with open_output(path, _FINDINGS, overwrite=overwrite) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def csv_lines(findings: Iterable[Finding]) -> Iterator[str]:
    yield ",".join(COLUMNS)
    yield from map(csv_line, findings)


def csv_line(finding: Finding) -> str:
    # A spreadsheet leaves a sentence alone, so what is quoted there can vouch for the other cells.
    reason = finding.reason
    reason += f' Tag: "{finding.tag}".' if is_fragile(finding.tag) else ""
    reason += f' Post: "{finding.heading}"' if finding.heading else ""
    return guarded_row((finding.address, finding.tag, finding.kind, f"{finding.score:.6g}", reason))


def read_kept_rows(path: Path, encoding: str | None) -> list[KeptRow]:
    """Read the findings that a reviewer left in the file. `encoding` serves where UTF-8 does not.

    A row that is marked in any way is refused. A mark such as "x" or "keep" may mean either verdict.
    """
    loaded = Loaded.read(path, ReadOptions())
    file, rows = _opened(loaded, encoding), []
    is_workbook = xlsx.claims(file)
    # The workbook is read first, because that checks it for damage.
    records = list((xlsx if is_workbook else delimited).records(file, _SCHEMA))
    marks = marked_rows(loaded.content) if is_workbook else {}
    for line, record in records:
        columns = _SCHEMA.match(record)
        if lacking := [name for name in COLUMNS[:3] if name not in columns]:
            raise file.error(f"has no column {lacking[0]}; {_REMEDY}")
        cells = {name: record[column] for name, column in columns.items()}
        if is_workbook:
            cells = {name: unguarded(cell) for name, cell in cells.items()}
        if not any(cells.values()):
            continue
        if line in marks:
            raise file.error(f"is {marks[line]}, {_TURN_DOWN}, and restore the others", line)
        for name, cell in record.items():
            if cell and name not in columns.values():
                column = f"the added column {shown(name)}" if name else "a column with no name"
                raise file.error(f"has {shown(cell)} in {column}, {_TURN_DOWN}, and then that column", line)
        rows.append(_kept_row(file, line, cells))
    return rows


def _opened(loaded: Loaded, encoding: str | None) -> File:
    if loaded.content.startswith(_OTHER_FILES):
        raise loaded.open().error(f"is neither CSV nor xlsx; {_REMEDY}")
    try:
        loaded.content.decode(json.detect_encoding(loaded.content))
    except UnicodeDecodeError:
        # What Excel calls CSV. A wrong guess does no harm, since every cell is then looked up in the data.
        loaded = replace(loaded, options=ReadOptions(encoding=encoding or "cp1252"))
    return loaded.open()


def _kept_row(file: File, line: int, cells: dict[str, str]) -> KeptRow:
    if empty := [name for name in COLUMNS[:3] if not cells[name]]:
        raise file.error(f"has no {empty[0]}; fill it in, or delete the whole row", line)
    if (kind := cells["finding"].lower()) not in (DOUBTFUL, MISSING):
        raise file.error(
            f"the finding {shown(cells['finding'])} is neither {DOUBTFUL} nor {MISSING}; "
            "to turn a finding down, delete its row",
            line,
        )
    heading, spelling = (re.search(f'{name}: "([^"]*)"', cells.get("reason", "")) for name in ("Post", "Tag"))
    return KeptRow(
        f"{file.name}, {file.place(line)}",
        cells["id"],
        cells["tag"],
        kind,
        bool(cells.get("score")),
        cells.get("reason", "").startswith(SOUND),
        heading[1] if heading else "",
        spelling[1] if spelling else "",
    )
