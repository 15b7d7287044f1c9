"""A list in a cell, as JSON, Python, NumPy, R or PostgreSQL prints it, or as people type one: `[a, b]`."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tagwright.io.readers.source import BadRow, shown

_QUOTED = "|".join(rf"{quote}(?>(?:[^{quote}\\]++|\\.)*){quote}" for quote in "'\"")
_QUOTED_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_QUOTED})[\s,]*+)*[\])}}]")
_NUMPY_SCALAR = rf"np\.\w++\(({_QUOTED}|[-+.\de]++)\)"
_ITEM = re.compile(rf"""{_QUOTED}|{_NUMPY_SCALAR}|[^\s,'"\[\]{{}}][^,"\[\]{{}}]*+""")
_ITEMS = re.compile(rf"[\s,]*+(?:(?>{_ITEM.pattern})[\s,]*+)*")
_NUMPY_INTEGERS = re.compile(r"\[[\d\s]*+\]")
_EMPTY = ("set()", "character(0)")
_R_START = 'c("'


def is_quoted_list(text: str) -> bool:
    """Such a cell can be nothing else."""
    return bool(_QUOTED_LIST.fullmatch(text))


def is_r_vector(text: str) -> bool:
    return text.startswith(_R_START) and is_quoted_list(text[1:])


def r_vector(text: str) -> Sequence[Any]:
    """R prints a vector of one string as the string."""
    return printed_list(text.removeprefix("c")) if is_r_vector(text) else () if text in _EMPTY else (text,)


def printed_list(text: str) -> Sequence[Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text, parse_float=str, parse_int=str, parse_constant=str), list):
            return values
    if text in _EMPTY:
        return ()
    if _NUMPY_INTEGERS.fullmatch(text):
        return text[1:-1].split()
    if text[0] + text[-1] in ("[]", "{}", "()") and _ITEMS.fullmatch(text[1:-1]):
        # One at a time, because Python would join the neighbours in NumPy's ['a' 'b'].
        with suppress(ValueError, SyntaxError):
            return [_unquoted(item[1] or item[0]) for item in _ITEM.finditer(text[1:-1])]
    raise BadRow(f'{shown(text)} is not a list; write it as ["a", "b"], or give --tag-separator')


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    with warnings.catch_warnings(action="ignore"):  # Of an escape that Python does not know, and keeps.
        return str(ast.literal_eval(item))
