"""The groups as a table that a person can review, and that is also a vocabulary."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tagwright.data.atomic import check_place, writing
from tagwright.data.spreadsheet import guarded_row
from tagwright.errors import SettingsError
from tagwright.upkeep.synonyms.finding import Group

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def csv_lines(groups: Iterable[Group]) -> Iterator[str]:
    """The aliases are a JSON list, since no separator is safe from every tag."""
    yield ",".join(Group._fields)
    for tag, aliases, score, evidence in groups:
        yield guarded_row((tag, _as_json(aliases), f"{score:.3f}", evidence))


@contextmanager
def writing_groups(path: Path, marked: bool) -> Iterator[Callable[[Iterable[Group]], None]]:
    """Opens the file at once, so that a place that cannot be written is refused before the work.

    `marked` adds a byte-order mark, without which `train` would read the file in the data's `--encoding`.
    """
    check_place(path, "synonyms.csv")
    suffix, is_pipe = path.suffix.lower(), path.exists() and not path.is_file()
    if suffix not in (".csv", ".jsonl") and not is_pipe:
        raise SettingsError(f"cannot tell which format to write to {path}; end its name in .csv or .jsonl")
    lines = _json_lines if suffix == ".jsonl" else csv_lines
    with writing(path) as file:
        file.write(codecs.BOM_UTF8 * marked)
        yield lambda groups: file.writelines(
            f"{line}\n".encode("utf-8", "backslashreplace") for line in lines(groups)
        )


def _json_lines(groups: Iterable[Group]) -> Iterator[str]:
    return (_as_json(group._asdict()) for group in groups)
