"""JSON Lines: an object on each line."""

import json
from typing import Any

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.file import File
from tagwright.data.readers.json_values import DECODER, EXAMPLE, TOO_DEEP, as_record, fault_of, unwrapped
from tagwright.data.readers.source import BadRow, Records, shown

START = r"\{"


def records(file: File, schema: Schema) -> Records:
    lines = (numbered for numbered in file.lines() if numbered[1].strip())
    return unwrapped(file, file.parse(lines, _record), schema)


def _record(line: str) -> dict[str, Any]:
    try:
        return as_record(DECODER.decode(line), line)
    except json.JSONDecodeError as error:
        raise BadRow(
            f"{shown(line.strip())} is not JSON ({fault_of(error)} at character {error.pos + 1}); "
            f"put one whole object on each line, such as {EXAMPLE}"
        ) from None
    except RecursionError:
        raise BadRow(TOO_DEEP) from None
