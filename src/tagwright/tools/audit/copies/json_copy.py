"""JSON and JSON Lines."""

import json
from collections.abc import Iterator, Mapping

from tagwright.tools.audit.copies.json_text import Span, corrected_list, inside, members, values_from
from tagwright.tools.audit.copies.original import Original, Splice, line_starts
from tagwright.tools.audit.copies.tag_strings import TagStrings
from tagwright.tools.audit.corrections import Change


def corrected(original: Original, changes: Mapping[int, Change], strings: TagStrings) -> bytes:
    text = original.text()
    ascii_only = not original.codec.startswith("utf") or (text.isascii() and "\\u" in text)
    comma = "," if '":"' in text[:10_000] else ", "
    has_lists = any(isinstance(cell, list) for cell in original.cells)

    def value(row: int, old: str) -> str:
        if old.startswith('"') or (old == "null" and not has_lists):
            return json.dumps(strings.corrected(row, changes[row]), ensure_ascii=ascii_only)
        listed = old if old.startswith("[") else "[]" if old == "null" else f"[{old}]"
        return corrected_list(listed, changes[row], ascii_only, comma)

    def splice(row: int, span: Span) -> Splice:
        if span.start < span.stop:
            return *span, value(row, text[span.start : span.stop])
        before = "" if text[span.start - 1] == "{" else comma
        return *span, f"{before}{json.dumps(original.tag_column)}:{comma[1:]}{value(row, 'null')}"

    return original.spliced(text, (splice(*found) for found in _tag_values(original, text, list(changes))))


def _tag_values(original: Original, text: str, rows: list[int]) -> Iterator[tuple[int, Span]]:
    """Each row with the place of its tags, which is empty where it has no such key."""
    places = [original.places[row] - 1 for row in rows]
    if original.file.account.unit == "line":
        starts = line_starts(text)
        records = [next(values_from(text, starts[place])) for place in places]
    else:
        tops = values_from(text, 0)
        items = [item for top in tops for item in (inside(text, top) if text[top.start] == "[" else [top])]
        if not original.file.starts:  # The reader has found the posts inside one object.
            wrapper = members(text, items[0])
            if original.tag_column in wrapper:  # Column by column, as pandas writes them.
                cells = members(text, wrapper[original.tag_column])
                keys = list(members(text, next(iter(wrapper.values()))))
                yield from zip(rows, (cells[keys[place]] for place in places), strict=True)
                return
            lists = (inside(text, span) for span in wrapper.values() if text[span.start] == "[")
            items = next(spans for spans in lists if {text[span.start] for span in spans} == {"{"})
        records = [items[place] for place in places]
    yield from zip(rows, (_tags_in(original, text, record) for record in records), strict=True)


def _tags_in(original: Original, text: str, record: Span) -> Span:
    own = members(text, record)
    nested = "metadata" in own and text[own["metadata"].start] == "{" and original.tag_column not in own
    schema = original.loaded.options.post_schema
    for spans in (own, members(text, own["metadata"]) if nested and "tags" in schema.chosen else {}):
        if key := schema.match(spans).get("tags"):
            return spans[key]
    end = max((span.stop for span in own.values()), default=record.start + 1)
    return Span(end, end)
