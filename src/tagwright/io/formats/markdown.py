"""A Markdown note, or a folder of them, with tags in YAML (`---`), TOML (`+++`) or JSON front matter.

The front matter's keys are read as a table's columns, and its values stay as they are written, so `007` and
`no` are tags. By default a note's id is its path, and its title is its file's name. A tag's leading `#` is
dropped. Tags in the body are not read.
"""

import re
import tomllib
from functools import cache, partial
from pathlib import Path
from typing import Any

from tagwright.core.posts import TAG_FIELDS
from tagwright.io.files import File, open_file, read_each_file, walk_files
from tagwright.io.formats.json import DECODER, is_too_deep
from tagwright.io.inputs import BadRow, Record, Records
from tagwright.io.limits import MAX_DEPTH, TOO_DEEP
from tagwright.io.reader import Reader
from tagwright.io.schema import ReadOptions, normalise_name

_NOTE_SUFFIXES = (".md", ".markdown", ".mdx")
_FRONT_MATTER_START = re.compile(r'\s*+(?:(---|\+\+\+)[ \t]*+\n|(?=\{\s*+"))')
_YAML_NULLS = ("", "~", "null")
_TAG_AS_COMMENT = re.compile(
    r"(?im)^tags?:(?:[ \t]*+|(?:[ \t]*+\n[ \t]*+-[^\n]*+)*?[ \t]*+\n[ \t]*+-[ \t]++)#\w"
)


class MarkdownReader(Reader):
    name = "Markdown notes"
    reads_folders = True

    def recognises(self, file: File) -> bool:
        if not file.path.is_dir():
            return file.base_name.endswith(_NOTE_SUFFIXES)
        paths = list(walk_files(file.path))
        notes = list(filter(_is_note, paths))
        # A README among data files does not make a folder of notes.
        return 2 * len(notes) > len(paths) or any(_has_front_matter(path, file.options) for path in notes)

    def read_posts(self, file: File) -> Records:
        if not file.path.is_dir():
            return iter([(1, {"id": file.path.name, **_parse_note(file)})])
        notes = list(filter(_is_note, walk_files(file.path)))
        return read_each_file(file, notes, partial(_read_note, options=file.options))


def _is_note(path: Path) -> bool:
    return path.suffix.lower() in _NOTE_SUFFIXES


def _has_front_matter(path: Path, options: ReadOptions) -> bool:
    with open_file(path, options) as file:
        return bool(_FRONT_MATTER_START.match(f"{file.first_line}\n"))


def _read_note(path: Path, options: ReadOptions) -> Record:
    with open_file(path, options) as file:
        return _parse_note(file)


def _parse_note(file: File) -> Record:
    text = re.sub(r"\r\n?", "\n", file.text())
    try:
        front_matter, body = _split_front_matter(text)
    except BadRow as problem:
        raise file.error(str(problem)) from None
    except ValueError as error:
        raise file.error(f"the front matter cannot be read ({error}); correct it") from None
    except RecursionError:
        raise file.error(f"the front matter {TOO_DEEP}; flatten it") from None
    columns = file.options.post_schema.match(front_matter)
    tag_keys = {columns.get(field) for field in TAG_FIELDS}
    record = {
        key: _split_tags(key, value, file.options) if key in tag_keys else _to_scalar(value)
        for key, value in front_matter.items()
    }
    if not record.get(title_key := columns.get("title", "title")):
        record[title_key] = file.path.stem
    return record | {"text": body.strip()}


def _split_tags(key: str, value: Any, options: ReadOptions) -> Any:
    """Split a string at commas as Obsidian does, or else at spaces as Jekyll does unless the key is `tag`."""
    if isinstance(value, str) and not options.tag_separator:
        if "," in value:
            value = value.split(",")
        else:
            value = [value] if normalise_name(key) == "tag" else value.split()
    if not isinstance(value, list):
        return value
    return [re.sub(r"^\s*#(?=\w)", "", tag) if isinstance(tag, str) else tag for tag in value]


def _to_scalar(value: Any) -> Any:
    """Return a list's first item, and None for a mapping, which is what YAML makes of `{{date}}`."""
    if isinstance(value, list):
        value = value[0] if value else None
    return None if isinstance(value, list | dict) else value


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the front matter's values by key, and the body."""
    if not (start := _FRONT_MATTER_START.match(text)):
        return {}, text
    if not (fence := start[1]):
        values, body_start = DECODER.raw_decode(text, start.end())
    elif end := re.compile(rf"(?m)^(?:{re.escape(fence)}|\.\.\.)[ \t]*+$").search(text, start.end()):
        # The blank lines make a parser's line numbers those of the note.
        block = "\n" * start[0].count("\n") + text[start.end() : end.start()]
        values = tomllib.loads(block, parse_float=str) if fence == "+++" else _parse_yaml(block)
        body_start = end.end()
    else:
        raise BadRow(f"the front matter is not closed; end it with a line of {fence}")
    if fence != "---" and is_too_deep(values):
        raise RecursionError
    return ({}, text) if values is None else (values, text[body_start:])


def _parse_yaml(block: str) -> dict[str, Any] | None:
    """Return the values by key, or None if the dashes were only horizontal rules round some prose."""
    import yaml

    if _TAG_AS_COMMENT.search(block):
        raise BadRow("in YAML, # starts a comment; leave it off each tag, or quote the tag")
    try:
        depth = 0
        for event in yaml.parse(block, yaml.CBaseLoader):  # Events need no stack, but composing them does.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise RecursionError
        root = yaml.compose(block, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        place = f", at line {mark.line + 1}" if mark else ""
        remedy = "correct it, and quote any value that holds a colon"
        raise BadRow(f"the front matter is not YAML ({problem}{place}); {remedy}") from None
    if not isinstance(root, yaml.MappingNode):
        return None if root else {}
    convert = cache(_convert_node)  # Many keys may be aliases of one long list.
    pairs = [(key.value, convert(node)) for key, node in root.value if key.id == "scalar"]
    if sum(key == "tags" for key, _ in pairs) > 1:
        raise BadRow("the front matter has tags twice; join them in one list")
    return dict(pairs)


def _convert_node(node: Any) -> Any:
    """Return a string or a list of strings. Anything deeper is an empty dict, so aliases never multiply."""
    if node.id == "scalar":
        return None if node.value in _YAML_NULLS and not node.style else node.value
    if node.id == "sequence":
        return [item.value if item.id == "scalar" else {} for item in node.value]
    return {}
