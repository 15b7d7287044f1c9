"""Tracing a cell back to what it was before a spreadsheet changed it.

    written               may come back as
    007, 1.10             7, 1.1, 1,1
    123456789012345678    1.23457E+17, 123456789012345000
    1-2, sept2            2-Jan, 01/02/2026, 02-Sep
    true                  TRUE
    чай, thé              ???, thÃ©

Each original is indexed by what survives such changes: its value as a number, its parts as a date, and its
spellings in a wrong encoding.
"""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import combinations
from unicodedata import normalize

_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([., \xa0])[0-9]{3}(?:\1[0-9]{3})*")
# A spreadsheet never writes a number in these ways, so such a cell is as it was.
_UNTOUCHED_NUMBER = re.compile(r"\+.*|-?0[0-9]+|[0-9.]*[eE][0-9]+|-?[0-9]*[.,][0-9]*0")
_DIGITS_KEPT = 15
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PART = rf"([0-9]{{1,4}}+|{_MONTH})"
_DATE = re.compile(rf"{_PART}[-/. ]*{_PART}(?:[-/. ]+{_PART})?(?:[ t]0?0:00(?::00)?)?")
_FORMATTED_DATE = re.compile(rf".*(?:{_MONTH}|[0-9]{{4}}).*|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d")
_DAY_NUMBER = re.compile(r"[34][0-9]{4}")  # A date from 1982 to 2036, in a cell that has lost its format.
_BOOLEANS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero"), "true"),
    **dict.fromkeys(("false", "falsch", "faux", "falso"), "false"),
}
# Windows reads the five bytes that cp1252 lacks as Latin-1 does.
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


class OriginalIndex:
    """Finds the texts, in a list of ids or tags, that a cell may once have been."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[Hashable, list[int]] = defaultdict(list)
        self._numbers: list[tuple[Decimal, int]] = []
        self._cache: dict[str, frozenset[int]] = {"": frozenset()}
        for position, text in enumerate(texts):
            self._exact[text].append(position)
            self._numbers += [(number, position) for number in _parse_numbers(text.strip())]
            for key in filter(None, {*list_spellings(text), _BOOLEANS.get(text.lower()), _parse_date(text)}):
                self._by_key[key].append(position)
        self._numbers.sort()

    def find(self, cell: str) -> frozenset[int]:
        """Return the positions of those texts."""
        if cell not in self._cache:
            # An apostrophe in front is how people tell a spreadsheet to leave a text alone.
            found = set(self._exact.get(cell) or self._exact.get(cell.removeprefix("'"), []))
            is_suspect = not cell.isascii() or (diagnose(cell) and not _UNTOUCHED_NUMBER.fullmatch(cell))
            if not found or (is_suspect and not cell.startswith("'")):
                found.update(self._find_changed(cell))
            self._cache[cell] = frozenset(found)
        return self._cache[cell]

    def _find_changed(self, cell: str) -> Iterator[int]:
        as_date = str(date(1899, 12, 30) + timedelta(int(cell))) if _DAY_NUMBER.fullmatch(cell) else cell
        for key in (normalise_text(cell), _BOOLEANS.get(cell.lower()), *_date_keys(as_date)):
            yield from self._by_key.get(key, ())
        for number in _parse_numbers(cell):
            error = _max_rounding_error(cell, number)
            start = bisect_left(self._numbers, (number - error, -1))
            stop = bisect_left(self._numbers, (number + error, sys.maxsize))
            yield from (position for _, position in self._numbers[start:stop])


def would_be_converted(text: str) -> bool:
    """Return whether a spreadsheet would take the text for a number, a date or a truth value."""
    return bool(_parse_numbers(text) or _parse_date(text) or text.lower() in _BOOLEANS)


def diagnose(cell: str) -> str:
    """Say how a spreadsheet may have made this cell out of something else, or return "" if it cannot have."""
    if _parse_numbers(cell) and "e" in cell.lower():
        return "a spreadsheet has rounded a long number"
    if _date_keys(cell):
        return "a spreadsheet has made a date of it"
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|Err:\d+", cell):
        return "a spreadsheet has run it as a formula"
    if "?" in cell or "\ufffd" in cell:
        return "saving it in an encoding other than UTF-8 has lost characters"
    return "a spreadsheet may have changed it" if would_be_converted(cell) else ""


def list_spellings(text: str) -> set[str]:
    """Return the text, normalised: as it is, as saved in cp1252, and as opened as if it were cp1252."""
    if text.isascii():
        return {normalise_text(text)}
    saved = text.encode("cp1252", "replace").decode("cp1252")
    opened = text.encode("utf-8", "replace").decode("latin-1").translate(_CP1252)
    return set(map(normalise_text, (text, saved, opened)))


def normalise_text(text: str) -> str:
    """Undo what any editor may change: spacing, and the composition of accents."""
    return " ".join(normalize("NFC", text).split())


def _max_rounding_error(cell: str, number: Decimal) -> Decimal:
    _, digits, exponent = number.as_tuple()
    if "e" in cell.lower():
        return Decimal(5).scaleb(int(exponent) - 1)
    return Decimal(1).scaleb(number.adjusted() + 1 - _DIGITS_KEPT) * (len(digits) > _DIGITS_KEPT)


def _parse_numbers(text: str) -> set[Decimal]:
    """Return the values that a text may stand for. `1.234` has two, depending on the country."""
    numbers = {Decimal(text.replace(",", "."))} if _NUMBER.fullmatch(text) else set()
    return numbers | {Decimal(re.sub(r"\D", "", text))} if _THOUSANDS.fullmatch(text) else numbers


def _parse_date(text: str) -> tuple[int, ...]:
    """Return a date's parts, sorted and without the century, since countries differ in order and digits."""
    if text.isdecimal() or not (match := _DATE.fullmatch(text.lower())):
        return ()
    parts = filter(None, match.groups())
    return tuple(
        sorted(int(part) % 100 if part.isdecimal() else _MONTHS.index(part[:3]) + 1 for part in parts)
    )


def _date_keys(cell: str) -> list[tuple[int, ...]]:
    """Return a date's parts and each pair of them, since a spreadsheet supplies a missing year or day."""
    parts = _parse_date(cell)
    is_formatted = parts and not _parse_numbers(cell) and _FORMATTED_DATE.fullmatch(cell.lower())
    return [parts, *combinations(parts, 2)] if is_formatted else []
