"""From any reader's records to posts: match columns to fields, parse the cells, and cut into chunks.

Most cells can be parsed one at a time. Tags and times cannot: `a b` may be one tag or two, and `01/02/2024`
may be in January or February. So their parser is inferred from all the cells of a chunk together with those
of the input's first chunk.
"""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any

from tagwright.core.posts import (
    KEYWORD_PATHS,
    MEDIA_FIELDS,
    OTHER_COLUMNS,
    TAG_FIELDS,
    TAG_IDS,
    TEXT_FIELDS,
    VECTOR,
    Posts,
)
from tagwright.core.strings import SpilledTexts
from tagwright.io import cells
from tagwright.io.inputs import BadRow, Input, ReadReport, Records, quote
from tagwright.io.layout import Layout, format_path
from tagwright.io.markup import strip_html_for_old_manifest
from tagwright.io.schema import POSTS, VOCABULARY, Schema, normalise_name
from tagwright.io.tag_cells import ONE_TAG, find_tag_ids, holds_triples, infer_tag_parser
from tagwright.io.times import infer_time_parser
from tagwright.io.vector_cells import infer_vector_parser
from tagwright.memory import SpillFile

CHUNK_SIZE = 50_000
REPETITIVE_STRING_FIELDS = ("user", "item", "lang", "category")
UNREAD_COLUMNS = "columns not read"
"""The start of the only note that does not bear on how any cell is read."""

Columns = dict[str, Any]
"""A sequence of cells for each field."""

_CELL_PARSERS: Mapping[str, Callable[[Any], Any]] = {
    "text": cells.parse_body,
    "user": cells.parse_identity,
    "item": cells.parse_identity,
    "labels": cells.parse_labels,
    "deprecated": cells.parse_flag,
}
_TAG_LIST_FIELDS = (*TAG_FIELDS, "aliases", "parents")
_INFERRED_FIELDS = {*TAG_FIELDS, "time", VECTOR}
_REPETITIVE_FIELDS = {*TAG_FIELDS, *REPETITIVE_STRING_FIELDS}
_DISPENSABLE_FIELDS = {"id", "item", "user", "lang", "category", *MEDIA_FIELDS, VECTOR}
_TOTAL_LABELS = ("Total", "TOTAL", "Grand Total")


@dataclass
class _Batch:
    """Consecutive rows, whose cells are parsed in place.

    Attributes:
        lines: Each row's place in the input.
        columns: The cells of each field.
        is_last: Whether the input ends here.
        problems: The first problem of each bad row, by the row's index.
    """

    lines: list[int]
    columns: Columns
    is_last: bool
    problems: dict[int, str] = field(default_factory=dict)


def parse_posts(
    origin: Input, records: Records, chunk_size: int | None = None, spill_file: SpillFile | None = None
) -> Iterator[tuple[Posts, ReadReport]]:
    """Yield chunks of posts, each with a report on its rows. See `read` for the arguments."""
    schema = origin.options.post_schema
    first_cells: Columns = {}
    for number, batch in enumerate(_collect_chunks(origin, records, schema, chunk_size, spill_file)):
        earlier_cells = first_cells
        if number == 0 and not batch.is_last:
            first_cells = {name: batch.columns[name][:] for name in batch.columns.keys() & _INFERRED_FIELDS}
        other_fields = [name for name in batch.columns if name not in (*TEXT_FIELDS, OTHER_COLUMNS)]
        _add_tag_ids(origin, batch.columns)
        _parse_cells(origin, batch, schema, other_fields, earlier_cells)
        lines, columns = _drop_bad_rows(origin, batch)
        if holds_triples(origin.report):
            lines, columns = _group_triples(origin, lines, columns)
        if batch.is_last and lines and _ends_with_totals(columns):
            origin.note(f"{origin.locate(lines[-1])} is the table's total, so its count is not read as a tag")
            columns["tags"][-1] = ()
        origin.post_lines = lines
        yield Posts(len(lines), columns), origin.count_rows(lines)
    origin.finish()


def parse_table(origin: Input, records: Records, schema: Schema) -> tuple[list[int], Columns]:
    """Parse all the records at once, and return the lines and the columns of the good rows."""
    [batch] = _collect_batches(origin, records, schema, None)
    _parse_cells(origin, batch, schema, batch.columns)
    return _drop_bad_rows(origin, batch)


def _add_tag_ids(origin: Input, columns: Columns) -> None:
    items = chain.from_iterable(cell for cell in columns.get("tags", ()) if isinstance(cell, list))
    may_have_ids = not origin.options.follows_old_manifest and not {dict, list}.isdisjoint(map(type, items))
    if may_have_ids and any(ids := list(map(find_tag_ids, columns["tags"]))):
        columns[TAG_IDS] = ids


def _collect_chunks(
    origin: Input, records: Records, schema: Schema, chunk_size: int | None, spill_file: SpillFile | None
) -> Iterator[_Batch]:
    """Yield each chunk's rows. Only titles and texts are parsed yet, so that they can go to disk early."""
    held: list[_Batch] = []
    batch_size = chunk_size or (CHUNK_SIZE if spill_file else None)
    for batch in _collect_batches(origin, records, schema, batch_size):
        _parse_cells(origin, batch, schema, [name for name in batch.columns if name in TEXT_FIELDS])
        # A post's triples may lie anywhere in the input, so they cannot be cut into chunks.
        if not batch.is_last and (chunk_size is None or holds_triples(origin.report)):
            held.append(_spill(batch, spill_file) if spill_file else batch)
            continue
        if held:
            batch = _join([*held, batch], spill_file)
            held.clear()
        yield batch


def _collect_batches(origin: Input, records: Records, schema: Schema, size: int | None) -> Iterator[_Batch]:
    """Yield batches of `size` rows and then a shorter one. Each has every field that has appeared so far."""
    layouts: dict[tuple[Any, ...], Layout] = {}  # JSON's rows may differ in their keys.
    columns: Columns = {}
    while True:
        lines: list[int] = []
        row_layouts: list[Layout] = []
        columns = {name: [] for name in columns}
        for line, record in islice(records, size):
            keys = tuple(record)
            if (layout := layouts.get(keys)) is None:
                layout = layouts[keys] = _make_layout(origin, keys, schema)
                columns |= {name: [None] * len(lines) for name in layout.getters if name not in columns}
            getters = layout.getters
            for name, column in columns.items():
                column.append(getters[name](record) if name in getters else None)
            lines.append(line)
            row_layouts.append(layout)
        if len(layouts) > 1 and schema.reads_exports:
            _clear_outranked_tags(layouts.values(), row_layouts, columns)
        is_first = not origin.report.columns
        _report_columns(origin, schema, layouts.values())
        if is_first:
            _check_dotted_paths(origin, layouts.values(), columns, schema)
        is_last = len(lines) != size
        yield _Batch(lines, dict(columns), is_last)
        if is_last:
            return


def _make_layout(origin: Input, keys: tuple[Any, ...], schema: Schema) -> Layout:
    layout = Layout(keys, schema)
    if origin.keeps_other_columns:
        unwanted = [column for name, column in POSTS.match(keys).items() if schema.overrides.get(name) == ()]
        if others := [column for column in layout.others if column not in unwanted]:
            layout.getters[OTHER_COLUMNS] = lambda row: {
                "unnamed" if key == "" else key: row[key] for key in others if key != "" or row[key]
            }
    return layout


def _clear_outranked_tags(layouts: Collection[Layout], row_layouts: list[Layout], columns: Columns) -> None:
    """Keep an untagged row's `keywords` from becoming its tags, where other rows have `tags`."""
    outranked = {column for layout in layouts if "tags" in layout.paths for column in layout.ignored}
    columns_of_tags = {layout.paths["tags"][0][0] for layout in layouts if "tags" in layout.paths}
    if "tags" in map(normalise_name, columns_of_tags):
        outranked |= {column for column in columns_of_tags if normalise_name(column) == "keywords"}
    for layout in layouts:
        if "tags" in layout.paths and layout.paths["tags"][0][0] in outranked:
            layout.ignored.append(layout.paths.pop("tags")[0][0])
            del layout.getters["tags"]
    for row, layout in enumerate(row_layouts if "tags" in columns else ()):
        if "tags" not in layout.paths:
            columns["tags"][row] = None


def _report_columns(origin: Input, schema: Schema, layouts: Collection[Layout]) -> None:
    """Record which columns each field came from, and refuse an input that lacks the wanted ones."""
    found: dict[str, dict[str, None]] = {}
    for layout in layouts:
        for name, paths in layout.paths.items():
            found.setdefault(name, {}).update(dict.fromkeys(map(format_path, paths)))
    used = {path[0]: None for layout in layouts for paths in layout.paths.values() for path in paths}
    ignored = list({key: None for layout in layouts for key in layout.ignored if key not in used})
    for name, wanted in schema.overrides.items():
        for column in wanted:
            if (ignored or used) and normalise_name(column) not in map(normalise_name, found.get(name, ())):
                choices = _quote_all([*ignored, *used])
                raise origin.error(
                    f"no column is named {quote(column)}; give --column {name}= one of {choices}"
                )
    if ignored and not found:
        raise origin.error(f"none of the columns {_quote_all(ignored)} is known; {schema.remedy}")

    origin.report.columns = {
        name: ", ".join(map(format_path, paths)) for layout in layouts for name, paths in layout.paths.items()
    }
    origin.tag_columns = {layout.paths["tags"][0] for layout in layouts if "tags" in layout.paths}
    origin.report.ignored_columns = list(map(str, ignored))
    for name, columns in found.items():
        for column in columns:
            if normalise_name(column) != normalise_name(name) and name not in schema.overrides:
                origin.log(f"the column {quote(column)} is read as {name}")
    unexpected = [column for column in ignored if normalise_name(column) not in schema.for_people]
    if unexpected and not origin.keeps_other_columns:
        origin.note(f"{UNREAD_COLUMNS}: {_quote_all(unexpected)}")


def _check_dotted_paths(origin: Input, layouts: Collection[Layout], columns: Columns, schema: Schema) -> None:
    for name in schema.overrides.keys() & columns.keys():
        path = next(layout.paths[name][0] for layout in layouts if name in layout.paths)
        if len(path) > 1 and all(cell is None for cell in columns[name]):
            raise origin.error(
                f"no post has anything at {quote(format_path(path))}; correct --column {name}="
            )


def _quote_all(names: list[Any]) -> str:
    return ", ".join(map(quote, names[:12])) + ", ..." * (len(names) > 12)


def _parse_cells(
    origin: Input, batch: _Batch, schema: Schema, fields: Iterable[str], earlier_cells: Columns | None = None
) -> None:
    for name in fields:
        column = batch.columns[name]
        sample = earlier_cells[name] + column if earlier_cells and name in earlier_cells else column
        parse = _choose_parser(origin, name, sample)
        can_omit = schema is not VOCABULARY and name in _DISPENSABLE_FIELDS
        remedy = f", or leave it out with --column {name}=" if can_omit else ""
        for row, cell in enumerate(column):
            try:
                column[row] = parse(cell)
            except BadRow as problem:
                batch.problems.setdefault(row, f"in {name}, {problem}{remedy}")
                column[row] = ""
                if not origin.options.skip_bad_rows:  # Only the first bad row will be reported.
                    column[row:] = [""] * (len(column) - row)
                    break


def _choose_parser(origin: Input, name: str, sample: list[Any]) -> Callable[[Any], Any]:
    if name in _TAG_LIST_FIELDS:
        return infer_tag_parser(origin, name, sample)
    if name == KEYWORD_PATHS:  # A path's own separator would pass for that of its cell.
        return ONE_TAG.parse
    if name == "time":
        # The user has not asked for a time that only a dialect knows, nor for one in a note's free keys.
        is_usual = normalise_name(origin.report.columns[name]) in POSTS.names[name]
        is_optional = name not in (origin.options.columns or ()) and (origin.has_free_keys or not is_usual)
        return infer_time_parser(origin, sample, is_optional)
    if name == VECTOR:
        return infer_vector_parser(origin, sample)
    if name in MEDIA_FIELDS:
        return partial(cells.parse_media, folder=origin.media_folder)
    if origin.options.follows_old_manifest and name == "text":
        return partial(cells.parse_body, strip=strip_html_for_old_manifest)
    return _CELL_PARSERS.get(name, cells.parse_string)


def _drop_bad_rows(origin: Input, batch: _Batch) -> tuple[list[int], Columns]:
    if not batch.problems:
        return batch.lines, batch.columns
    ids = batch.columns.get("id")
    for row, problem in sorted(batch.problems.items()):
        origin.reject(problem, batch.lines[row], ids[row] if ids else "")
    kept = [row for row in range(len(batch.lines)) if row not in batch.problems]
    return [batch.lines[row] for row in kept], dict(Posts(len(batch.lines), batch.columns).take(kept).columns)


def _spill(batch: _Batch, spill_file: SpillFile) -> _Batch:
    """Shrink a batch that waits for the rest: move its texts to disk, and share its repeated strings."""
    for name, column in batch.columns.items():
        if name in _REPETITIVE_FIELDS:
            column[:] = map(_intern, column)
        elif name in TEXT_FIELDS:
            batch.columns[name] = SpilledTexts.build(column, spill_file)
    return batch


def _intern(cell: Any) -> Any:
    if type(cell) is list:
        with suppress(TypeError):  # Not every item is a string.
            return tuple(map(sys.intern, cell))  # The garbage collector passes over such a tuple.
    return sys.intern(cell) if type(cell) is str else cell


def _join(batches: list[_Batch], spill_file: SpillFile | None) -> _Batch:
    joined = _Batch([], {}, batches[-1].is_last)
    for batch in batches:
        joined.problems |= {len(joined.lines) + row: problem for row, problem in batch.problems.items()}
        joined.lines += batch.lines
    for name in list(batches[-1].columns):
        missing = "" if name in TEXT_FIELDS else None
        parts = [batch.columns.pop(name, None) or [missing] * len(batch.lines) for batch in batches]
        if spill_file and name in TEXT_FIELDS:
            joined.columns[name] = SpilledTexts.concatenate(parts, spill_file)
        else:
            joined.columns[name] = list(chain.from_iterable(parts))
    return joined


def _group_triples(origin: Input, lines: list[int], columns: Columns) -> tuple[list[int], Columns]:
    """Merge the rows of each user and item into one post, which stands where its first row did."""
    groups: dict[Any, list[int]] = {}
    for row, pair in enumerate(zip(columns["user"], columns["item"], strict=True)):
        groups.setdefault(pair if all(pair) else row, []).append(row)
    origin.note(f"{len(lines):,} rows of a user, an item and a tag make {len(groups):,} posts")
    grouped = {
        name: [_merge_values(name, [column[row] for row in rows]) for rows in groups.values()]
        for name, column in columns.items()
    }
    return [lines[rows[0]] for rows in groups.values()], grouped


def _merge_values(name: str, values: list[Any]) -> Any:
    if name == "time":
        return min((time for time in values if not math.isnan(time)), default=math.nan)
    if name == "tags":
        return tuple(dict.fromkeys(chain.from_iterable(values)))
    return next(filter(None, values), values[0])


def _ends_with_totals(columns: Columns) -> bool:
    """Return whether the last row holds only `Total` and numbers, in a table whose tags are not numbers."""
    last_cells = [columns[name][-1] for name in ("id", "title", "text") if name in columns]
    if "tags" not in columns or not any(cell in _TOTAL_LABELS for cell in last_cells):
        return False
    *other_tags, last_tags = columns["tags"]
    return (
        all(cell in _TOTAL_LABELS or not cell or cell.isdecimal() for cell in last_cells)
        and "".join(last_tags).isdecimal()
        and 2 * sum("".join(tags).isdecimal() for tags in other_tags) < sum(map(bool, other_tags))
    )
