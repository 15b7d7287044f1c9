"""The Extreme Classification repository's sparse format.

A header, `rows features labels`, which may be missing, and then a line for each post: `3,17 5:0.31 90:1.2`.
"""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np

from tagwright.arrays import offsets_of
from tagwright.data.posts import Posts
from tagwright.data.readers.file import File
from tagwright.data.readers.source import BadRow, shown
from tagwright.kernels.sparse import Csr

START = r"\d+[ \t]+\d+([ \t]+\d+)?[ \t]*([\r\n]|$)|([\d,]+[ \t]+)?\d+:[-+.\d]"

_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})(?:\s+(\d{1,18}))?\s*", re.ASCII)
_LABELS = r"\d{1,18}(?:, ?\d{1,18})*,?(?!\S)"
_FEATURE = r"\d{1,18}(?::[-+.\deE]++)?(?!\S)"
_ROW = re.compile(rf"\s*+(?>(?P<labels>{_LABELS})?)(?P<features>(?>(?:\s*+{_FEATURE})*))\s*", re.ASCII)
_SHAPE = "write labels and then features, as in 3,17 5:0.31 90:1.2"
_WIDEST = 2**31 - 2
_LARGEST = float(np.finfo(np.float32).max)


class Header(NamedTuple):
    rows: int | None = None
    features: int = _WIDEST
    labels: int = _WIDEST


class Row(NamedTuple):
    tags: tuple[str, ...]
    indices: list[int]
    values: list[float]


def posts(file: File) -> Posts:
    header, lines = _split_header(file)
    tags: list[tuple[str, ...]] = []
    numbers, lengths, blank = [], [], []
    indices, values = array("I"), array("f")
    for number, row in file.parse(lines, lambda line: _row(line, header)):
        if not row.tags and not row.indices:
            blank.append(len(tags))
        numbers.append(number)
        tags.append(row.tags)
        lengths.append(len(row.indices))
        indices.extend(row.indices)
        values.extend(row.values)
    kept = np.delete(np.arange(len(tags)), _spare_lines(file, header, len(tags), blank)).tolist()
    file.finish([numbers[row] for row in kept])
    columns = np.array(indices, np.uint32)
    width = int(columns.max(initial=0)) + 1 if header.rows is None else header.features
    features = Csr(offsets_of([lengths[row] for row in kept]), columns, np.array(values, np.float32), width)
    return Posts(len(kept), {"tags": [tags[row] for row in kept]}, features)


def _split_header(file: File) -> tuple[Header, Iterator[tuple[int, str]]]:
    lines = dropwhile(lambda numbered: not numbered[1].strip(), file.lines())
    number, line = next(lines, (1, ""))
    counts = _HEADER.fullmatch(line)
    if not counts:
        return Header(), chain([(number, line)], lines)
    if counts[3] is None:
        raise file.error("the header has two numbers; give a file headed 'rows features labels'", number)
    header = Header(*map(int, counts.groups()))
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
    indices = sorted(features)
    return Row(tuple(map(str, labels)), indices, list(map(features.__getitem__, indices)))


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
    if max(map(abs, features.values()), default=0) > _LARGEST:
        raise BadRow(f"a feature's value is beyond {_LARGEST:.1e}; scale the features down")
    return features


def _check_range(what: str, highest: int, count: int) -> None:
    if highest >= count:
        raise BadRow(f"{what} {highest} is not among the {count:,} numbered from 0; correct it or the header")
