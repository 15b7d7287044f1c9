"""Results, written as they come: a row for each post, in order."""

import csv
import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from tagwright.data.atomic import replacing
from tagwright.data.spreadsheet import guarded
from tagwright.errors import DataError, SettingsError

Results = Iterable[Mapping[str, Any]]
"""Each is `{"id": ..., "tags": [{"tag": ..., "score": ..., "id": ...}]}`, where a tag's id is optional."""

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def check_output_path(path: str | os.PathLike[str]) -> None:
    """Refuse now what `write_results` would refuse after the work is done."""
    target = Path(path)
    try:
        if target.is_dir():
            raise SettingsError(f"{target} is a folder; name a file, such as {target / 'results.jsonl'}")
        if not target.parent.is_dir():
            raise SettingsError(f"cannot write {target}: there is no folder {target.parent}; create it first")
        _writer_for(target)
    except OSError as error:
        raise _unwritable(target, error) from None


def write_results(path: str | os.PathLike[str], results: Results) -> None:
    """Write in the format that the suffix names. An old file stays whole until the new one is."""
    check_output_path(path)
    try:
        with replacing(path) as file:
            _writer_for(Path(path))(file, results)
    except BrokenPipeError:
        raise  # Whoever was reading has had enough, which is not the user's mistake.
    except OSError as error:
        raise _unwritable(Path(path), error) from None


def _unwritable(path: Path, error: OSError) -> DataError:
    return DataError(f"cannot write {path}: {error.strerror or error}; choose another place")


def _write_jsonl(file: BinaryIO, results: Results) -> None:
    for result in results:
        file.write(_encoded(_as_json(result) + "\n"))


def _write_csv(file: BinaryIO, results: Results) -> None:
    """Lists are JSON, since no separator is safe from every tag."""
    file.write(_csv_line(["id", "tags", "scores", "tag_ids"]))
    for result in results:
        tags, scores, ids = ([hit.get(key, "") for hit in result["tags"]] for key in ("tag", "score", "id"))
        post = "" if result.get("id") is None else str(result["id"])
        file.write(_csv_line([post, _as_json(tags), _as_json(scores), _as_json(ids) if any(ids) else ""]))


def _csv_line(cells: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(guarded, cells))
    return _encoded(line.getvalue())


def _encoded(text: str) -> bytes:
    # Half of a surrogate pair has no UTF-8, and comes out as the escape that JSON has for it.
    return text.encode("utf-8", "backslashreplace")


_WRITERS = {".jsonl": _write_jsonl, ".csv": _write_csv}


def _writer_for(path: Path) -> Callable[[BinaryIO, Results], None]:
    if writer := _WRITERS.get(path.suffix.lower()):
        return writer
    if path.exists() and not path.is_file():  # A pipe or /dev/null has no suffix to go by.
        return _write_jsonl
    raise SettingsError(
        f"cannot tell which format to write to {path}; end its name in {' or '.join(_WRITERS)}"
    )
