"""The findings, and their CSV file: as it is written, and as it comes back from a reviewer."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import Posts
from tagwright.io.files import File, open_file
from tagwright.io.formats.csv import CsvReader, format_csv_row, unescape_cell
from tagwright.io.formats.xlsx import XlsxReader, find_marked_rows
from tagwright.io.inputs import quote
from tagwright.io.outputs import OutputKind
from tagwright.io.schema import ReadOptions, Schema
from tagwright.tools.audit.spreadsheets import would_be_converted

COLUMNS = ("id", "tag", "finding", "score", "reason")
DOUBTFUL, MISSING = "doubtful", "missing"
MIN_SCORES = {DOUBTFUL: 0.3, MISSING: 0.5}
"""The lowest score at which a finding of each kind is worth a reviewer's time."""
PROBABLY_RIGHT = "Probably right."
"""The start of the reason for a tag that is listed only because of `--all`."""

FINDINGS_FILE = OutputKind("a file of findings", "findings.csv", suffixes=(".csv",))
_REQUIRED_COLUMNS = COLUMNS[:3]
_REMEDY = "give the CSV file that `tagwright audit -o` wrote, with its columns id, tag and finding"
_SCHEMA = Schema({name: (name,) for name in COLUMNS}, _REMEDY)
_DELETE_ROWS = "but every row in the file would be applied; delete the rows that you turn down"
_OTHER_FORMATS = (b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF", b"<", b"{")


class Finding(NamedTuple):
    """A tag that should perhaps be removed from a post, or added to it.

    Attributes:
        row: The post's index among all the posts.
        reference: What the `id` column calls the post.
        heading: The post's title or first words.
        tag: A doubtful tag as the post spells it, or a missing one in its commonest spelling.
        kind: `DOUBTFUL` or `MISSING`.
        score: From 0 to 1, where higher is surer.
        reason: The evidence, in words.
    """

    row: int
    reference: str
    heading: str
    tag: str
    kind: str
    score: float
    reason: str


class Audit(NamedTuple):
    """All the posts, how many of them and of their tags were judged, and the findings, surest first."""

    posts: Posts
    n_tagged_posts: int
    n_tags: int
    findings: list[Finding]

    def likely_findings(self) -> list[Finding]:
        """Return the findings without those that only `--all` lists."""
        return [finding for finding in self.findings if finding.score >= MIN_SCORES[finding.kind]]


class ReviewedRow(NamedTuple):
    """A row that the reviewer kept or added. A spreadsheet may have changed its `reference` and `tag`.

    Attributes:
        place: The file and the line, for messages.
        has_score: Whether it has a score, which a row that the reviewer added does not.
        is_probably_right: Whether it was listed only because of `--all`.
        quoted_heading: The post's heading, if the reason still quotes it.
        quoted_tag: The tag, if the reason quotes it.
    """

    place: str
    reference: str
    tag: str
    kind: str
    has_score: bool
    is_probably_right: bool
    quoted_heading: str
    quoted_tag: str


def format_findings(findings: Iterable[Finding]) -> Iterator[str]:
    """Yield the lines of the CSV file, without their endings."""
    yield ",".join(COLUMNS)
    yield from map(format_finding, findings)


def format_finding(finding: Finding) -> str:
    # A spreadsheet leaves a sentence alone, so what the reason quotes can restore the other cells.
    reason = finding.reason
    reason += f' Tag: "{finding.tag}".' if would_be_converted(finding.tag) else ""
    reason += f' Post: "{finding.heading}"' if finding.heading else ""
    return format_csv_row((finding.reference, finding.tag, finding.kind, f"{finding.score:.6g}", reason))


def read_reviewed_rows(path: Path, encoding: str | None) -> list[ReviewedRow]:
    """Read the rows that a reviewer left in a CSV or xlsx file. `encoding` serves if it is not Unicode.

    Raises:
        DataError: A row is incomplete, or is marked in some way. A mark such as "x" may mean either verdict.
    """
    file, content = _load(path, encoding)
    is_workbook = XlsxReader().recognises(file)
    # A workbook's cells are read before its marks, because that checks it for damage.
    records = list((XlsxReader() if is_workbook else CsvReader()).read_table(file, _SCHEMA))
    marks = find_marked_rows(content) if is_workbook else {}
    rows = []
    for line, record in records:
        columns = _SCHEMA.match(record)
        if absent := [name for name in _REQUIRED_COLUMNS if name not in columns]:
            raise file.error(f"has no column {absent[0]}; {_REMEDY}")
        cells = {name: record[column] for name, column in columns.items()}
        if is_workbook:
            cells = {name: unescape_cell(cell) for name, cell in cells.items()}
        if not any(cells.values()):
            continue
        if line in marks:
            raise file.error(f"is {marks[line]}, {_DELETE_ROWS}, and restore the others", line)
        for name, cell in record.items():
            if cell and name not in columns.values():
                column = f"the added column {quote(name)}" if name else "a column with no name"
                raise file.error(f"has {quote(cell)} in {column}, {_DELETE_ROWS}, and then that column", line)
        rows.append(_parse_row(file, line, cells))
    return rows


def _load(path: Path, encoding: str | None) -> tuple[File, bytes]:
    with open_file(path, ReadOptions()) as file:
        content = file.stream.read()
    if path.is_dir():
        raise file.error("is a folder; name a file")
    if content.startswith(_OTHER_FORMATS):
        raise file.error(f"is neither CSV nor xlsx; {_REMEDY}")
    try:
        content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        # Excel's plain CSV is cp1252. A wrong guess does no harm, since each cell is looked up in the data.
        return file.with_content(content, ReadOptions(encoding=encoding or "cp1252")), content
    return file.with_content(content), content


def _parse_row(file: File, line: int, cells: dict[str, str]) -> ReviewedRow:
    if empty := [name for name in _REQUIRED_COLUMNS if not cells[name]]:
        raise file.error(f"has no {empty[0]}; fill it in, or delete the whole row", line)
    if (kind := cells["finding"].lower()) not in (DOUBTFUL, MISSING):
        problem = f"the finding {quote(cells['finding'])} is neither {DOUBTFUL} nor {MISSING}"
        raise file.error(f"{problem}; to turn a finding down, delete its row", line)
    reason = cells.get("reason", "")
    heading, tag = (re.search(f'{label}: "([^"]*)"', reason) for label in ("Post", "Tag"))
    return ReviewedRow(
        place=f"{file.name}, {file.locate(line)}",
        reference=cells["id"],
        tag=cells["tag"],
        kind=kind,
        has_score=bool(cells.get("score")),
        is_probably_right=reason.startswith(PROBABLY_RIGHT),
        quoted_heading=heading[1] if heading else "",
        quoted_tag=tag[1] if tag else "",
    )
