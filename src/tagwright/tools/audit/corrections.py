"""Writing a corrected copy of the data, from the findings that a reviewer kept.

Where the format has an editor, only the changed tags differ from the original, and the copy is read back and
checked before it is written. Any other data is converted, and keeps only the posts' own fields.
"""

import gzip
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import Posts
from tagwright.errors import DataError, SettingsError
from tagwright.io.editors.base import CannotEdit, Changes, Editor
from tagwright.io.editors.cells import TableEditor
from tagwright.io.editors.original import Original
from tagwright.io.editors.registry import EDITORS, IN_PLACE
from tagwright.io.files import get_suffix, open_file
from tagwright.io.formats.csv import CsvReader
from tagwright.io.formats.xlsx import XlsxReader
from tagwright.io.inputs import quote
from tagwright.io.outputs import OutputKind, check_output, encode_lines, write_output
from tagwright.io.post_files import choose_format
from tagwright.io.read import read_posts
from tagwright.io.registry import detect_reader
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import parse_address
from tagwright.io.tag_cells import holds_triples
from tagwright.tools.audit.findings import read_reviewed_rows
from tagwright.tools.audit.matching import match_rows

logger = logging.getLogger(__name__)

_DATA_SUFFIXES = {".xlsx", ".arff", *(suffix for editor in EDITORS.values() for suffix in editor.suffixes)}


class CorrectionCounts(NamedTuple):
    """How many tags were removed and added, how many posts changed, and how many have no tag left."""

    n_removed: int
    n_added: int
    n_posts: int
    n_left_untagged: int


def apply_findings(
    data: Sequence[Path], findings: Path, output: Path, reading: ReadOptions, overwrite: bool = False
) -> CorrectionCounts:
    """Apply every row of a file of findings to a copy of the data. The original is never written to.

    Args:
        data: The files that were audited.
        findings: The reviewed findings, as CSV or xlsx.
        output: Where to write the copy, which is gzipped if the name ends in `.gz`.
        reading: How to read the data.
        overwrite: Whether the copy may replace any file.

    Raises:
        DataError: A row does not fit the data, or the file cannot hold the corrected tags.
        SettingsError: The output's place or suffix is wrong.
    """
    kind = OutputKind("a corrected copy", f"corrected{data[0].suffix}")
    check_output(output, kind, overwrite=overwrite, inputs=[*data, findings])
    if folder := next((path for path in data if path.resolve() in output.resolve().parents), None):
        raise SettingsError(f"-o {output} is inside the input {folder}; choose another place")
    if not (reviewed := read_reviewed_rows(findings, reading.encoding)):
        raise DataError(
            f"{findings} has no findings, so there is nothing to apply; keep the rows that are right"
        )

    posts, make_copy = _plan_copy(data, reading, output)
    changes = match_rows(reviewed, posts)
    content = make_copy(changes)
    if output.suffix.lower() == ".gz":
        content = gzip.compress(content, 6, mtime=0)
    write_output(output, content, kind, overwrite)

    if places := [row.place for row in reviewed if row.is_probably_right]:
        logger.warning(
            f"Tags removed although the audit took them to be right: {len(places):,}, from {places[0]}."
        )
    n_removed = sum(len(change.removed) for change in changes.values())
    n_added = sum(len(change.added) for change in changes.values())
    n_left_untagged = sum(not change.apply(posts.tag_lists()[row]) for row, change in changes.items())
    return CorrectionCounts(n_removed, n_added, len(changes), n_left_untagged)


def _plan_copy(
    data: Sequence[Path], reading: ReadOptions, output: Path
) -> tuple[Posts, Callable[[Changes], bytes]]:
    """Read the data, check the output's suffix, and return the posts and a function that makes the copy."""
    if len(data) == 1 and parse_address(data[0]):
        return _plan_conversion(read_posts(data, reading), "a site", output)
    if len(data) > 1 or data[0].is_dir():
        return _plan_conversion(read_posts(data, reading), "a folder or of several files", output)
    with open_file(data[0], reading) as file:
        reader, content = detect_reader(file), file.stream.read()
    if not (editor := EDITORS.get(type(reader))):
        if not data[0].is_file():
            raise DataError(f"{file.name}: {reader.name} cannot be corrected from a pipe; name a file")
        return _plan_conversion(read_posts(data, reading), reader.name, output)
    original = Original(file.with_content(content), content, reader)
    if holds_triples(original.file.report):
        return _plan_conversion(original.posts, "rows of a user, an item and a tag", output)
    # An export's posts, and nested tags, may also be had as plain JSON Lines.
    is_export = type(reader) in IN_PLACE and not issubclass(editor, TableEditor)
    if is_export and get_suffix(output) == ".jsonl":
        return _plan_conversion(original.posts, reader.name, output)
    if not original.has_plain_tags and (type(reader) not in IN_PLACE or get_suffix(output) == ".jsonl"):
        return _plan_conversion(original.posts, "tags that are nested or in several columns", output)
    own_suffix = None if isinstance(reader, XlsxReader) else get_suffix(data[0])
    if get_suffix(output) in _DATA_SUFFIXES - {*editor.suffixes, own_suffix}:
        suffix = editor.suffixes[0]
        raise SettingsError(f"a copy of {file.name} is {suffix}; use -o {_replace_suffix(output, suffix)}")
    return original.posts, partial(_edit, editor(original))


def _edit(editor: Editor, changes: Changes) -> bytes:
    original, file = editor.original, editor.original.file
    if "tags" not in file.report.columns:
        raise file.error("has no tags; name their column with --column tags=NAME")

    def refuse(row: int, reason: str) -> None:
        raise file.error(f"{reason}; delete that finding", original.lines[row])

    for row, change in changes.items():
        for tag in change.added:
            if reason := editor.check_tag(row, tag):
                refuse(row, f"{quote(tag)} cannot be added, since {reason}")
    try:
        content = editor.edit(changes, refuse)
    except CannotEdit as problem:
        raise file.error(f"{problem}; delete that finding") from None
    reader = CsvReader() if isinstance(original.reader, XlsxReader) else None
    if original.find_misread(content, changes, reader=reader):
        # The changes may have removed the cells from which the separator was inferred.
        reading = replace(file.options, tag_separator=editor.separator)
        if not editor.separator or original.find_misread(content, changes, reading, reader):
            raise file.error(
                "a copy with these tags would not read back as it should; save the data as JSON Lines first"
            )
        logger.warning(f"Read the copy with --tag-separator {editor.separator!r}.")
    if reader:
        logger.warning(
            "The copy holds the values in the sheet's named columns: no formulas, formatting or other sheets."
        )
    return content


def _plan_conversion(posts: Posts, origin: str, output: Path) -> tuple[Posts, Callable[[Changes], bytes]]:
    suffix = choose_format([posts])[0] if any(posts.tag_lists()) else ".jsonl"
    if get_suffix(output) != suffix:
        remedy = f"use -o {_replace_suffix(output, suffix)}"
        raise SettingsError(f"a copy of {origin} can hold only the posts' own fields, as {suffix}; {remedy}")
    return posts, partial(_convert, posts)


def _convert(posts: Posts, changes: Changes) -> bytes:
    corrected = _apply_changes(posts, changes)
    _, format_lines = choose_format([posts, corrected])
    logger.warning(
        "The copy holds the posts as tagwright reads them: without other columns, rows that are not "
        "posts, or HTML. Keep the original for those."
    )
    return encode_lines(format_lines(corrected))


def _apply_changes(posts: Posts, changes: Changes) -> Posts:
    tags = list(posts.tag_lists())
    for row, change in changes.items():
        tags[row] = change.apply(tags[row])
    return posts.with_column("tags", tags)


def _replace_suffix(path: Path, suffix: str) -> Path:
    is_gzipped = path.suffix.lower() == ".gz"
    return (path.with_suffix("") if is_gzipped else path).with_suffix(suffix + ".gz" * is_gzipped)
