"""Several tags in one string, written again in the way that their column has."""

import ast
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from tagwright.io.readers.source import BadRow, shown
from tagwright.io.readers.tag_cells import tag_reader
from tagwright.tools.audit.copies.json_text import corrected_list
from tagwright.tools.audit.copies.original import Original
from tagwright.tools.audit.corrections import Change

_LISTS, _ANGLED, _ONE_TAG = "printed lists", "<a><b>", "one tag a cell"
_SPARE_SEPARATORS = ";|,\t"
_EXAMPLES = 20


class _Pattern(NamedTuple):
    """What stands round and between the tags, as `["`, `", "` and `"]` do."""

    opening: str
    between: str
    closing: str

    def filled(self, tags: Sequence[str]) -> str:
        return self.opening + self.between.join(tags) + self.closing


class TagStrings:
    def __init__(self, original: Original) -> None:
        self._original = original
        self._way = original.file.account.separators.get("tags", _ONE_TAG)
        self._read = tag_reader(original.file, "tags", original.cells)
        written = zip(original.cells, original.posts.tag_lists(), strict=True)
        patterns = (_pattern_of(cell, tags) for cell, tags in written if isinstance(cell, str))
        self._examples = list(islice(filter(None, patterns), _EXAMPLES))
        self.separator: str | None = (
            None if self._way in (_LISTS, _ANGLED, _ONE_TAG) else ast.literal_eval(self._way)
        )

    def corrected(self, row: int, change: Change) -> str:
        """The first way of writing it that reads back to the right tags."""
        given = self._original.posts.tag_lists()[row]
        wanted = change.made_to(given)
        if self._way == _ONE_TAG:
            return self._first_joined(wanted)
        for cell in self._ways(str(self._original.cells[row] or "").strip(), given, change):
            with suppress(BadRow):
                if self._read(cell) == wanted:
                    return cell
        raise self._original.file.error(
            f"the tags {shown(wanted)} cannot be written as this column's are; delete that finding",
            self._original.places[row],
        )

    def _ways(self, cell: str, given: Sequence[str], change: Change) -> Iterator[str]:
        wanted = change.made_to(given)
        if (
            self._way == _LISTS
            and cell.startswith("[")
            and (len(given) > 1 or "{" in cell)
            and _is_json(cell)
        ):
            yield corrected_list(cell, change)
        if not wanted:
            yield {"[": "[]", "{": "{}", "(": "()"}.get(cell[:1], "") if self._way == _LISTS else ""
        for pattern in filter(None, (_pattern_of(cell, given), *self._examples)):
            yield pattern.filled(wanted)
        if self.separator:
            yield self.separator.join(f'"{tag}"' if self.separator in tag else tag for tag in wanted)
        yield _Pattern("<", "><", ">").filled(wanted)
        yield json.dumps(wanted, ensure_ascii=False) if '"' in cell else repr(list(wanted))

    def _first_joined(self, tags: Sequence[str]) -> str:
        """For a column that has had no need of a separator."""
        if len(tags) > 1 and not self.separator:
            signs = set("".join({tag for given in self._original.posts.tag_lists() for tag in given}))
            self.separator = next((sign for sign in _SPARE_SEPARATORS if sign not in signs), ";")
        return (self.separator or "").join(tags)


def _pattern_of(cell: str, tags: Sequence[str]) -> _Pattern | None:
    if len(tags) < 2:
        return None
    # From the right, since the last tag is followed by little, while `c("` could be taken for the tag `c`.
    rest, gaps = cell.strip(), []
    for tag in reversed(tags):
        rest, found, gap = rest.rpartition(tag)
        if not found:
            return None
        gaps.append(gap)
    pattern = _Pattern(rest, gaps[1], gaps[0])
    return pattern if pattern.filled(tags) == cell.strip() else None


def _is_json(cell: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(cell), list)
    return False
