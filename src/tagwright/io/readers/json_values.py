"""What JSON Lines and JSON arrays share: how a value becomes a record."""

import json
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.limits import MAX_DEPTH
from tagwright.io.readers.source import BadRow, Records, shown

# Numbers keep their spelling, so that the tag 1.10 is not 1.1. A text may hold a raw tab.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
EXAMPLE = '{"text": "...", "tags": ["..."]}'
TOO_DEEP = f"is nested too deeply, past {MAX_DEPTH} levels; flatten it, as in {EXAMPLE}"


def as_record(value: Any, text: str) -> dict[str, Any]:
    """`text` is what the value was decoded from."""
    if not isinstance(value, dict):
        raise BadRow(f"{shown(text.strip())} is not a JSON object; write one such as {EXAMPLE}")
    if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(value):
        raise BadRow(TOO_DEEP)
    return value


def record_in(text: str) -> dict[str, Any]:
    try:
        return as_record(DECODER.decode(text), text)
    except json.JSONDecodeError as error:
        raise BadRow(
            f"{shown(text.strip())} is not JSON ({fault_of(error)} at character {error.pos + 1}); "
            f"put one whole object on each line, such as {EXAMPLE}"
        ) from None
    except RecursionError:
        raise BadRow(TOO_DEEP) from None


def with_metadata(record: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Annif keeps a title under `metadata`. Its other keys are read only if they are asked for."""
    metadata, wanted = record.get("metadata"), ("title", "text", *schema.chosen)
    found = schema.match(metadata) if isinstance(metadata, dict) else {}
    return {**{key: record["metadata"][key] for field, key in found.items() if field in wanted}, **record}


def fault_of(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").lower()


def unwrapped(file: File, records: Records, schema: Schema) -> Records:
    """The records, or those inside a file that is one object round them."""
    first = list(islice(records, 2))
    if len(first) == 1 and (inside := _inside(file, first[0][1], schema)):
        file.account.unit = "item"
        file.starts.clear()
        return enumerate(inside, 1)
    return (
        (line, with_metadata(record, schema) if "metadata" in record else record)
        for line, record in chain(first, records)
    )


def _inside(file: File, wrapper: Mapping[str, Any], schema: Schema) -> list[dict[str, Any]]:
    """An API gives `{"items": [{...}], "page": 1}`, and pandas by default `{"text": {"0": "..."}}`."""
    values = list(wrapper.values())
    if not {"title", "text", "tags", "tag"} & schema.match(wrapper).keys():
        lists = [key for key, value in wrapper.items() if _holds_records(value)]
        if len(lists) == 1:
            file.note(f"the list under {shown(lists[0])} is read")
            return list(wrapper[lists[0]])
    elif len(values) > 1 and _holds_records(values) and all(v.keys() == values[0].keys() for v in values):
        file.note("each key is read as a column, as pandas writes them")
        return [{name: column[row] for name, column in wrapper.items()} for row in values[0]]
    return []


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inside = chain.from_iterable(item.values() if isinstance(item, dict) else item for item in level)
        level = [item for item in inside if isinstance(item, dict | list)]
    return bool(level)
