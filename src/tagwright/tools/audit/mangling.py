"""What a spreadsheet makes of a text: 7 of `007`, a date of `1-2`, TRUE of `true`, `?` of `č`."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from itertools import combinations
from unicodedata import normalize

_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([., \xa0])[0-9]{3}(?:\1[0-9]{3})*")
_NOT_AS_SPREADSHEETS_WRITE = re.compile(r"\+.*|-?0[0-9]+|[0-9.]*[eE][0-9]+|-?[0-9]*[.,][0-9]*0")
_DIGITS_KEPT = 15
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PART = rf"[0-9]{{1,4}}+|{_MONTH}"
_DATE = re.compile(rf"({_PART})[-/. ]*({_PART})(?:[-/. ]+({_PART}))?(?:[ t]0?0:00(?::00)?)?")
_WRITTEN_DATE = re.compile(rf".*(?:{_MONTH}|[0-9]{{4}}).*|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d")
_DAY_COUNT = re.compile(r"[34][0-9]{4}")
"""A date from 1982 to 2036, in a cell that has lost its format."""
_DAY_ZERO = date(1899, 12, 30)
_TRUTHS = dict.fromkeys(("true", "wahr", "vrai", "verdadero"), "true") | dict.fromkeys(
    ("false", "falsch", "faux", "falso"), "false"
)
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
# Windows reads the five bytes that cp1252 lacks as Latin-1 does.
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


class Originals:
    """Finds the texts that a cell may have been before its trip through a spreadsheet."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = set(texts)
        self._by_form: dict[object, list[str]] = defaultdict(list)
        self._found: dict[str, frozenset[str]] = {}
        numbered = []
        for text in self._texts:
            numbered += [(value, text) for value in _values(text.strip())]
            for form in {*respellings(text), _TRUTHS.get(text.lower()), _date_parts(text)} - {None, (), text}:
                self._by_form[form].append(text)
        numbered.sort()
        self._values, self._numbers = [value for value, _ in numbered], [text for _, text in numbered]

    def of(self, cell: str) -> frozenset[str]:
        if cell not in self._found:
            # An apostrophe in front is how people tell a spreadsheet to leave a text alone.
            exact = {cell} & self._texts or {cell.removeprefix("'")} & self._texts
            settled = exact and (cell.startswith("'") or not _may_be_mangled(cell))
            self._found[cell] = frozenset(exact if settled else exact | self._mangled_to(cell))
        return self._found[cell]

    def _mangled_to(self, cell: str) -> set[str]:
        forms: list[object] = [squeezed(cell), *_dates_behind(cell)]
        if _DAY_COUNT.fullmatch(cell):
            forms += _dates_behind(str(_DAY_ZERO + timedelta(int(cell))))
        if cell.lower() in _TRUTHS:
            forms += [_TRUTHS[cell.lower()]]
        found = {text for form in forms for text in self._by_form.get(form, ())}
        found |= {_TRUTHS.get(cell.lower(), cell)} & self._texts
        for value in _values(cell):
            slack = _slack(cell, value)
            start, stop = bisect_left(self._values, value - slack), bisect_right(self._values, value + slack)
            found.update(self._numbers[start:stop])
        return found


def squeezed(text: str) -> str:
    return " ".join(normalize("NFC", text).split())


def respellings(text: str) -> set[str]:
    """As it is, saved in cp1252, and opened as if it were in cp1252."""
    if text.isascii():
        return {squeezed(text)}
    saved = text.encode("cp1252", "replace").decode("cp1252")
    opened = text.encode("utf-8", "replace").decode("latin-1").translate(_CP1252)
    return set(map(squeezed, (text, saved, opened)))


def is_fragile(text: str) -> bool:
    """Whether a spreadsheet would take it for something other than text."""
    return bool(_values(text) or _date_parts(text) or text.lower() in _TRUTHS)


def likely_cause(cell: str) -> str:
    """How a spreadsheet may have made this cell of something else, or nothing."""
    if _values(cell) and "e" in cell.lower():
        return "a spreadsheet has rounded a long number"
    if _dates_behind(cell):
        return "a spreadsheet has made a date of it"
    if _FORMULA_ERROR.fullmatch(cell):
        return "a spreadsheet has run it as a formula"
    if "?" in cell or "\ufffd" in cell:
        return "saving it in an encoding other than UTF-8 has lost characters"
    return "a spreadsheet may have changed it" if is_fragile(cell) else ""


def _may_be_mangled(cell: str) -> bool:
    return not cell.isascii() or bool(likely_cause(cell) and not _NOT_AS_SPREADSHEETS_WRITE.fullmatch(cell))


def _values(text: str) -> set[Decimal]:
    """`1.234` has two, since some countries put a point between the thousands."""
    values = {Decimal(text.replace(",", "."))} if _NUMBER.fullmatch(text) else set()
    return values | {Decimal(re.sub(r"\D", "", text))} if _GROUPED.fullmatch(text) else values


def _slack(cell: str, value: Decimal) -> Decimal:
    """How far from a cell's value the number may have been."""
    _, digits, exponent = value.as_tuple()
    if "e" in cell.lower():
        return Decimal(5).scaleb(int(exponent) - 1)
    return Decimal(1).scaleb(value.adjusted() + 1 - _DIGITS_KEPT) * (len(digits) > _DIGITS_KEPT)


def _date_parts(text: str) -> tuple[int, ...]:
    """Sorted, and without the century, since their order and their digits depend on the country."""
    if text.isdecimal() or not (found := _DATE.fullmatch(text.lower())):
        return ()
    parts = filter(None, found.groups())
    return tuple(
        sorted(int(part) % 100 if part.isdecimal() else _MONTHS.index(part[:3]) + 1 for part in parts)
    )


def _dates_behind(cell: str) -> list[tuple[int, ...]]:
    """A spreadsheet supplies the year or the day that a text lacked."""
    parts = _date_parts(cell)
    if not parts or _values(cell) or not _WRITTEN_DATE.fullmatch(cell.lower()):
        return []
    return [parts, *combinations(parts, 2)]
