"""Times, as seconds since 1970 in UTC. A time with no zone is taken to be in UTC."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

import numpy as np

from tagwright.io.readers.cells import as_text
from tagwright.io.readers.source import BadRow, Source, shown

_REMEDY = "write times as 2024-01-31 or 2024-01-31T09:30:00, or leave them out with --column time="
_NO_TIME = re.compile(r"(?i)|null|none|na[nt]?|n/a|\\N|0000-00-00(?: 00:00:00)?")
"""As databases, R and pandas write a missing one."""
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d))?")
_COMPACT = re.compile(r"(?:19|20)\d{12}")
"""20240131093000, which as milliseconds would be after the year 2570."""
_EAST_ASIAN = re.compile(r"\A(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)([+-]\d\d?(?::?\d\d)?)(?: \([^()]*\))?")
"""dateutil follows POSIX, for which GMT+0100 is west of Greenwich. JavaScript and people mean east."""
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE]\+?\d\d?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_YEAR_ANYWHERE = re.compile(r"\d\d-\d\d-\d\d\b")
_SPREADSHEET_DAY = re.compile(r"[2-6]\d{4}(\.\d*)?", re.ASCII)
"""From 1954 to 2091. As seconds, these would all fall on 1 January 1970."""
_SPREADSHEET_DAYS_TO_1970 = 25_569
_SECONDS_UNTIL = 1e11
"""As seconds this is the year 5138, so a larger number counts milliseconds, or something finer."""


def time_reader(source: Source, field: str, cells: list[Any]) -> Callable[[Any], float]:
    texts = [text for cell in cells if not _NO_TIME.fullmatch(text := str(cell).strip())]
    if texts and all(map(_SPREADSHEET_DAY.fullmatch, texts)):
        source.note("times are read as a spreadsheet's day numbers")
        return _from_spreadsheet_days
    return partial(_seconds, day_first=_day_first(source, texts))


def _from_spreadsheet_days(cell: Any) -> float:
    text = as_text(cell).strip()
    if _NO_TIME.fullmatch(text):
        return math.nan
    return round((float(text) - _SPREADSHEET_DAYS_TO_1970) * 86_400, 3)


def _day_first(source: Source, texts: list[str]) -> bool | None:
    """Whether 01/02/2024 is in February is decided once, from the dates that leave no doubt, if any do."""
    dates = [found for found in map(_YEAR_LAST.match, texts) if found]
    day_first = any(int(found[1]) > 12 or found[2] == "." for found in dates)
    month_first = any(int(found[3]) > 12 for found in dates)
    if day_first == month_first:
        return None
    source.note(f"dates such as {dates[0][0]} are read with the {'day' if day_first else 'month'} first")
    return day_first


def _seconds(cell: Any, day_first: bool | None) -> float:
    if isinstance(cell, date | np.datetime64):
        cell = str(cell)
    text = as_text(cell).strip()
    if _NO_TIME.fullmatch(text):
        return math.nan
    try:
        moment = _moment(text, day_first)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, ArithmeticError, OSError):
        raise BadRow(f"{shown(text)} is not a date; {_REMEDY}") from None


def _moment(text: str, day_first: bool | None) -> datetime:
    if found := _YEAR_OR_MONTH.fullmatch(text):
        return datetime(int(found[1]), int(found[2] or 1), 1)
    if _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    number = _NUMBER.fullmatch(text)
    if not number or len(text) == len("20240131"):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if number:
        return _since_1970(float(text))
    if _YEAR_ANYWHERE.match(text):
        raise BadRow(f"{shown(text)} may have the year first or last; {_REMEDY}")
    found = _YEAR_LAST.match(text)
    if found and day_first is None and int(found[1]) != int(found[3]):
        raise BadRow(
            f"the column does not show whether {shown(text)} has the day or the month first; {_REMEDY}"
        )
    return _spelt_out(text, bool(found and day_first))


def _since_1970(count: float) -> datetime:
    for per_second in (1, 1e3, 1e6, 1e9):
        if abs(count) < _SECONDS_UNTIL * per_second:
            return datetime.fromtimestamp(count / per_second, UTC)
    raise OverflowError


def _spelt_out(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    if len(text) > 100:
        raise ValueError
    text = _NAMED_OFFSET.sub(r"\1", _EAST_ASIAN.sub(r"\1-\2-\3 ", text))
    # dateutil fills in whatever is missing, and the year must not be.
    moment: datetime = parser.parse(text, default=datetime.min, dayfirst=day_first, tzinfos=_offset)
    if moment.year == datetime.min.year:
        raise ValueError
    return moment


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:  # CST alone is any of three zones.
        raise ValueError
    return seconds
