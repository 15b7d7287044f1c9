"""An ARFF file's words, its attributes, and which of them are tags."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.source import BadRow, shown
from tagwright.io.readers.xml_elements import elements

_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]++|\\.)*+{quote}" for quote in "'\"")
_WORD = re.compile(rf"""({_QUOTED}|[{{}}]|[^\s,{{}}%'"][^\s,{{}}%]*+)|%.*|(['"]).*""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = dict.fromkeys(("numeric", "real", "integer"), "numeric") | {"string": "string", "date": "date"}
_TAG_COUNT = re.compile(r"(?<![^\s:])-[Cc]\s+(-?\d{1,9})")


class Attribute(NamedTuple):
    name: str
    kind: str
    values: tuple[str, ...] = ()
    """Of a nominal one."""


def words_of(line: str) -> list[str]:
    """With their quotes, and without any comment."""
    found = _WORD.findall(line)
    if found and found[-1][1]:
        raise BadRow("a quote is left open; close it")
    return [word for word, _ in found if word]


def unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def read_header(file: File, lines: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    """The relation's name and the attributes. `lines` is left at the first row."""
    relation = ""
    attributes: list[Attribute] = []
    for number, line in lines:
        try:
            keyword, *words = words_of(line) or [""]
            match keyword.lower():
                case "@data":
                    return relation, attributes
                case "@relation":
                    relation = " ".join(map(unquoted, words))
                case "@attribute":
                    attributes.append(_attribute(words))
                case other if other:
                    raise BadRow(
                        f"cannot read {shown(line.strip())}; start it with @attribute, or % if a remark"
                    )
        except BadRow as problem:
            raise file.error(str(problem), number) from None
    raise file.error("has no @data line; if the file is cut short, copy it again")


def _attribute(words: list[str]) -> Attribute:
    if len(words) > 3 and (words[1], words[-1]) == ("{", "}"):
        return Attribute(unquoted(words[0]), "nominal", tuple(map(unquoted, words[2:-1])))
    if len(words) > 1 and words[1].lower() in _KINDS:
        return Attribute(unquoted(words[0]), _KINDS[words[1].lower()])
    raise BadRow("write @attribute, a name (quoted if it has spaces), and numeric, string, date or {0,1}")


def tag_places(file: File, relation: str, attributes: list[Attribute]) -> set[int]:
    """Mulan's XML file decides first, since a relation may keep MEKA's `-C` after its columns have moved."""
    counted = _TAG_COUNT.search(relation)
    if listing := _label_file(file, any_name=not counted):
        return _listed(file, listing, attributes)
    if not counted or not 0 < abs(count := int(counted[1])) <= len(attributes):
        raise file.error(
            "does not say which attributes are tags; put Mulan's XML file of labels beside it, "
            "or count them as MEKA does: @relation 'name: -C 6' for the first six, -C -6 for the last"
        )
    file.note(f"the tags are the {'first' if count > 0 else 'last'} {abs(count):,} attributes, as -C says")
    places = range(len(attributes))
    return set(places[:count] if count > 0 else places[count:])


def _label_file(file: File, any_name: bool) -> Path | None:
    """`birds.xml` serves `birds-train.arff`, and so does a folder's only XML file."""
    listings = sorted(file.path.parent.glob("*.xml")) if file.path.is_file() else []
    named = [path for path in listings if re.match(rf"{re.escape(path.stem.lower())}[-_. ]", file.plain_name)]
    if named:
        return max(named, key=lambda path: len(path.stem))
    return listings[0] if any_name and len(listings) == 1 else None


def _listed(file: File, listing: Path, attributes: list[Attribute]) -> set[int]:
    with open_file(listing, file.options) as labels:
        names = {found.attributes.get("name", "") for found in elements(labels) if found.name == "label"}
    if not names:
        raise labels.error('names no tags; list each as <label name="..."/>')
    if absent := names - {attribute.name for attribute in attributes}:
        raise file.error(f"has no attribute {shown(min(absent))}, which {listing} lists; correct one of them")
    file.note(f"the tags are the {len(names):,} attributes that {listing.name} lists")
    return {place for place, attribute in enumerate(attributes) if attribute.name in names}
