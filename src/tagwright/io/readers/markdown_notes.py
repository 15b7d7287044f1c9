"""A Markdown note, or a folder of them, with tags in the front matter."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from tagwright.core.posts import TAG_FIELDS
from tagwright.io.readers import front_matter
from tagwright.io.readers.fields import plain
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.folders import each_file, files_under
from tagwright.io.readers.options import ReadOptions
from tagwright.io.readers.source import BadRow, Records

SUFFIXES = (".md", ".markdown", ".mdx")


def claims(file: File) -> bool:
    """A README among data files does not make a folder of notes."""
    if not file.path.is_dir():
        return file.plain_name.endswith(SUFFIXES)
    paths = list(files_under(file.path))
    notes = list(filter(_is_note, paths))
    return 2 * len(notes) > len(paths) or any(_has_front_matter(path, file.options) for path in notes)


def records(file: File) -> Records:
    if not file.path.is_dir():
        return iter([(1, {"id": file.path.name} | _record(file))])
    return each_file(
        file, list(filter(_is_note, files_under(file.path))), partial(_read, options=file.options)
    )


def _is_note(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _has_front_matter(path: Path, options: ReadOptions) -> bool:
    with open_file(path, options) as file:
        return bool(front_matter.START.match(f"{file.first_line()}\n"))


def _read(path: Path, options: ReadOptions) -> dict[str, Any]:
    with open_file(path, options) as file:
        return _record(file)


def _record(file: File) -> dict[str, Any]:
    try:
        fields, body = front_matter.split_note(re.sub(r"\r\n?", "\n", file.text()))
    except BadRow as problem:
        raise file.error(str(problem)) from None
    found = file.options.post_schema.match(fields)
    tag_keys = {found.get(field) for field in TAG_FIELDS}
    record = {
        key: _tags(key, cell, file.options) if key in tag_keys else _single(cell)
        for key, cell in fields.items()
    }
    if not record.get(title := found.get("title", "title")):
        record[title] = file.path.stem  # As Obsidian has it.
    return record | {"text": body.strip()}


def _single(cell: Any) -> Any:
    """Only tags may be several. A template's `{{date}}` is a mapping to YAML, and no value."""
    if isinstance(cell, list):
        cell = cell[0] if cell else None
    return None if isinstance(cell, list | dict) else cell


def _tags(key: str, cell: Any, options: ReadOptions) -> Any:
    """Jekyll parts a string at its spaces, unless the key is `tag`. Obsidian allows commas, and a `#`."""
    if isinstance(cell, str) and not options.tag_separator:
        cell = cell.split(",") if "," in cell else [cell] if plain(key) == "tag" else cell.split()
    if not isinstance(cell, list):
        return cell
    return [re.sub(r"^\s*#(?=\w)", "", tag) if isinstance(tag, str) else tag for tag in cell]
