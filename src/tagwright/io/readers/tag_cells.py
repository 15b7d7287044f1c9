"""Cells of several tags. How they are separated is decided once, for the whole column."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tagwright.io.readers.cells import as_text, unbracketed
from tagwright.io.readers.fields import plain
from tagwright.io.readers.printed_lists import is_quoted_list, is_r_vector, printed_list, r_vector
from tagwright.io.readers.source import BadRow, Source, shown
from tagwright.io.readers.triples import are_triples

Split = Callable[[str], Sequence[Any]]

NAME_KEYS = ("tag", "name", "uri", "label")
"""Where a tag that is an object has its name."""

# The less likely a sign is to be part of a tag, the earlier it comes.
_SEPARATORS = ("\n", "\t", "|", ";", "；", ",", "，", "、")
_ESCAPES = {r"\t": "\t", r"\n": "\n"}
_ANGLED = re.compile(r"(?:<[^<>]*+>\s*+)+")
_OF_VOCABULARY = ("aliases", "parents")
"""Their cells mostly hold one name, often of several words."""
_CLEAR_LEAD = 4
"""A sign that is in this many times as many cells as any other is the separator."""


def tag_reader(source: Source, field: str, cells: list[Any]) -> Callable[[Any], tuple[str, ...]]:
    """A list is taken as it is, and only a string is split."""
    texts = [text for cell in cells if isinstance(cell, str) and (text := cell.strip())]
    if not texts:
        return partial(_tags, split=_whole)
    split, how = _choose(source, field, texts)
    source.account.separators[field] = how
    verb = "read as" if split in (_whole, _angled, printed_list, r_vector) else "separated by"
    source.log(f"{field} are {verb} {how}")
    return partial(_tags, split=split)


def _tags(cell: Any, split: Split) -> tuple[str, ...]:
    if isinstance(cell, str):
        cell = split(cell.strip()) if cell.strip() else ()
    elif isinstance(cell, np.ndarray):
        cell = cell.ravel()
    elif isinstance(cell, set | frozenset):
        cell = sorted(map(as_text, cell))
    elif not isinstance(cell, list | tuple):
        cell = (cell,)
    # Interned, since a million posts may share a few thousand tags.
    return tuple([sys.intern(tag) for value in cell if (tag := tag_name(value).strip())])


def tag_name(value: Any) -> str:
    """A tag may be an object, as in our own results and in many sites' exports."""
    if isinstance(value, dict):
        key = next((key for key in NAME_KEYS if value.get(key) is not None), None)
        if key:
            return unbracketed(as_text(value[key])) if key == "uri" else as_text(value[key])
    return as_text(value)


def _choose(source: Source, field: str, texts: list[str]) -> tuple[Split, str]:
    """How to split a cell, and the same in words."""
    # One option serves the posts and their vocabulary, so it must not cut up the lists of either.
    if all(map(is_quoted_list, texts)):
        return printed_list, "printed lists"
    given = source.options.tag_separator
    if given and not (given == " " and field == "aliases"):
        return _splitter(_ESCAPES.get(given, given))
    if field == "tags" and are_triples(source):
        return _whole, "one tag a cell"
    if plain(source.account.columns[field]) == "subjecturis":
        return _uris, "' '"
    if _mostly(texts, lambda text: text[0] + text[-1] in ("[]", "{}")):
        return printed_list, "printed lists"
    if any(map(is_r_vector, texts)):
        return r_vector, "printed lists"
    if _mostly(texts, _ANGLED.fullmatch):
        return _angled, "<a><b>"
    separator = _separator(source, field, texts)
    return (_whole, "one tag a cell") if separator is None else _splitter(separator)


def _mostly(texts: list[str], fits: Callable[[str], object]) -> bool:
    return 2 * sum(bool(fits(text)) for text in texts) > len(texts)


def _separator(source: Source, field: str, texts: list[str]) -> str | None:
    uses = {sign: count for sign in _SEPARATORS if (count := sum(sign in text for text in texts))}
    if not uses:
        return _space_or_nothing(source, field, texts)
    for sign in uses:
        if _outranks(sign, uses, texts) and not _leaves_tags_joined(sign, uses, texts):
            if field not in _OF_VOCABULARY and _rarer_than_spaces(sign, texts):
                raise source.error(f"{field} may be separated by {sign!r} or ' '; give --tag-separator")
            return sign
    signs = " or ".join(map(repr, sorted(uses, key=uses.__getitem__, reverse=True)[:2]))
    raise source.error(f"{field} may be separated by {signs}; use one throughout, or give --tag-separator")


def _outranks(sign: str, uses: dict[str, int], texts: list[str]) -> bool:
    """It is far commoner than the others, or they only stand beside it, as in `Smith, J.; Doe, J.`."""
    rivals = [rival for rival in uses if rival != sign]
    if all(uses[sign] >= _CLEAR_LEAD * uses[rival] for rival in rivals):
        return True
    alone = any(sign not in text and rival in text for rival in rivals for text in texts)
    return sign == next(iter(uses)) and not alone


def _rarer_than_spaces(sign: str, texts: list[str]) -> bool:
    """Then spaces may be what separates, and the sign a part of the odd tag."""
    spaced = sum(" " in text and sign not in text for text in texts)
    return spaced > _CLEAR_LEAD * sum(sign in text for text in texts)


def _leaves_tags_joined(sign: str, signs: Iterable[str], texts: list[str]) -> bool:
    """Whether some cell has only another sign, between tags of other cells, as when several people typed."""
    tags = {tag.strip() for text in texts for tag in text.split(sign)}
    return any(
        rival in text and all(part.strip() in tags for part in text.split(rival))
        for text in texts
        if sign not in text
        for rival in signs
    )


def _space_or_nothing(source: Source, field: str, texts: list[str]) -> str | None:
    """`bread yeast` is two tags, and `ice cream` is one. Only how the words recur can tell."""
    cells = set(texts)
    phrases = [words for cell in cells if len(words := cell.split()) > 1]
    if not phrases or field in _OF_VOCABULARY:
        return None
    cells_with = Counter(word for cell in cells for word in set(cell.split()))
    if len(phrases) > len(cells_with) or all(word.startswith("#") for word in cells_with):
        return " "
    if max(cells_with.values()) == 1 and len(texts) >= 2 * len(cells):
        return None
    example = next(text for text in texts if len(text.split()) > 1)
    raise source.error(
        f"in {field}, {shown(example)} may be one tag or several; "
        "give --tag-separator ' ' for several, or --tag-separator , for one"
    )


def _splitter(separator: str) -> tuple[Split, str]:
    between = r"\s" if separator == " " else re.escape(separator)
    # Quotes round a whole tag that holds the separator are quoting, as in `"ice cream" milk`.
    quoted = re.compile(rf'(?:\A|{between}) ?"(?=[^"]*?{between})([^"]++)"(?= ?{between}|\Z)')
    sign = None if separator == " " else separator

    def split(text: str) -> Sequence[str]:
        if '"' not in text:
            return text.split(sign)
        parts = enumerate(quoted.split(text))
        return [tag for at, part in parts for tag in ((part,) if at % 2 else part.split(sign))]

    return split, repr(separator)


def _whole(text: str) -> Sequence[str]:
    return (text,)


def _uris(text: str) -> Sequence[str]:
    return list(map(unbracketed, text.split()))


def _angled(text: str) -> Sequence[str]:
    if not _ANGLED.fullmatch(text):
        raise BadRow(f"{shown(text)} is not like the other cells; write it as <a><b>")
    return re.findall(r"<([^<>]*)>", text)
