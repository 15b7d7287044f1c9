"""The YAML, TOML or JSON at the top of a note, with every value as it was written."""

import re
import tomllib
from functools import cache
from typing import Any

from tagwright.io.readers.json_values import DECODER, too_deep
from tagwright.io.readers.limits import MAX_DEPTH
from tagwright.io.readers.source import BadRow

START = re.compile(r'\s*+(?:(---|\+\+\+)[ \t]*+\n|(?=\{\s*+"))')

_NULLS = ("", "~", "null")
_COMMENTED_TAGS = re.compile(
    r"(?im)^tags?:(?:[ \t]*+|(?:[ \t]*+\n[ \t]*+-[^\n]*+)*?[ \t]*+\n[ \t]*+-[ \t]++)#\w"
)


def split_note(text: str) -> tuple[dict[str, Any], str]:
    """The front matter's fields, and the body."""
    if not (start := START.match(text)):
        return {}, text
    try:
        fields, body = _split(text, start[1], start.end())
        if start[1] != "---" and too_deep(fields):
            raise RecursionError
    except ValueError as error:
        raise BadRow(f"the front matter cannot be read ({error}); correct it") from None
    except RecursionError:
        raise BadRow(f"the front matter is nested too deeply, past {MAX_DEPTH} levels; flatten it") from None
    return fields, body


def _split(text: str, fence: str | None, start: int) -> tuple[dict[str, Any], str]:
    if not fence:
        fields, stop = DECODER.raw_decode(text, start)
        return fields, text[stop:]
    end = re.compile(rf"(?m)^(?:{re.escape(fence)}|\.\.\.)[ \t]*+$").search(text, start)
    if not end:
        raise BadRow(f"the front matter is not closed; end it with a line of {fence}")
    # The blank lines make a parser's line numbers those of the note.
    matter = "\n" * text.count("\n", 0, start) + text[start : end.start()]
    found = tomllib.loads(matter, parse_float=str) if fence == "+++" else _yaml(matter)
    return ({}, text) if found is None else (found, text[end.end() :])


def _yaml(matter: str) -> dict[str, Any] | None:
    """Nothing, where the dashes were rules round some prose."""
    import yaml

    if _COMMENTED_TAGS.search(matter):
        raise BadRow("in YAML, # starts a comment; leave it off each tag, or quote the tag")
    try:
        _check_depth(matter)
        root = yaml.compose(matter, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        place = f", at line {mark.line + 1}" if mark else ""
        remedy = "correct it, and quote any value that holds a colon"
        raise BadRow(f"the front matter is not YAML ({problem}{place}); {remedy}") from None
    if not isinstance(root, yaml.MappingNode):
        return None if root else {}
    value_of = cache(_value)  # Many keys may be aliases of one long list.
    fields = [(key.value, value_of(node)) for key, node in root.value if key.id == "scalar"]
    if sum(key == "tags" for key, _ in fields) > 1:
        raise BadRow("the front matter has tags twice; join them in one list")
    return dict(fields)


def _check_depth(matter: str) -> None:
    """libyaml's events need no stack, but composing them does."""
    import yaml

    depth = 0
    for event in yaml.parse(matter, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError


def _value(node: Any) -> Any:
    """A text or a list of texts. What lies deeper is an empty dict, so aliases are never multiplied."""
    if node.id == "scalar":
        return None if node.value in _NULLS and not node.style else node.value
    if node.id == "sequence":
        return [item.value if item.id == "scalar" else {} for item in node.value]
    return {}
