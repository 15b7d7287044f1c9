"""JSON Lines: an object on each line."""

from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.json_values import record_in, unwrapped
from tagwright.io.readers.source import Records

START = r"\{"


def records(file: File, schema: Schema) -> Records:
    return unwrapped(file, file.parse(file.filled_lines(), record_in), schema)
