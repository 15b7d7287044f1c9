"""JSON Lines, and JSON that is an array of objects or indented objects one after another.

Both are read an object at a time. An object may be a page that holds the posts inside: as a list at any
depth, as in an API's `{"items": [...]}`, or as columns, the way that pandas writes by default.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tagwright.errors import DataError
from tagwright.io.files import File
from tagwright.io.formats.json_pages import CONTENT_FIELDS, find_list_of_posts, is_list_of_objects, read_pages
from tagwright.io.inputs import BadRow, Record, Records, quote
from tagwright.io.layout import format_path
from tagwright.io.limits import MAX_DEPTH, MAX_RECORD_LENGTH, TOO_DEEP, TOO_LONG
from tagwright.io.reader import TableReader
from tagwright.io.schema import Schema


class Number(str):
    """A number in JSON, as it is spelt there."""

    __slots__ = ()


DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, strict=False)
"""Keeps numbers as they are spelt, so that the tag 1.10 is not 1.1, and allows a raw tab in a text."""

_EXAMPLE = '{"text": "...", "tags": ["..."]}'
_FLATTEN = f"{TOO_DEEP}; flatten it, as in {_EXAMPLE}"
_NOT_BLANK = re.compile(r"[^ \t\r\n]")
_BLOCK_LENGTH = 1 << 16
_MAX_ARRAY_LEVELS = 2  # `gh api --slurp` gives an array of pages.


class JsonLinesReader(TableReader):
    name = "JSON Lines"
    suffixes = (".jsonl", ".ndjson", ".json")
    start_pattern = r"\{(?![^\W\d]+\})"  # A transcript may start with `{laughs}`.
    has_post_per_line = True

    def read_table(self, file: File, schema: Schema) -> Records:
        return _unwrap(file, file.parse(file.nonblank_lines(), parse_object), schema)


class JsonReader(TableReader):
    name = "JSON"
    start_pattern = r"\["

    def recognises(self, file: File) -> bool:
        """Recognise an array of objects or of their pages, an empty array, and an indented object."""
        return bool(re.match(r'\[\s*(?:\[\s*)?\{\s*"|\[\s*\]\s*\Z|\{[ \t]*[\r\n]+\s*"', file.preview))

    def read_table(self, file: File, schema: Schema) -> Records:
        file.report.unit = "item"
        items = enumerate(_ItemScanner(file), 1)
        return _unwrap(file, file.parse(items, lambda item: _check_object(*item)), schema)


def parse_object(text: str) -> dict[str, Any]:
    """Decode one JSON object, or raise `BadRow`."""
    try:
        # `decode` spends as long on the white space round a short line as on the rest.
        value, end = DECODER.raw_decode(text) if text.startswith("{") else (None, 0)
        return _check_object(
            value if end and text[end:] in ("\n", "\r\n", "") else DECODER.decode(text), text
        )
    except json.JSONDecodeError as error:
        raise BadRow(
            f"{quote(text.strip())} is not JSON ({_describe(error)} at character {error.pos + 1}); "
            f"put one whole object on each line, such as {_EXAMPLE}"
        ) from None
    except RecursionError:
        raise BadRow(_FLATTEN) from None


def lift_metadata(record: Record, schema: Schema) -> Record:
    """Copy out of Annif's `metadata` object the title, the text and whatever `--column` names."""
    if not isinstance(metadata := record.get("metadata"), dict):
        return record
    wanted = ("title", "text", *schema.overrides)
    return {
        **{key: metadata[key] for field, key in schema.match(metadata).items() if field in wanted},
        **record,
    }


def is_too_deep(value: Any) -> bool:
    """Return whether lists and dicts are nested more than `MAX_DEPTH` deep."""
    level = [value]
    for _ in range(MAX_DEPTH):
        children = chain.from_iterable(item.values() if isinstance(item, dict) else item for item in level)
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _check_object(value: Any, text: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadRow(f"{quote(text.strip())} is not a JSON object; write one such as {_EXAMPLE}")
    if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(value):
        raise BadRow(_FLATTEN)
    return value


def _describe(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").lower()


def _unwrap(file: File, records: Records, schema: Schema) -> Records:
    """Return the records, or those inside them if they are pages."""
    first = list(islice(records, 2))
    if len(first) == 1 and (rows := _transpose(first[0][1], schema)):
        file.note("each key is read as a column, as pandas writes them")
        inner: Iterable[Record] = rows
    elif path := find_list_of_posts(file, [page for _, page in first], schema):
        file.note(f"the list under {quote(format_path(path))} is read")
        file.list_path = path
        inner = read_pages(file, (page for _, page in chain(first, records)), schema)
    else:
        return (
            (line, lift_metadata(record, schema) if "metadata" in record else record)
            for line, record in chain(first, records)
        )
    file.report.unit = "item"
    file.record_lines = []
    return enumerate(inner, 1)


def _transpose(table: Record, schema: Schema) -> list[Record]:
    """Return the rows of an object of columns, or nothing if it is not one."""
    columns = list(table.values())
    if len(columns) < 2 or not is_list_of_objects(columns) or not CONTENT_FIELDS & schema.match(table).keys():
        return []
    if any(len(path) > 1 for paths in schema.locate(table).values() for path in paths):
        return []
    is_regular = all(column.keys() == columns[0].keys() for column in columns)
    return [{name: column[row] for name, column in table.items()} for row in columns[0]] if is_regular else []


class _ItemScanner:
    """Yields each top-level value, or each item of a top-level array, with its text.

    It decodes from a buffer that grows until it holds the next value. A streaming parser such as ijson would
    respell numbers, refuse NaN and raw tabs, and give no line for an error.
    """

    def __init__(self, file: File) -> None:
        self._file, self._item_lines = file, file.record_lines
        self._blocks = file.blocks(_BLOCK_LENGTH)
        self._buffer, self._position, self._line = "", 0, 1

    def __iter__(self) -> Iterator[tuple[Any, str]]:
        while self._peek():
            yield from self._scan(_MAX_ARRAY_LEVELS)

    def _scan(self, n_levels: int) -> Iterator[tuple[Any, str]]:
        if not n_levels or not self._accept("["):
            yield self._read_value()
            return
        while not self._accept("]"):
            self._peek()
            yield from self._scan(n_levels - 1)
            if not self._accept(",") and self._peek() != "]":
                raise self._syntax_error("expecting ',' or ']'")

    def _peek(self) -> str:
        """Move to the next character that is not blank, and return it. At the end, return ""."""
        while not (match := _NOT_BLANK.search(self._buffer, self._position)):
            self._advance(len(self._buffer))
            if not self._refill():
                return ""
        self._advance(match.start())
        return match[0]

    def _accept(self, character: str) -> bool:
        is_next = self._peek() == character
        self._position += is_next
        return is_next

    def _read_value(self) -> tuple[Any, str]:
        self._item_lines.append(self._line)
        value, end = self._decode()
        self._check_length(end)
        text = self._buffer[self._position : end]
        self._advance(end)
        return value, text

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return DECODER.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise self._file.error(_FLATTEN, len(self._item_lines)) from None
            except json.JSONDecodeError as error:
                # More text can only cure an open string, or an error in the buffer's last token.
                is_cut = "Unterminated" in error.msg or len(self._buffer) - error.pos < len("-Infinity")
                if is_cut:
                    self._check_length(len(self._buffer))
                if not (is_cut and self._refill()):
                    self._advance(error.pos)
                    raise self._syntax_error(_describe(error)) from None

    def _check_length(self, end: int) -> None:
        if end - self._position > MAX_RECORD_LENGTH:
            raise self._file.error(f"{TOO_LONG}; shorten or remove it", len(self._item_lines))

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _refill(self) -> bool:
        """At least double the unread text, so that decoding a long value again and again stays linear."""
        unread = self._buffer[self._position :]
        if more := "".join(islice(self._blocks, 1 + len(unread) // _BLOCK_LENGTH)):
            self._buffer, self._position = unread + more, 0
        return bool(more)

    def _syntax_error(self, problem: str) -> DataError:
        remedy = "correct it or, if the file is cut short, copy it again"
        return DataError(f"{self._file.name}, line {self._line}: is not JSON ({problem}); {remedy}")
