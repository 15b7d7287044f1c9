"""The Extreme Classification repository's layouts. Labels are numbered from 0, and label 17 is the tag `17`.

Where `filter_labels_test.txt` lies beside a file with `test` or `tst` in its name, its `row label` pairs are
never suggested. They become the posts' `EXCLUDED` column. The same goes for `train` or `trn`, and for `dev`.
"""

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.core.posts import EXCLUDED, MAX_FEATURE_VALUE, Posts
from tagwright.io.cells import parse_string
from tagwright.io.columns import parse_posts
from tagwright.io.files import File, open_file
from tagwright.io.formats.json import parse_object
from tagwright.io.inputs import BadRow, Record, Records, quote
from tagwright.io.markup import strip_html
from tagwright.io.reader import Reader
from tagwright.io.schema import ReadOptions
from tagwright.kernels.sparse import Csr

_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})(?:\s+(\d{1,18}))?\s*", re.ASCII)
_LABELS = r"\d{1,18}(?:, ?\d{1,18})*,?(?!\S)"
_FEATURE = r"\d{1,18}(?::[-+.\deE]++)?(?!\S)"
_ROW = re.compile(rf"\s*+(?>(?P<labels>{_LABELS})?)(?P<features>(?>(?:\s*+{_FEATURE})*))\s*", re.ASCII)
_ROW_REMEDY = "write labels and then features, as in 3,17 5:0.31 90:1.2"
_MAX_COLUMNS = 2**31 - 2
_FEATURE_MATRIX, _LABEL_MATRIX = "X_Xf.txt", "X_Y.txt"
_SPLIT_FILE = re.compile(r"(?:tr|tst)Split\.txt(?:\.gz)?$")
_FILTER_PAIR = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)
_PART_ABBREVIATIONS = {"test": "tst", "train": "trn", "dev": "dev"}


class XcReader(Reader):
    """An optional header, `rows features labels`, then a line for each post: `3,17 5:0.31 90:1.2`."""

    name = "Extreme Classification"
    start_pattern = r"\d+[ \t]+\d+([ \t]+\d+)?[ \t]*([\r\n]|$)|([\d,]+[ \t]+)?\d+:[-+.\d]"

    def read_posts(self, file: File) -> Posts:
        return _add_filter(file, _read_sparse_rows(file))


class XcMatrixReader(Reader):
    """A matrix of features, `trn_X_Xf.txt`, and one of labels, `trn_X_Y.txt`. Naming either reads both."""

    name = "Extreme Classification matrices"

    def recognises(self, file: File) -> bool:
        return file.path.name.removesuffix(".gz").endswith((_FEATURE_MATRIX, _LABEL_MATRIX))

    def read_posts(self, file: File) -> Posts:
        name = file.path.name.removesuffix(".gz")
        is_features = name.endswith(_FEATURE_MATRIX)
        own, other = (_FEATURE_MATRIX, _LABEL_MATRIX) if is_features else (_LABEL_MATRIX, _FEATURE_MATRIX)
        other_name = name.removesuffix(own) + other
        if not (path := file.find_sibling(other_name)):
            if not is_features:
                raise file.error(f"holds only labels; put their features, {other_name}, beside it")
            return _add_filter(file, _read_sparse_rows(file, is_matrix=True).without("tags"))

        with open_file(path, file.options) as sibling:
            file.can_skip = sibling.can_skip = False  # That would shift one matrix against the other.
            pair = (file, sibling) if is_features else (sibling, file)
            features, labels = (_read_sparse_rows(matrix, is_matrix=True).features for matrix in pair)
        if file.report.rows != sibling.report.rows:
            counts = f"has {file.report.rows:,} rows, but {path.name} has {sibling.report.rows:,}"
            raise file.error(f"{counts}; give two files of one data set")
        file.note(f"the {'labels' if is_features else 'features'} are read from {path.name}")
        assert labels is not None
        labels = labels.where(labels.values > 0)
        tags = [tuple(map(str, labels.row(row).tolist())) for row in range(file.report.rows)]
        return _add_filter(file, Posts(len(tags), {"tags": tags}, features))


class XcSplitReader(Reader):
    """`trSplit.txt` or `tstSplit.txt`, where each column lists rows of `data.txt`, numbered from 1."""

    name = "Extreme Classification split"

    def recognises(self, file: File) -> bool:
        return is_split_file(file.path)

    def read_posts(self, file: File) -> Posts:
        path, split = find_split_data(file), file.options.split
        posts = read_split_data(path, file.options)

        def parse_line(line: str) -> int:
            cells = {str(column): cell for column, cell in enumerate(line.split(), 1)}
            if not (cell := cells.get(split)):
                raise file.error(
                    f"has no split {quote(split)}; give --column split= one of 1 to {len(cells)}"
                )
            return parse_row_number(cell, len(posts), path)

        rows_by_line = dict(file.parse(file.nonblank_lines(), parse_line))
        file.note(f"the rows of split {split} are read from {path.name}; --column split=N chooses another")
        file.finish(list(rows_by_line))
        return posts.take(list(rows_by_line.values()))


class XcJsonReader(Reader):
    """Raw text as JSON Lines: posts in `trn.json` and `tst.json`, and labels in `lbl.json`."""

    name = "Extreme Classification JSON"

    def recognises(self, file: File) -> bool:
        name, line = file.base_name, file.first_line
        has_usual_name = name == "lbl.json" or (name in ("trn.json", "tst.json") and '"uid"' in line)
        return line.startswith("{") and (has_usual_name or '"target_ind":' in line)

    def read_posts(self, file: File) -> Posts:
        [(posts, _)] = parse_posts(file, file.parse(file.nonblank_lines(), _parse_json_post))
        return _add_filter(file, posts)

    def read_vocabulary(self, file: File) -> Records:
        file.can_skip = False  # A line's position is its label's number.
        return _number_labels(file.parse(file.nonblank_lines(), _parse_json_label))


class XcLabelReader(Reader):
    """`label_names.txt` or `Y.txt`, with a name on each line. A blank line is a label with no name."""

    name = "Extreme Classification labels"

    def recognises(self, file: File) -> bool:
        return file.base_name == "y.txt" or file.base_name.endswith("label_names.txt")

    def read_vocabulary(self, file: File) -> Records:
        names = [line.strip() for _, line in file.lines()]
        while names and not names[-1]:
            names.pop()
        return _number_labels((line, {"tag": name}) for line, name in enumerate(names, 1))


def drop_paired_matrices(paths: list[Path]) -> list[Path]:
    """Leave out a matrix of labels whose features are listed too, since either file reads both."""
    names = {str(path).removesuffix(".gz") for path in paths}
    stems = (name.removesuffix(_FEATURE_MATRIX) for name in names if name.endswith(_FEATURE_MATRIX))
    paired = {stem + _LABEL_MATRIX for stem in stems}
    return [path for path in paths if str(path).removesuffix(".gz") not in paired]


def is_split_file(path: Path) -> bool:
    return bool(_SPLIT_FILE.search(path.name))


def find_split_data(file: File) -> Path:
    """Return the file whose rows a split file numbers."""
    prefix = _SPLIT_FILE.sub("", file.path.name)
    path = file.find_sibling(f"{prefix}data.txt") or file.find_sibling(f"{prefix.capitalize()}data.txt")
    if not path:
        raise file.error(f"holds only row numbers; put their posts, {prefix}data.txt, beside it")
    return path


def read_split_data(path: Path, options: ReadOptions) -> Posts:
    """Read the posts that split files refer to by position, so that no bad row may be skipped."""
    with open_file(path, options) as file:
        file.can_skip = False
        return _read_sparse_rows(file)


def parse_row_number(cell: str, n_posts: int, data: Path) -> int:
    """Return the row, counted from 0, that a cell of a split file names."""
    if not (cell.isdecimal() and len(cell) < 19 and 0 < int(cell) <= n_posts):
        raise BadRow(f"{quote(cell)} is not a row of {data.name}; write 1 to {n_posts}, with spaces between")
    return int(cell) - 1


def filter_name(part: str) -> str:
    """Return the name of the filter file of "train", "dev" or "test"."""
    return f"filter_labels_{part}.txt"


class CsrBuilder:
    """Builds a sparse matrix of ready features a row at a time."""

    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._indices, self._values = array("I"), array("f")

    def add_row(self, values_by_column: Mapping[int, float]) -> None:
        columns = sorted(values_by_column)
        self._lengths.append(len(columns))
        self._indices.extend(columns)
        self._values.extend(map(values_by_column.__getitem__, columns))

    def build(self, n_columns: int | None) -> Csr:
        """Return the matrix. Without `n_columns`, it is as wide as its rows need."""
        indices = np.array(self._indices, np.uint32)
        n_columns = int(indices.max(initial=0)) + 1 if n_columns is None else n_columns
        return Csr(to_offsets(self._lengths), indices, np.array(self._values, np.float32), n_columns)


class _Header(NamedTuple):
    n_rows: int | None = None
    n_features: int = _MAX_COLUMNS
    n_labels: int = _MAX_COLUMNS


def _read_sparse_rows(file: File, is_matrix: bool = False) -> Posts:
    """Read lines of labels and features. A matrix is headed `rows columns`, and has only features."""
    header, lines = _read_header(file, is_matrix)
    line_numbers, blank_rows, features = [], [], CsrBuilder()
    tags: list[tuple[str, ...]] = []
    for number, (labels, values) in file.parse(lines, lambda line: _parse_row(line, header)):
        if not labels and not values:
            blank_rows.append(len(tags))
        line_numbers.append(number)
        tags.append(labels)
        features.add_row(values)
    posts = Posts(
        len(tags), {"tags": tags}, features.build(None if header.n_rows is None else header.n_features)
    )
    padding = _find_padding(file, header, len(posts), blank_rows)
    kept = np.delete(np.arange(len(posts)), padding).tolist()
    file.finish([line_numbers[row] for row in kept])
    return posts.take(kept) if padding else posts


def _read_header(file: File, is_matrix: bool) -> tuple[_Header, Iterator[tuple[int, str]]]:
    """Return the header and the lines below it."""
    lines = dropwhile(lambda numbered: not numbered[1].strip(), file.lines())
    number, line = next(lines, (1, ""))
    counts = _HEADER.fullmatch(line)
    if is_matrix and (not counts or counts[3]):
        raise file.error("is not a matrix's header; write the numbers of its rows and columns", number)
    if not counts:
        return _Header(), chain([(number, line)], lines)
    if counts[3] is None and not is_matrix:
        remedy = "give a file headed 'rows features labels', or a pair named as trn_X_Xf.txt and trn_X_Y.txt"
        raise file.error(f"the header has two numbers; {remedy}", number)
    header = _Header(*map(int, counts.groups("0")))
    if max(header.n_features, header.n_labels) > _MAX_COLUMNS:
        raise file.error(f"at most {_MAX_COLUMNS:,} features and labels fit; correct the header", number)
    return header, lines


def _find_padding(file: File, header: _Header, n_rows: int, blank_rows: list[int]) -> list[int]:
    """Return the blank rows that are not posts. A post may be blank too, so only the header can tell."""
    n_skipped = len(file.report.skipped)
    if header.n_rows is None or header.n_rows - n_skipped == n_rows - len(blank_rows):
        return blank_rows
    surplus = list(range(header.n_rows - n_skipped, n_rows))
    if header.n_rows - n_skipped > n_rows or not set(surplus) <= set(blank_rows):
        raise file.error(
            f"the header promises {header.n_rows:,} rows, but there are {n_rows + n_skipped:,}; "
            "correct the header or, if the file is cut short, copy it again"
        )
    return surplus


def _parse_row(line: str, header: _Header) -> tuple[tuple[str, ...], dict[int, float]]:
    if not (match := _ROW.fullmatch(line)):
        raise BadRow(f"cannot read {quote(line.strip())}; {_ROW_REMEDY}")
    labels = list(map(int, (match["labels"] or "").replace(",", " ").split()))
    features = _parse_features(match["features"])
    _check_index("label", max(labels, default=-1), header.n_labels)
    _check_index("feature", max(features, default=-1), header.n_features)
    return tuple(map(str, labels)), features


def _parse_features(text: str) -> dict[int, float]:
    entries = text.split()
    if text.count(":") != len(entries):  # A feature with no value has the value 1.
        text = " ".join(entry if ":" in entry else f"{entry}:1" for entry in entries)
    numbers = text.replace(":", " ").split()
    try:
        features = dict(zip(map(int, numbers[::2]), map(float, numbers[1::2]), strict=True))
    except ValueError:
        raise BadRow(f"a feature's value is not a number; {_ROW_REMEDY}") from None
    if len(features) != len(entries):
        raise BadRow("a feature is given twice; keep one value for each")
    if max(map(abs, features.values()), default=0) > MAX_FEATURE_VALUE:
        raise BadRow(f"a feature's value is beyond {MAX_FEATURE_VALUE:.0e}; scale the features down")
    return features


def _check_index(kind: str, index: int, count: int) -> None:
    if index >= count:
        raise BadRow(f"{kind} {index} is not among the {count:,} numbered from 0; correct it or the header")


def _parse_json_post(line: str) -> Record:
    record = parse_object(line)
    labels, weights = record.pop("target_ind", []), record.pop("target_rel", None)
    if isinstance(labels, list) and isinstance(weights, list) and len(weights) == len(labels):
        labels = [label for label, weight in zip(labels, weights, strict=True) if weight not in ("0", "0.0")]
    return {"id": record.pop("uid", ""), **record, "title": _parse_title(record), "tags": labels}


def _parse_json_label(line: str) -> dict[str, Any]:
    record = parse_object(line)
    return {"tag": _parse_title(record), "text": record.get("content", "")}


def _parse_title(record: Record) -> str:
    return strip_html(parse_string(record.get("title"))).strip()


def _number_labels(labels: Iterable[tuple[int, dict[str, Any]]]) -> Records:
    """Give each label its number as its id, since that is how posts refer to it."""
    labels = list(labels)
    numbers = set(map(str, range(len(labels))))
    for number, (line, label) in enumerate(labels):
        name = label["tag"] or str(number)
        if name in numbers and name != str(number):  # The title "1984" would take label 1984's posts.
            name = f"{name} (label {number})"
        yield line, label | {"id": str(number), "tag": name}


def _add_filter(file: File, posts: Posts) -> Posts:
    """Add the `EXCLUDED` column if a filter file lies beside the posts' own."""
    words = re.findall("[a-z]+", file.base_name)
    part = next(
        (part for part, short in _PART_ABBREVIATIONS.items() if part in words or short in words), None
    )
    if not (path := part and file.find_sibling(filter_name(part))):
        return posts
    order = file.report.row_order()  # The filter numbers the skipped rows too.
    excluded: list[list[str]] = [[] for _ in order]
    with open_file(path, file.options) as pairs:
        for number, line in pairs.nonblank_lines():
            if not (pair := _FILTER_PAIR.fullmatch(line)):
                raise pairs.error(f"cannot read {quote(line.strip())}; write a row and a label: 3 17", number)
            if (row := int(pair[1])) >= len(order):
                problem = f"row {row} is not among the {len(order):,} of {file.name}, numbered from 0"
                raise pairs.error(f"{problem}; correct the filter file, or move it away", number)
            excluded[order[row]].append(str(int(pair[2])))
    column = list(map(tuple, excluded[: len(posts)]))
    file.note(f"pairs in {path.name}, which are never suggested: {sum(map(len, column)):,}")
    return posts.with_column(EXCLUDED, column)
