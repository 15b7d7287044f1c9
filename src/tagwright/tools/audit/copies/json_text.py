"""Places in JSON's text, so that one value can change and the rest keep its spacing, escapes and digits."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tagwright.io.readers.json_values import DECODER
from tagwright.io.readers.tag_cells import NAME_KEYS, tag_name
from tagwright.tools.audit.corrections import Change

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


class Span(NamedTuple):
    start: int
    stop: int


def values_from(text: str, at: int) -> Iterator[Span]:
    """One after another, up to a closing bracket. An object's keys count as values."""
    while (gap := _BETWEEN.match(text, at)) and text[gap.end() : gap.end() + 1] not in ("", "]", "}"):
        at = DECODER.raw_decode(text, gap.end())[1]
        yield Span(gap.end(), at)


def inside(text: str, span: Span) -> list[Span]:
    return list(values_from(text, span.start + 1))


def members(text: str, span: Span) -> dict[str, Span]:
    parts = inside(text, span)
    return {value_at(text, key): value for key, value in zip(parts[::2], parts[1::2], strict=True)}


def value_at(text: str, span: Span) -> Any:
    return DECODER.raw_decode(text, span.start)[0]


def corrected_list(text: str, change: Change, ascii_only: bool = False, comma: str = ", ") -> str:
    """The items that stay are left as they are, and new ones take after the first."""
    spans = inside(text, Span(0, len(text)))
    items = [text[start:stop] for start, stop in spans]
    kept = [item for item in items if change.keeps(tag_name(DECODER.decode(item)))]
    kept += [_item(tag, items[0] if items else '""', ascii_only) for tag in change.added]
    if not kept or not spans:
        return f"[{comma.join(kept)}]"
    opening, closing = text[: spans[0].start], text[spans[-1].stop :]
    if len(spans) > 1:
        comma = text[spans[0].stop : spans[1].start]
    elif opening != "[":
        comma = "," + opening[1:]
    return opening + comma.join(kept) + closing


def _item(tag: str, model: str, ascii_only: bool) -> str:
    if _NUMBER.fullmatch(model) and _NUMBER.fullmatch(tag):
        return tag
    value = DECODER.decode(model)
    key = next((key for key in NAME_KEYS if isinstance(value, dict) and value.get(key) is not None), None)
    return json.dumps({key: tag} if key else tag, ensure_ascii=ascii_only)
