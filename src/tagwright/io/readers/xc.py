"""The Extreme Classification repository's sparse format.

A header, `rows features labels`, which may be missing, and then a line for each post: `3,17 5:0.31 90:1.2`.
"""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np

from tagwright.core.posts import MAX_FEATURE_VALUE, Posts
from tagwright.io.readers.file import File
from tagwright.io.readers.source import BadRow, shown
from tagwright.io.readers.sparse_rows import SparseRows
from tagwright.io.readers.xc_filters import with_filter

START = r"\d+[ \t]+\d+([ \t]+\d+)?[ \t]*([\r\n]|$)|([\d,]+[ \t]+)?\d+:[-+.\d]"

_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})(?:\s+(\d{1,18}))?\s*", re.ASCII)
_LABELS = r"\d{1,18}(?:, ?\d{1,18})*,?(?!\S)"
_FEATURE = r"\d{1,18}(?::[-+.\deE]++)?(?!\S)"
_ROW = re.compile(rf"\s*+(?>(?P<labels>{_LABELS})?)(?P<features>(?>(?:\s*+{_FEATURE})*))\s*", re.ASCII)
_SHAPE = "write labels and then features, as in 3,17 5:0.31 90:1.2"
_WIDEST = 2**31 - 2


class Header(NamedTuple):
    rows: int | None = None
    features: int = _WIDEST
    labels: int = _WIDEST


class Row(NamedTuple):
    tags: tuple[str, ...]
    features: dict[int, float]


def posts(file: File) -> Posts:
    return with_filter(file, rows(file))


def rows(file: File, matrix: bool = False) -> Posts:
    """A `matrix` is headed `rows columns`, and has no labels."""
    header, lines = _split_header(file, matrix)
    tags: list[tuple[str, ...]] = []
    numbers, blank, features = [], [], SparseRows()
    for number, row in file.parse(lines, lambda line: _row(line, header)):
        if not row.tags and not row.features:
            blank.append(len(tags))
        numbers.append(number)
        tags.append(row.tags)
        features.add(row.features)
    spare = _spare_lines(file, header, len(tags), blank)
    kept = np.delete(np.arange(len(tags)), spare).tolist()
    file.finish([numbers[row] for row in kept])
    found = Posts(
        len(tags), {"tags": tags}, features.matrix(None if header.rows is None else header.features)
    )
    return found.take(kept) if spare else found


def _split_header(file: File, matrix: bool) -> tuple[Header, Iterator[tuple[int, str]]]:
    lines = dropwhile(lambda numbered: not numbered[1].strip(), file.lines())
    number, line = next(lines, (1, ""))
    counts = _HEADER.fullmatch(line)
    if matrix and (not counts or counts[3]):
        raise file.error("is not a matrix's header; write the numbers of its rows and columns", number)
    if not counts:
        return Header(), chain([(number, line)], lines)
    if counts[3] is None and not matrix:
        remedy = "give a file headed 'rows features labels', or a pair named as trn_X_Xf.txt and trn_X_Y.txt"
        raise file.error(f"the header has two numbers; {remedy}", number)
    header = Header(*map(int, counts.groups("0")))
    if max(header.features, header.labels) > _WIDEST:
        raise file.error(f"at most {_WIDEST:,} features and labels fit; correct the header", number)
    return header, lines


def _spare_lines(file: File, header: Header, lines: int, blank: list[int]) -> list[int]:
    """The blank lines that are not posts. The header tells, since a post may have no label and no feature."""
    skipped = len(file.account.skipped)
    if header.rows is None or header.rows - skipped == lines - len(blank):
        return blank
    spare = list(range(header.rows - skipped, lines))
    if header.rows - skipped > lines or not set(spare) <= set(blank):
        raise file.error(
            f"the header promises {header.rows:,} rows, but there are {lines + skipped:,}; "
            "correct the header or, if the file is cut short, copy it again"
        )
    return spare


def _row(line: str, header: Header) -> Row:
    parts = _ROW.fullmatch(line)
    if not parts:
        raise BadRow(f"cannot read {shown(line.strip())}; {_SHAPE}")
    labels = list(map(int, (parts["labels"] or "").replace(",", " ").split()))
    features = _features(parts["features"])
    _check_range("label", max(labels, default=-1), header.labels)
    _check_range("feature", max(features, default=-1), header.features)
    return Row(tuple(map(str, labels)), features)


def _features(text: str) -> dict[int, float]:
    entries = text.split()
    if text.count(":") != len(entries):
        text = " ".join(entry if ":" in entry else f"{entry}:1" for entry in entries)
    numbers = text.replace(":", " ").split()
    try:
        features = dict(zip(map(int, numbers[::2]), map(float, numbers[1::2]), strict=True))
    except ValueError:
        raise BadRow(f"a feature's value is not a number; {_SHAPE}") from None
    if len(features) != len(entries):
        raise BadRow("a feature is given twice; keep one value for each")
    if max(map(abs, features.values()), default=0) > MAX_FEATURE_VALUE:
        raise BadRow(f"a feature's value is beyond {MAX_FEATURE_VALUE:.0e}; scale the features down")
    return features


def _check_range(what: str, highest: int, count: int) -> None:
    if highest >= count:
        raise BadRow(f"{what} {highest} is not among the {count:,} numbered from 0; correct it or the header")
