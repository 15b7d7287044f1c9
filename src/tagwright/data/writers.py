"""Results, written as they come: a row for each post, in order."""

import codecs
import csv
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from tagwright.data.atomic import check_place, writing
from tagwright.data.spreadsheet import guarded
from tagwright.errors import SettingsError
from tagwright.memory import using_temporary_files

Results = Iterable[Mapping[str, Any]]
"""Each is `{"id": ..., "tags": [{"tag": ..., "score": ..., "id": ...}]}`, where a tag's id is optional."""

_COLUMNS = ["id", "tags", "scores", "tag_ids"]
_BATCH = 10_000
_LONGEST_LINE = 1 << 27
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def check_output_path(path: str | os.PathLike[str]) -> None:
    """Refuse now what `write_results` would refuse after the work is done."""
    check_place(Path(path), "results.jsonl")
    _writer_for(Path(path))


def write_results(
    path: str | os.PathLike[str], results: Results, fields: Sequence[str] = (), marked: bool = False
) -> None:
    """Write in the format that the suffix names. An old file stays whole until the new one is.

    `fields` are further keys, of texts that a result may have, for which a table gets columns.
    A CSV file that is `marked` begins with a byte-order mark, which Excel needs and many programs trip on.
    """
    check_output_path(path)
    with writing(path) as file:
        if marked and Path(path).suffix.lower() == ".csv":
            file.write(codecs.BOM_UTF8)
        _writer_for(Path(path))(file, results, fields)


def write_json_lines(file: BinaryIO, rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        file.write(_encoded(_as_json(row) + "\n"))


def holds_json_lines(path: Path, is_row: Callable[[dict[str, Any]], bool]) -> bool:
    """Whether each line is an object that `is_row` accepts, spelt exactly as `write_json_lines` spells it."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _LONGEST_LINE), b""):
            row = json.loads(line)
            if not (isinstance(row, dict) and is_row(row) and _encoded(_as_json(row) + "\n") == line):
                return False
    return True


def _write_jsonl(file: BinaryIO, results: Results, fields: Sequence[str]) -> None:
    write_json_lines(file, results)


def _write_csv(file: BinaryIO, results: Results, fields: Sequence[str]) -> None:
    """Lists are JSON, since no separator is safe from every tag."""
    file.write(_csv_line([*_COLUMNS, *fields]))
    for result in results:
        post, tags, scores, ids = _cells(result)
        lists = (tags, [float(f"{score:.6g}") for score in scores], ids)  # The rest is float32's noise.
        cells = [post or "", *("" if cell is None else _as_json(cell) for cell in lists)]
        file.write(_csv_line([*cells, *(result.get(field, "") for field in fields)]))


def _write_parquet(file: BinaryIO, results: Results, fields: Sequence[str]) -> None:
    import polars as pl

    texts = pl.List(pl.String)
    schema = pl.Schema(zip(_COLUMNS, (pl.String(), texts, pl.List(pl.Float64), texts), strict=True))
    schema.update(dict.fromkeys(fields, pl.String()))
    rows = (tuple(map(_whole_characters, (*_cells(result), *map(result.get, fields)))) for result in results)
    # Polars cannot append to a file, but it can join files without holding them.
    with TemporaryDirectory() as folder:
        parts, whole = list[Path](), Path(folder, "whole")
        while (batch := list(islice(rows, _BATCH))) or not parts:
            parts.append(Path(folder, str(len(parts))))
            with using_temporary_files(pl.exceptions.PolarsError):
                pl.DataFrame(batch, schema, orient="row").write_parquet(parts[-1])
        with using_temporary_files(pl.exceptions.PolarsError):
            pl.scan_parquet(parts, glob=False).sink_parquet(whole, row_group_size=_BATCH)
        with whole.open("rb") as joined:
            shutil.copyfileobj(joined, file)


def _cells(result: Mapping[str, Any]) -> tuple[Any, ...]:
    """A value or None for each of `_COLUMNS`."""
    tags, scores, ids = ([hit.get(key, "") for hit in result["tags"]] for key in ("tag", "score", "id"))
    return None if result.get("id") is None else str(result["id"]), tags, scores, ids if any(ids) else None


def _whole_characters(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(_whole_characters, cell))
    return _encoded(cell).decode() if isinstance(cell, str) else cell


def _csv_line(cells: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(guarded, cells))
    return _encoded(line.getvalue())


def _encoded(text: str) -> bytes:
    # Half of a surrogate pair has no UTF-8, and comes out as the escape that JSON has for it.
    return text.encode("utf-8", "backslashreplace")


_WRITERS = {".jsonl": _write_jsonl, ".csv": _write_csv, ".parquet": _write_parquet}


def _writer_for(path: Path) -> Callable[[BinaryIO, Results, Sequence[str]], None]:
    if writer := _WRITERS.get(path.suffix.lower()):
        return writer
    if path.exists() and not path.is_file():  # A pipe or /dev/null has no suffix to go by.
        return _write_jsonl
    raise SettingsError(
        f"cannot tell which format to write to {path}; end its name in {' or '.join(_WRITERS)}"
    )
