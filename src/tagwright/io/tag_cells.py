"""Cells that hold several tags.

A list is taken as it is, so its tags may hold any character. How strings are split is inferred once for the
whole column:

    ["a", "b"]   ['a' 'b']   [a, b]   {a,b}   c("a", "b")     a list, as JSON, NumPy, SQL or R prints it
    <a><b>                                                    Stack Exchange's spelling
    a, b   a; b   a|b   |a|b|                                 separated by that sign
    Smith, J.; bread       separated by the stronger sign, if the weaker is only in cells that have both
    bread yeast            separated by spaces, if there are more combinations than words, or all are hashtags
    ice cream              one tag a cell, if cells repeat and different ones share no word

Where the column leaves doubt, reading stops and asks for `--tag-separator`. A tag that holds the separator
goes in double quotes. Tags that span several columns are pooled or, if those hold only 0 and 1, are the
columns' names.
"""

import ast
import json
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tagwright.io.cells import Cells, parse_flag, parse_string, parse_uri
from tagwright.io.inputs import BadRow, Input, ReadReport, quote
from tagwright.io.schema import normalise_name

TAG_NAME_KEYS = ("tag", "name", "uri", "label")
"""The keys under which a tag that is an object may have its name."""

_SEPARATORS = ("\n", "\t", "|", ";", "；", ",", "，", "、")  # Strongest first: the least likely inside a tag.
_ESCAPED_SEPARATORS = {r"\t": "\t", r"\n": "\n"}
_DOMINANCE = 4  # A sign that is in this many times as many cells as any other is the separator.
_PHRASE_FIELDS = ("aliases", "parents")  # Their cells mostly hold one name, often of several words.

_ANGLE_BRACKETS = re.compile(r"(?:<[^<>]*+>\s*+)+")
_STRING = "|".join(rf"{mark}(?>(?:[^{mark}\\]++|\\.)*){mark}" for mark in "'\"")
_LIST_OF_STRINGS = re.compile(rf"[\[({{]\s*+(?:(?:{_STRING})[\s,]*+)*[\])}}]")
_NUMPY_SCALAR = rf"np\.\w++\(({_STRING}|[-+.\de]++)\)"
_NUMPY_INTEGERS = re.compile(r"\[[\d\s]*+\]")
_LIST_ITEM = re.compile(rf"""{_STRING}|{_NUMPY_SCALAR}|[^\s,'"\[\]{{}}][^,"\[\]{{}}]*+""")
_LIST_ITEMS = re.compile(rf"[\s,]*+(?:(?>{_LIST_ITEM.pattern})[\s,]*+)*")
_PLAIN_STRINGS = {str}
_GRAPHQL_LISTS = {"nodes", "edges"}
_EMPTY_LISTS = ("set()", "character(0)")


class TagStyle(NamedTuple):
    """One way of writing several tags in a string.

    Attributes:
        name: What messages and reports call it.
        split: Splits a string that is trimmed and not empty.
        separator: What stands between the tags, if that is all there is to the style.
    """

    name: str
    split: Callable[[str], Sequence[Any]]
    separator: str | None = None

    def parse(self, cell: Any) -> tuple[str, ...]:
        """Return the tags of a cell, which may be a string, a collection or a single value."""
        if type(cell) in (list, tuple):
            if _PLAIN_STRINGS.issuperset(map(type, cell)):  # As nearly always, and quick to parse.
                return tuple(map(sys.intern, filter(None, map(str.strip, cell))))
        elif isinstance(cell, str):
            cell = self.split(text) if (text := cell.strip()) else ()
        elif isinstance(cell, Cells):
            cell = dict.fromkeys(tag for each in cell for tag in self.parse(each))
        elif isinstance(cell, dict) and (keys := cell.keys() & _GRAPHQL_LISTS):
            cell = [
                item.get("node", item) if isinstance(item, dict) else item for item in cell[min(keys)] or ()
            ]
        elif isinstance(cell, np.ndarray):
            cell = cell.ravel()
        elif isinstance(cell, set | frozenset):
            cell = sorted(map(parse_string, cell))
        elif not isinstance(cell, list | tuple):
            cell = (cell,)
        # Interned, since a million posts may share a few thousand tags.
        return tuple([sys.intern(tag) for value in cell if (tag := parse_tag(value).strip())])


ONE_TAG = TagStyle("one tag a cell", lambda text: (text,))


def infer_tag_parser(origin: Input, field: str, column: list[Any]) -> Callable[[Any], tuple[str, ...]]:
    """Return the parser for a column of tags, in which a cell may be the `Cells` of several columns."""
    by_name: dict[str, list[Any]] = {}
    for cells in (cell for cell in column if isinstance(cell, Cells) and cell.names):
        for name, cell in zip(cells.names, cells, strict=True):
            by_name.setdefault(name, []).append(cell)
    filled = {
        name: cells
        for name, cells in by_name.items()
        if any(cell is not None and str(cell) for cell in cells)
    }
    flags = {name for name, cells in filled.items() if _are_flags(cells)}
    if flags and flags == filled.keys():
        origin.note(f"the columns of {field} hold only true and false, so their names are the {field}")
        return lambda cell: _name_true_columns(cell) if isinstance(cell, Cells) else ONE_TAG.parse(cell)
    if not flags:
        return infer_tag_style(origin, field, column).parse
    origin.note(f"columns of only true and false are left out of {field}, such as {quote(min(flags))}")

    def drop_flags(cell: Any) -> Any:
        if not isinstance(cell, Cells) or not cell.names:
            return cell
        return Cells(each for name, each in zip(cell.names, cell, strict=True) if name not in flags)

    parse = infer_tag_style(origin, field, list(map(drop_flags, column))).parse
    return lambda cell: parse(drop_flags(cell))


def infer_tag_style(origin: Input, field: str, column: list[Any]) -> TagStyle:
    """Work out how a column's strings hold their tags, and tell the user.

    Raises:
        DataError: The column could be split in more than one way.
    """
    spans_columns = Cells in set(map(type, column))
    cells = _flatten(column) if spans_columns else column
    texts = [text for cell in cells if isinstance(cell, str) and (text := cell.strip())]
    if not texts:
        return ONE_TAG
    style = _choose_style(origin, field, texts, spans_columns)
    origin.report.separators[field] = style.name
    origin.log(f"{field} are {'separated by' if style.separator else 'read as'} {style.name}")
    return style


def parse_tag(value: Any) -> str:
    """Return one tag's name. It may be an object, as in our own results and in many sites' exports."""
    if isinstance(value, dict) and (key := find_name_key(value)):
        return parse_uri(value[key]) if key == "uri" else parse_string(value[key])
    return parse_string(value)


def find_tag_ids(cell: Any) -> dict[str, str]:
    """Return the id of each tag of a cell that is given as `{"tag": name, "id": uri}`."""
    tags = _flatten(cell) if isinstance(cell, Cells) else (cell,)
    objects = (tag for each in tags if isinstance(each, list) for tag in each if isinstance(tag, dict))
    ids = {tag["tag"].strip(): tag.get("id") for tag in objects if isinstance(tag.get("tag"), str)}
    # A bare number is a row of some database, and could be mistaken for a tag such as `2048`.
    return {
        name: parse_uri(uri) for name, uri in ids.items() if isinstance(uri, str) and uri.strip("0123456789 ")
    }


def find_name_key(tag: dict[str, Any]) -> str | None:
    """Return the key under which a tag that is an object has its name."""
    return next((key for key in TAG_NAME_KEYS if tag.get(key) is not None), None)


def has_one_tag_per_row(report: ReadReport) -> bool:
    """Return whether the column of tags has a singular name, such as `tag`."""
    return normalise_name(report.columns.get("tags")) in ("tag", "tagid")


def holds_triples(report: ReadReport) -> bool:
    """Return whether each row is a user, an item and one tag, so that several rows make a post."""
    fields = report.columns.keys()
    return {"user", "item"} <= fields and "text" not in fields and has_one_tag_per_row(report)


def _flatten(cells: list[Any]) -> Iterator[Any]:
    for cell in cells:
        yield from _flatten(cell) if isinstance(cell, Cells) else (cell,)


def _are_flags(cells: list[Any]) -> bool:
    try:
        return bool(list(map(parse_flag, cells)))
    except BadRow:
        return False


def _name_true_columns(cells: Cells) -> tuple[str, ...]:
    return tuple(name for name, cell in zip(cells.names, cells, strict=True) if parse_flag(cell))


def _choose_style(origin: Input, field: str, texts: list[str], spans_columns: bool) -> TagStyle:
    printed_lists = TagStyle("printed lists", _split_printed_list)
    # --tag-separator serves both the posts and their vocabulary, so it must not cut up the lists of either.
    if all(map(_LIST_OF_STRINGS.fullmatch, texts)):
        return printed_lists
    given = origin.options.tag_separator
    if given and not (given == " " and field == "aliases"):
        return _separate_by(_ESCAPED_SEPARATORS.get(given, given))
    if field == "tags" and holds_triples(origin.report):
        return ONE_TAG
    if normalise_name(origin.report.columns[field]) == "subjecturis":
        return TagStyle("' '", lambda text: list(map(parse_uri, text.split())), " ")
    if 2 * sum(text[0] + text[-1] in ("[]", "{}") for text in texts) > len(texts):
        return printed_lists
    if any(map(_is_r_vector, texts)):
        return printed_lists._replace(split=_split_r_vector)
    if 2 * sum(bool(_ANGLE_BRACKETS.fullmatch(text)) for text in texts) > len(texts):
        return TagStyle("<a><b>", _split_angle_brackets)
    separator = _infer_separator(origin, field, texts, spans_columns)
    return _separate_by(separator) if separator else ONE_TAG


def _infer_separator(origin: Input, field: str, texts: list[str], spans_columns: bool) -> str | None:
    n_cells = {sign: count for sign in _SEPARATORS if (count := sum(sign in text for text in texts))}
    if not n_cells:
        holds_phrases = spans_columns or field in _PHRASE_FIELDS
        return " " if not holds_phrases and _spaces_separate(origin, field, texts) else None
    for sign in n_cells:
        if _dominates(sign, n_cells, texts) and not _leaves_tags_joined(sign, n_cells, texts):
            # If far more cells have only spaces, those may separate, and the sign be part of the odd tag.
            n_spaced = sum(" " in text and sign not in text for text in texts)
            parts = {part.strip() for text in texts if sign in text for part in text.split(sign)}
            joins_known_tags = parts <= set(texts)
            if field not in _PHRASE_FIELDS and n_spaced > _DOMINANCE * n_cells[sign] and not joins_known_tags:
                raise origin.error(f"{field} may be separated by {sign!r} or ' '; give --tag-separator")
            return sign
    signs = " or ".join(map(repr, sorted(n_cells, key=n_cells.__getitem__, reverse=True)[:2]))
    raise origin.error(f"{field} may be separated by {signs}; use one throughout, or give --tag-separator")


def _dominates(sign: str, n_cells: dict[str, int], texts: list[str]) -> bool:
    """Return whether a sign is far commoner than the others, or is the strongest and always with them."""
    others = [other for other in n_cells if other != sign]
    if all(n_cells[sign] >= _DOMINANCE * n_cells[other] for other in others):
        return True
    is_strongest = sign == next(iter(n_cells))
    return is_strongest and not any(sign not in text and other in text for other in others for text in texts)


def _leaves_tags_joined(sign: str, signs: Iterable[str], texts: list[str]) -> bool:
    """Return whether a cell has only another sign between tags of other cells, as when many people typed."""
    tags = {tag.strip() for text in texts for tag in text.split(sign)}
    return any(
        other in text and all(part.strip() in tags for part in text.split(other))
        for text in texts
        if sign not in text
        for other in signs
    )


def _spaces_separate(origin: Input, field: str, texts: list[str]) -> bool:
    """Tell `bread yeast`, which is two tags, from `ice cream`, which is one, by how the words recur."""
    distinct = set(texts)
    n_phrases = sum(len(text.split()) > 1 for text in distinct)
    if not n_phrases:
        return False
    word_counts = Counter(word for text in distinct for word in set(text.split()))
    if n_phrases > len(word_counts) or all(word.startswith("#") for word in word_counts):
        return True
    if max(word_counts.values()) == 1 and len(texts) >= 2 * len(distinct):
        return False
    example = next(text for text in texts if len(text.split()) > 1)
    raise origin.error(
        f"in {field}, {quote(example)} may be one tag or several; "
        "give --tag-separator ' ' for several, or --tag-separator , for one"
    )


def _separate_by(separator: str) -> TagStyle:
    sign, gap = (None, r"\s") if separator == " " else (separator, re.escape(separator))
    # Only quotes round a whole tag that holds the separator are quoting, as in `"ice cream" milk`.
    quoted_tag = re.compile(rf'(?:\A|{gap}) ?"(?=[^"]*?{gap})([^"]++)"(?= ?{gap}|\Z)')

    def split(text: str) -> Sequence[str]:
        if '"' not in text:
            return text.split(sign)
        parts = enumerate(quoted_tag.split(text))  # Every second part is a quoted tag.
        return [tag for index, part in parts for tag in ((part,) if index % 2 else part.split(sign))]

    return TagStyle(repr(separator), split, separator)


def _split_angle_brackets(text: str) -> Sequence[str]:
    if not _ANGLE_BRACKETS.fullmatch(text):
        raise BadRow(f"{quote(text)} is not like the other cells; write it as <a><b>")
    return re.findall(r"<([^<>]*)>", text)


def _split_printed_list(text: str) -> Sequence[Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text, parse_float=str, parse_int=str, parse_constant=str), list):
            return values
    if text in _EMPTY_LISTS:
        return ()
    if _NUMPY_INTEGERS.fullmatch(text):
        return text[1:-1].split()
    if text[0] + text[-1] in ("[]", "{}", "()") and _LIST_ITEMS.fullmatch(text[1:-1]):
        # One item at a time, because Python would join the neighbours in NumPy's ['a' 'b'].
        with suppress(ValueError, SyntaxError):
            return [_unquote(item[1] or item[0]) for item in _LIST_ITEM.finditer(text[1:-1])]
    raise BadRow(f'{quote(text)} is not a list; write it as ["a", "b"], or give --tag-separator')


def _unquote(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape, and keeps it.
        return str(ast.literal_eval(item))


def _is_r_vector(text: str) -> bool:
    return text.startswith('c("') and bool(_LIST_OF_STRINGS.fullmatch(text[1:]))


def _split_r_vector(text: str) -> Sequence[Any]:
    if _is_r_vector(text):
        return _split_printed_list(text[1:])
    return () if text in _EMPTY_LISTS else (text,)  # R prints a vector of one string as that string.
