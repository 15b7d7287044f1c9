"""The parser of a column of vectors, which must all have one length."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tagwright.core.posts import MAX_FEATURE_VALUE, VECTOR
from tagwright.core.vectors import MAX_VECTOR_LENGTH, measure_vector, pack_vector
from tagwright.io.cells import is_missing
from tagwright.io.inputs import BadRow, Input, quote

_N_SAMPLED = 100


def parse_vector(cell: Any) -> str:
    """Pack a list or an array of numbers, or a text such as `[0.1, -2]` or `0.1 -2`."""
    if isinstance(cell, str):
        if "..." in cell:
            raise BadRow("it was cut short when it was printed; save `vector.tolist()` instead")
        cell = re.split(r"\s*[,;]\s*|\s+", text) if (text := cell.strip().strip("[](){}").strip()) else []
    if is_missing(cell):
        return ""
    try:
        numbers = np.asarray(cell, np.float64)
    except (ArithmeticError, RuntimeError, TypeError, ValueError):
        numbers = np.empty(())
    if numbers.ndim > 1:
        raise BadRow(f"the numbers have the shape {numbers.shape}; give one row of them")
    if not numbers.ndim:
        raise BadRow(f"{quote(cell)} is not a list of numbers; write one such as [0.12, -0.5]")
    if len(numbers) > MAX_VECTOR_LENGTH:
        raise BadRow(f"there are {len(numbers):,} numbers; give at most {MAX_VECTOR_LENGTH:,}")
    if not (np.abs(numbers) <= MAX_FEATURE_VALUE).all():
        raise BadRow("a number is missing, infinite or too large; compute it again")
    return pack_vector(numbers)


def infer_vector_parser(origin: Input, cells: Sequence[Any]) -> Callable[[Any], str]:
    """Return a parser for vectors of the usual length among the cells.

    A column that merely has this name, as a list of attack vectors may, is left out.
    """
    sample = [cell for cell in cells if not is_missing(cell) and not (isinstance(cell, str) and not cell)]
    lengths: Counter[int] = Counter()
    for cell in sample[:: len(sample) // _N_SAMPLED + 1]:
        with suppress(BadRow):
            lengths[measure_vector(parse_vector(cell))] += 1
    length = next((length for length, _ in lengths.most_common() if length), 0)
    is_meant = VECTOR in (origin.options.columns or ()) or any(map(_looks_like_vector, sample[:_N_SAMPLED]))
    if sample and length < 2 and not is_meant:
        origin.note(f"the column {quote(origin.report.columns[VECTOR])} has no vectors, and is not read")
        return lambda cell: ""

    def parse(cell: Any) -> str:
        if (packed := parse_vector(cell)) and length and measure_vector(packed) != length:
            problem = f"there are {measure_vector(packed):,} numbers, but other posts have {length:,}"
            raise BadRow(f"{problem}; make all with one model")
        return packed

    return parse


def _looks_like_vector(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) or bool(re.match(r"\s*\[[\s\[']*(-?\.?\d|nan|-?inf)", str(cell)))
