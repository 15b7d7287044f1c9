"""The groups as a table that a person can review, and that is also a vocabulary."""

import codecs
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from tagwright.core.files import is_stream
from tagwright.errors import SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.spreadsheet import guarded_row
from tagwright.tools.synonyms.finding import Group

_GROUPS = Kind("a file of synonyms", "synonyms.csv")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def csv_lines(groups: Iterable[Group]) -> Iterator[str]:
    """The aliases are a JSON list, since no separator is safe from every tag."""
    yield ",".join(Group._fields)
    for tag, aliases, score, evidence in groups:
        yield guarded_row((tag, _as_json(aliases), f"{score:.3f}", evidence))


def check_groups_path(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse now what `write_groups` would refuse after the work is done."""
    check_output(path, _GROUPS, overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() not in (".csv", ".jsonl") and not is_stream(path):
        raise SettingsError(f"cannot tell which format to write to {path}; end its name in .csv or .jsonl")


def write_groups(path: Path, groups: Iterable[Group], marked: bool, overwrite: bool) -> None:
    """`marked` adds a byte-order mark, without which `train` would read the file in the data's encoding."""
    lines = _json_lines if path.suffix.lower() == ".jsonl" else csv_lines
    with open_output(path, _GROUPS, overwrite=overwrite) as file:
        file.write(codecs.BOM_UTF8 * marked)
        file.writelines(f"{line}\n".encode("utf-8", "backslashreplace") for line in lines(groups))


def _json_lines(groups: Iterable[Group]) -> Iterator[str]:
    return (_as_json(group._asdict()) for group in groups)
