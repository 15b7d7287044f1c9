"""JSON Lines: an object on each line."""

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.file import File
from tagwright.data.readers.json_values import record_in, unwrapped, with_metadata
from tagwright.data.readers.source import Records

START = r"\{"


def records(file: File, schema: Schema) -> Records:
    found = file.parse(file.filled_lines(), lambda line: with_metadata(record_in(line), schema))
    return unwrapped(file, found, schema)
