"""Mulan's and MEKA's ARFF, dense and sparse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from tagwright.core.posts import MAX_FEATURE_VALUE, Posts, placeholder_feature_names
from tagwright.io.readers.arff_header import Attribute, read_header, tag_places, unquoted, words_of
from tagwright.io.readers.cells import as_body, as_flag
from tagwright.io.readers.file import File
from tagwright.io.readers.source import BadRow, shown
from tagwright.io.readers.sparse_rows import SparseRows

START = r"(?i)(?:%[^\r\n]*+\s++)*+@relation\s"

_MISSING = "?"
_FLAGS = ({"0", "1"}, {"no", "yes"}, {"n", "y"}, {"false", "true"})


@dataclass
class Row:
    tags: list[str] = field(default_factory=list)
    features: dict[int, float] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)


Setter = Callable[[Row, str], None]
"""Puts one attribute's value in a row."""


def posts(file: File) -> Posts:
    lines = file.lines()
    relation, attributes = read_header(file, lines)
    layout = _Layout(attributes, tag_places(file, relation, attributes))
    _note_features(file, layout)
    numbers, tags, texts, features = [], [], [], SparseRows()
    rows = ((number, line) for number, line in lines if line.strip()[:1] not in ("", "%"))
    for number, row in file.parse(rows, layout.row):
        numbers.append(number)
        tags.append(tuple(row.tags))
        texts.append("" if layout.width else "\n".join(row.texts))
        features.add(row.features)
    file.finish(numbers)
    if not layout.width:
        return Posts(len(tags), {"text": texts, "tags": tags})
    names = tuple(layout.feature_names)
    named = names != placeholder_feature_names(layout.width)
    return Posts(len(tags), {"tags": tags}, features.matrix(layout.width), names if named else ())


class _Layout:
    def __init__(self, attributes: list[Attribute], tags: set[int]) -> None:
        self.feature_names: list[str] = []
        self.others = [attribute for place, attribute in enumerate(attributes) if place not in tags]
        self._names = [attribute.name for attribute in attributes]
        self._setters = [self._setter(attribute, place in tags) for place, attribute in enumerate(attributes)]
        # In a sparse row, a nominal attribute that is left out has its first value.
        self._implied = {
            place: attribute.values[0]
            for place, attribute in enumerate(attributes)
            if attribute.values and (not _is_flag(attribute) or as_flag(attribute.values[0]))
        }

    @property
    def width(self) -> int:
        return len(self.feature_names)

    def _setter(self, attribute: Attribute, is_tag: bool) -> Setter:
        if is_tag:
            return partial(_set_tag, attribute.name.strip())
        if attribute.kind in ("string", "date"):
            return _set_text if attribute.kind == "string" else lambda row, value: None
        column = self.width
        if attribute.kind == "numeric":
            self.feature_names.append(attribute.name)
            return partial(_set_number, column)
        if _is_flag(attribute):
            self.feature_names.append(attribute.name)
            return partial(
                _set_choice, {value: column if as_flag(value) else None for value in attribute.values}
            )
        self.feature_names += (f"{attribute.name}={value}" for value in attribute.values)
        return partial(_set_choice, {value: at for at, value in enumerate(attribute.values, column)})

    def row(self, line: str) -> Row:
        words = words_of(line)
        if len(words) > 3 and (words[-3], words[-1]) == ("{", "}"):
            del words[-3:]  # The row's weight.
        row = Row()
        for place, value in (self._sparse(words) if words[:1] == ["{"] else self._dense(words)).items():
            try:
                if value != _MISSING:
                    self._setters[place](row, value)
            except BadRow as problem:
                raise BadRow(f"in {shown(self._names[place])}, {problem}") from None
        return row

    def _dense(self, words: list[str]) -> dict[int, str]:
        if len(words) != len(self._names):
            remedy = f"give one for each attribute, or {_MISSING}"
            raise BadRow(f"has {len(words):,} values, but the header has {len(self._names):,}; {remedy}")
        return dict(enumerate(map(unquoted, words)))

    def _sparse(self, words: list[str]) -> dict[int, str]:
        places, values = words[1:-1:2], words[2:-1:2]
        if words[-1] != "}" or len(words) % 2 or not all(at.isdecimal() and len(at) < 10 for at in places):
            raise BadRow("is not a sparse row; write attributes' numbers and values, as in {0 1, 17 0.5}")
        given = dict(zip(map(int, places), map(unquoted, values), strict=True))
        if len(given) < len(places) or max(given, default=0) >= len(self._names):
            raise BadRow(f"give each attribute once, by a number from 0 to {len(self._names) - 1}")
        return dict(sorted((self._implied | given).items()))


def _is_flag(attribute: Attribute) -> bool:
    return any({value.lower() for value in attribute.values} <= flags for flags in _FLAGS)


def _set_tag(name: str, row: Row, value: str) -> None:
    if value != "0" and as_flag(value.removesuffix(".0")) and name:
        row.tags.append(name)


def _set_text(row: Row, value: str) -> None:
    row.texts.append(as_body(value))


def _set_number(column: int, row: Row, value: str) -> None:
    try:
        number = float(value)
    except ValueError:
        raise BadRow(f"{shown(value)} is not a number; write one, or {_MISSING}") from None
    if not abs(number) <= MAX_FEATURE_VALUE:
        raise BadRow(
            f"{shown(value)} is not a number within {MAX_FEATURE_VALUE:.0e}; write one, or {_MISSING}"
        )
    if number:
        row.features[column] = number


def _set_choice(columns: dict[str, int | None], row: Row, value: str) -> None:
    if value not in columns:
        raise BadRow(f"{shown(value)} is not among its values; add it to the @attribute line")
    if (column := columns[value]) is not None:
        row.features[column] = 1


def _note_features(file: File, layout: _Layout) -> None:
    used = sum(attribute.kind in ("numeric", "nominal") for attribute in layout.others)
    if used != layout.width:
        file.note(f"{used:,} attributes make {layout.width:,} features: one for each value of a nominal one")
    if 0 < used < len(layout.others):
        file.note(f"string and date attributes, which are left out: {len(layout.others) - used:,}")
