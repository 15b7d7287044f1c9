"""JSON Lines: an object on each line."""

import json
from typing import Any

from tagwright.data.readers.fields import Schema
from tagwright.data.readers.source import BadRow, File, Records, shown

# Numbers keep their spelling, so that the tag 1.10 is not 1.1. A text may hold a raw tab.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
_REMEDY = 'put one whole object on each line, such as {"text": "...", "tags": ["..."]}'


def records(file: File, schema: Schema) -> Records:
    return file.parse(((number, line) for number, line in file.lines() if line.strip()), _record)


def _record(line: str) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        if line.lstrip().startswith("["):
            raise BadRow(f"starts a JSON array; {_REMEDY}") from None
        fault = f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
        raise BadRow(f"{shown(line.strip())} is not JSON ({fault}); {_REMEDY}") from None
    except RecursionError:
        raise BadRow(f"is nested too deeply; {_REMEDY}") from None
    if not isinstance(record, dict):
        raise BadRow(f"{shown(line.strip())} is not a JSON object; {_REMEDY}")
    return record
