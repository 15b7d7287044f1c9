"""Mulan's and MEKA's ARFF, with dense or sparse rows. A tag is named after its attribute.

The first of these says which attributes are tags: Mulan's XML file with the start of the same name, MEKA's
`-C` in the relation's name, or the only XML file in the folder. Of the other attributes:

    numeric                        a feature, which is 0 where the value is `?`
    {0,1} {yes,no} {true,false}    a feature that is 1 where true
    any other nominal              a feature for each value
    string                         the post's text if there are no features, and otherwise nothing
    date                           nothing
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import MAX_FEATURE_VALUE, Posts, placeholder_feature_names
from tagwright.io.cells import parse_body, parse_flag
from tagwright.io.files import File, open_file
from tagwright.io.formats.xc import CsrBuilder
from tagwright.io.formats.xml import read_elements
from tagwright.io.inputs import BadRow, quote
from tagwright.io.reader import Reader

_STRING = "|".join(rf"{mark}(?:[^{mark}\\]++|\\.)*+{mark}" for mark in "'\"")
_TOKEN = re.compile(rf"""({_STRING}|[{{}}]|[^\s,{{}}%'"][^\s,{{}}%]*+)|%.*|(['"]).*""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPES = dict.fromkeys(("numeric", "real", "integer"), "numeric") | {"string": "string", "date": "date"}
_BOOLEAN_VALUES = ({"0", "1"}, {"no", "yes"}, {"n", "y"}, {"false", "true"})
_MEKA_TAG_COUNT = re.compile(r"(?<![^\s:])-[Cc]\s+(-?\d{1,9})")
_MISSING = "?"


class ArffReader(Reader):
    name = "ARFF"
    suffixes = (".arff",)
    start_pattern = r"(?i)(?:%[^\r\n]*+\s++)*+@relation\s"

    def read_posts(self, file: File) -> Posts:
        lines = file.lines()
        relation, attributes = _read_header(file, lines)
        tag_indices = _find_tag_attributes(file, relation, attributes)
        parser = _RowParser(attributes, tag_indices)
        names = tuple(parser.feature_names)
        _note_features(file, [each for i, each in enumerate(attributes) if i not in tag_indices], len(names))

        line_numbers, tags, texts, features = [], [], [], CsrBuilder()
        data_lines = ((number, line) for number, line in lines if line.strip()[:1] not in ("", "%"))
        for number, row in file.parse(data_lines, parser.parse):
            line_numbers.append(number)
            tags.append(tuple(row.tags))
            texts.append("" if names else "\n".join(row.texts))
            features.add_row(row.features)
        file.finish(line_numbers)
        if not names:
            return Posts(len(tags), {"text": texts, "tags": tags})
        real_names = () if names == placeholder_feature_names(len(names)) else names
        return Posts(len(tags), {"tags": tags}, features.build(len(names)), real_names)


class _Attribute(NamedTuple):
    name: str
    type: str
    values: tuple[str, ...] = ()

    def is_boolean(self) -> bool:
        return any({value.lower() for value in self.values} <= pair for pair in _BOOLEAN_VALUES)


@dataclass
class _Row:
    tags: list[str] = field(default_factory=list)
    features: dict[int, float] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)


def _read_header(file: File, lines: Iterator[tuple[int, str]]) -> tuple[str, list[_Attribute]]:
    """Return the relation's name and the attributes, and leave `lines` at the first row."""
    relation = ""
    attributes: list[_Attribute] = []
    for number, line in lines:
        try:
            keyword, *tokens = _tokenise(line) or [""]
            match keyword.lower():
                case "@data":
                    return relation, attributes
                case "@relation":
                    relation = " ".join(map(_unquote, tokens))
                case "@attribute":
                    attributes.append(_parse_attribute(tokens))
                case other if other:
                    remedy = "start it with @attribute, or % if a remark"
                    raise BadRow(f"cannot read {quote(line.strip())}; {remedy}")
        except BadRow as problem:
            raise file.error(str(problem), number) from None
    raise file.error("has no @data line; if the file is cut short, copy it again")


def _parse_attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) > 3 and (tokens[1], tokens[-1]) == ("{", "}"):
        return _Attribute(_unquote(tokens[0]), "nominal", tuple(map(_unquote, tokens[2:-1])))
    if len(tokens) > 1 and tokens[1].lower() in _TYPES:
        return _Attribute(_unquote(tokens[0]), _TYPES[tokens[1].lower()])
    raise BadRow("write @attribute, a name (quoted if it has spaces), and numeric, string, date or {0,1}")


def _find_tag_attributes(file: File, relation: str, attributes: list[_Attribute]) -> set[int]:
    meka_count = _MEKA_TAG_COUNT.search(relation)
    # Mulan's file decides first, since a relation may keep its -C after the columns have moved.
    if path := _find_label_file(file, any_name=not meka_count):
        return _read_label_file(file, path, attributes)
    if not meka_count or not 0 < abs(count := int(meka_count[1])) <= len(attributes):
        raise file.error(
            "does not say which attributes are tags; put Mulan's XML file of labels beside it, "
            "or count them as MEKA does: @relation 'name: -C 6' for the first six, -C -6 for the last"
        )
    file.note(f"the tags are the {'first' if count > 0 else 'last'} {abs(count):,} attributes, as -C says")
    indices = range(len(attributes))
    return set(indices[:count] if count > 0 else indices[count:])


def _find_label_file(file: File, any_name: bool) -> Path | None:
    """Return `birds.xml` for `birds-train.arff` or else, with `any_name`, the folder's only XML file."""
    paths = sorted(file.path.parent.glob("*.xml")) if file.path.is_file() else []
    if named := [
        path for path in paths if re.match(rf"{re.escape(path.stem.lower())}[-_. ]", file.base_name)
    ]:
        return max(named, key=lambda path: len(path.stem))
    return paths[0] if any_name and len(paths) == 1 else None


def _read_label_file(file: File, path: Path, attributes: list[_Attribute]) -> set[int]:
    with open_file(path, file.options) as labels:
        names = {each.attributes.get("name", "") for each in read_elements(labels) if each.name == "label"}
    if not names:
        raise labels.error('names no tags; list each as <label name="..."/>')
    if absent := names - {attribute.name for attribute in attributes}:
        raise file.error(f"has no attribute {quote(min(absent))}, which {path} lists; correct one of them")
    file.note(f"the tags are the {len(names):,} attributes that {path.name} lists")
    return {index for index, attribute in enumerate(attributes) if attribute.name in names}


def _note_features(file: File, non_tags: list[_Attribute], n_features: int) -> None:
    n_used = sum(attribute.type in ("numeric", "nominal") for attribute in non_tags)
    if n_used != n_features:
        file.note(f"{n_used:,} attributes make {n_features:,} features: one for each value of a nominal one")
    if 0 < n_used < len(non_tags):
        file.note(f"string and date attributes, which are left out: {len(non_tags) - n_used:,}")


class _RowParser:
    """Parses data lines. Each attribute has a setter, which puts its value in a `_Row`."""

    def __init__(self, attributes: list[_Attribute], tag_indices: set[int]) -> None:
        self.feature_names: list[str] = []
        self._attributes = attributes
        self._setters = [self._make_setter(each, i in tag_indices) for i, each in enumerate(attributes)]
        # In a sparse row, a nominal attribute that is left out has its first value.
        self._sparse_defaults = {
            index: attribute.values[0]
            for index, attribute in enumerate(attributes)
            if attribute.values and (not attribute.is_boolean() or parse_flag(attribute.values[0]))
        }

    def parse(self, line: str) -> _Row:
        tokens = _tokenise(line)
        if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
            del tokens[-3:]  # The row's weight.
        values = self._split_sparse(tokens) if tokens[:1] == ["{"] else self._split_dense(tokens)
        row = _Row()
        for index, value in values.items():
            try:
                if value != _MISSING:
                    self._setters[index](row, value)
            except BadRow as problem:
                raise BadRow(f"in {quote(self._attributes[index].name)}, {problem}") from None
        return row

    def _make_setter(self, attribute: _Attribute, is_tag: bool) -> Callable[[_Row, str], None]:
        name, values, column = attribute.name, attribute.values, len(self.feature_names)
        if is_tag:
            return partial(_set_tag, name.strip())
        if attribute.type == "string":
            return lambda row, value: row.texts.append(parse_body(value))
        if attribute.type == "date":
            return lambda row, value: None
        if attribute.type == "numeric":
            self.feature_names.append(name)
            return partial(_set_number, column)
        if attribute.is_boolean():
            self.feature_names.append(name)
            return partial(_set_nominal, {value: column if parse_flag(value) else None for value in values})
        self.feature_names += (f"{name}={value}" for value in values)
        return partial(_set_nominal, {value: index for index, value in enumerate(values, column)})

    def _split_dense(self, tokens: list[str]) -> dict[int, str]:
        if len(tokens) != (n_attributes := len(self._attributes)):
            remedy = f"give one for each attribute, or {_MISSING}"
            raise BadRow(f"has {len(tokens):,} values, but the header has {n_attributes:,}; {remedy}")
        return dict(enumerate(map(_unquote, tokens)))

    def _split_sparse(self, tokens: list[str]) -> dict[int, str]:
        indices, values = tokens[1:-1:2], tokens[2:-1:2]
        if tokens[-1] != "}" or len(tokens) % 2 or not all(i.isdecimal() and len(i) < 10 for i in indices):
            raise BadRow("is not a sparse row; write attributes' numbers and values, as in {0 1, 17 0.5}")
        given = dict(zip(map(int, indices), map(_unquote, values), strict=True))
        if len(given) < len(indices) or max(given, default=0) >= len(self._attributes):
            raise BadRow(f"give each attribute once, by a number from 0 to {len(self._attributes) - 1}")
        return dict(sorted((self._sparse_defaults | given).items()))


def _set_tag(name: str, row: _Row, value: str) -> None:
    if value != "0" and parse_flag(value.removesuffix(".0")) and name:
        row.tags.append(name)


def _set_number(column: int, row: _Row, value: str) -> None:
    try:
        number = float(value)
    except ValueError:
        raise BadRow(f"{quote(value)} is not a number; write one, or {_MISSING}") from None
    if not abs(number) <= MAX_FEATURE_VALUE:  # Written so that NaN fails too.
        raise BadRow(
            f"{quote(value)} is not a number within {MAX_FEATURE_VALUE:.0e}; write one, or {_MISSING}"
        )
    if number:
        row.features[column] = number


def _set_nominal(columns: dict[str, int | None], row: _Row, value: str) -> None:
    if value not in columns:
        raise BadRow(f"{quote(value)} is not among its values; add it to the @attribute line")
    if (column := columns[value]) is not None:
        row.features[column] = 1


def _tokenise(line: str) -> list[str]:
    """Return a line's words and braces, with their quotes and without any comment."""
    matches = _TOKEN.findall(line)
    if matches and matches[-1][1]:
        raise BadRow("a quote is left open; close it")
    return [token for token, _ in matches if token]


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
