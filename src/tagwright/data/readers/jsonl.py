"""JSON Lines: an object on each line."""

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.file import File
from tagwright.data.readers.json_values import record_in, unwrapped
from tagwright.data.readers.source import Records

START = r"\{"


def records(file: File, schema: Schema) -> Records:
    return unwrapped(file, file.parse(file.filled_lines(), record_in), schema)
