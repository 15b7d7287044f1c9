"""Files of results, with a row for each post: writing them, and recognising an earlier one."""

import codecs
import csv
import io
import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, starmap
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tagwright.core.files import is_stream, temporary_folder
from tagwright.errors import SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.spreadsheet import guarded
from tagwright.memory import catch_temp_file_errors

Results = Iterable[Mapping[str, Any]]
"""Each is `{"id": ..., "tags": [{"tag": ..., "score": ..., "id": ...}]}`, where a tag's id is optional."""

_COLUMNS = ["id", "tags", "scores", "tag_ids"]
_BATCH = 10_000
_LONGEST_LINE = 1 << 27
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def _holds_suggestions(path: Path) -> bool:
    # A model's scores have 32 bits, as a figure that a person typed seldom has. CSV rounds them.
    rounded = path.suffix.lower() == ".csv"
    return holds_results(path, lambda score: rounded or score == float(np.float32(score)))


SUGGESTIONS = Kind("an unedited file of suggestions", "results.jsonl", _holds_suggestions, checksummed=True)


def check_output_path(
    path: Path, kind: Kind = SUGGESTIONS, *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Refuse now what `write_results` would refuse after the work is done."""
    check_output(path, kind, overwrite=overwrite, inputs=inputs)
    _writer_for(path)


def write_results(
    path: Path,
    results: Results,
    fields: Sequence[str] = (),
    marked: bool = False,
    *,
    kind: Kind = SUGGESTIONS,
    overwrite: bool = False,
) -> None:
    """Write in the format that the suffix names. An old file stays whole until the new one is.

    `fields` are further keys, of texts that a result may have, for which a table gets columns.
    A CSV file that is `marked` begins with a byte-order mark, which Excel needs and many programs trip on.
    """
    with open_output(path, kind, overwrite=overwrite) as file:
        if marked and path.suffix.lower() == ".csv":
            file.write(codecs.BOM_UTF8)
        _writer_for(path)(file, results, fields)


def holds_results(path: Path, is_score: Callable[[float], bool], fields: Collection[str] = ()) -> bool:
    """Whether every row of the file is as `write_results` writes it.

    Args:
        path: A file in the format that its suffix names.
        is_score: Whether the command could have given this score.
        fields: The further texts that a row may have.
    """

    def is_hit(hit: Any) -> bool:
        match hit:
            case {"tag": str(), "score": float(score), **others}:
                return others.keys() <= {"id", "explanation"} and 0 <= score <= 1 and is_score(score)
        return False

    def is_result(row: dict[str, Any]) -> bool:
        match row:
            case {"id": str() | None, "tags": list(hits), **others} if all(map(is_hit, hits)):
                scores = [hit["score"] for hit in hits]
                return all(name in fields for name in others) and scores == sorted(scores, reverse=True)
        return False

    if read := {".csv": _read_csv, ".parquet": _read_parquet}.get(path.suffix.lower()):
        return all(map(is_result, read(path, fields)))
    return holds_json_lines(path, is_result)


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


def written_csv_rows(path: Path) -> Iterator[list[str]]:
    """Yield the rows of a CSV file, or raise ValueError at one that `csv.writer` would spell otherwise."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    with (
        path.open(encoding="utf-8-sig", newline="") as file,
        path.open(encoding="utf-8-sig", newline="") as raw,
    ):
        try:
            for row in csv.reader(file):
                line = _csv_text(row)
                if raw.read(len(line)) != line:
                    raise ValueError("another program has saved the file")
                yield row
        except csv.Error as error:
            raise ValueError(error) from None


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

    schema = _parquet_schema(fields)
    rows = (tuple(map(_whole_characters, (*_cells(result), *map(result.get, fields)))) for result in results)
    # Polars cannot append to a file, but it can join files without holding them.
    with temporary_folder() as folder:
        parts, whole = list[Path](), folder / "whole"
        while (batch := list(islice(rows, _BATCH))) or not parts:
            parts.append(folder / str(len(parts)))
            with catch_temp_file_errors(pl.exceptions.PolarsError):
                pl.DataFrame(batch, schema, orient="row").write_parquet(parts[-1])
        with catch_temp_file_errors(pl.exceptions.PolarsError):
            pl.scan_parquet(parts, glob=False).sink_parquet(whole, row_group_size=_BATCH)
        with whole.open("rb") as joined:
            shutil.copyfileobj(joined, file)


def _parquet_schema(fields: Sequence[str]) -> Any:
    import polars as pl

    texts = pl.List(pl.String)
    types = (pl.String(), texts, pl.List(pl.Float64), texts, *(pl.String() for _ in fields))
    return pl.Schema(zip((*_COLUMNS, *fields), types, strict=True))


def _read_csv(path: Path, fields: Collection[str]) -> Iterator[dict[str, Any]]:
    rows = written_csv_rows(path)
    header = next(rows, [])
    if header != [*_COLUMNS, *(name for name in header if name in fields)]:
        raise ValueError("other columns")
    for post, tags, scores, ids, *others in rows:
        if len(others) != len(header) - len(_COLUMNS):
            raise ValueError("a row of another length")
        yield _result(post, json.loads(tags), json.loads(scores), json.loads(ids or "null"))


def _read_parquet(path: Path, fields: Collection[str]) -> Iterator[dict[str, Any]]:
    import polars as pl

    try:
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = table.collect_schema()
        if schema != _parquet_schema([name for name in schema if name in fields]):
            raise ValueError("other columns")
        for start in range(0, table.select(pl.len()).collect().item(), _BATCH):
            yield from starmap(_result, table.select(_COLUMNS).slice(start, _BATCH).collect().iter_rows())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(error) from None


def _result(post: str | None, tags: Any, scores: Any, ids: Any) -> dict[str, Any]:
    """Rebuild a result, less its tags' ids, from a table's cells. Uneven lists raise ValueError."""
    lists = (tags, scores, tags if ids is None else ids)
    if not all(isinstance(each, list) for each in lists):
        raise ValueError("a cell is not a list")
    return {"id": post, "tags": [{"tag": tag, "score": score} for tag, score, _ in zip(*lists, strict=True)]}


def _cells(result: Mapping[str, Any]) -> tuple[Any, ...]:
    """A value or None for each of `_COLUMNS`."""
    tags, scores, ids = ([hit.get(key, "") for hit in result["tags"]] for key in ("tag", "score", "id"))
    return None if result.get("id") is None else str(result["id"]), tags, scores, ids if any(ids) else None


def _whole_characters(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(_whole_characters, cell))
    return _encoded(cell).decode() if isinstance(cell, str) else cell


def _csv_line(cells: list[str]) -> bytes:
    return _encoded(_csv_text(map(guarded, cells)))


def _csv_text(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


def _encoded(text: str) -> bytes:
    # Half of a surrogate pair has no UTF-8, and comes out as the escape that JSON has for it.
    return text.encode("utf-8", "backslashreplace")


_WRITERS = {".jsonl": _write_jsonl, ".csv": _write_csv, ".parquet": _write_parquet}


def _writer_for(path: Path) -> Callable[[BinaryIO, Results, Sequence[str]], None]:
    if writer := _WRITERS.get(path.suffix.lower()):
        return writer
    if is_stream(path):  # A pipe or /dev/null has no suffix to go by.
        return _write_jsonl
    raise SettingsError(
        f"cannot tell which format to write to {path}; end its name in {' or '.join(_WRITERS)}"
    )
