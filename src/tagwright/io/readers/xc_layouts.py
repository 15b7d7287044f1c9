"""The Extreme Classification repository's layouts that spread posts or labels over several files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tagwright.core.posts import Posts
from tagwright.io.markup import plain_text
from tagwright.io.readers import xc
from tagwright.io.readers.cells import as_text
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.json_values import record_in
from tagwright.io.readers.records import posts_from
from tagwright.io.readers.source import BadRow, Records, shown
from tagwright.io.readers.xc_filters import with_filter

_FEATURES, _LABELS = "X_Xf.txt", "X_Y.txt"
_SPLIT = re.compile(r"(?:tr|tst)Split\.txt(?:\.gz)?$")
_JSON_NAMES = ("trn.json", "tst.json", "lbl.json")


def claims_matrix(file: File) -> bool:
    return file.path.name.removesuffix(".gz").endswith((_FEATURES, _LABELS))


def without_second_matrices(paths: list[Path]) -> list[Path]:
    """Either of a pair of matrices reads both, so naming both must not double the posts."""
    given = {str(path).removesuffix(".gz") for path in paths}
    seconds = {name.removesuffix(_FEATURES) + _LABELS for name in given if name.endswith(_FEATURES)}
    return [path for path in paths if str(path).removesuffix(".gz") not in seconds]


def matrix_posts(file: File) -> Posts:
    """From `trn_X_Xf.txt` and `trn_X_Y.txt`. Features alone are posts without tags."""
    name = file.path.name.removesuffix(".gz")
    ours, theirs = (_FEATURES, _LABELS) if name.endswith(_FEATURES) else (_LABELS, _FEATURES)
    wanted = name.removesuffix(ours) + theirs
    if not (path := file.beside(wanted)):
        if ours == _LABELS:
            raise file.error(f"holds only labels; put their features, {wanted}, beside it")
        return with_filter(file, xc.rows(file, matrix=True).without("tags"))
    # Skipping a row of one matrix would shift it against the other.
    strict = replace(file.options, skip_bad_rows=False)
    with open_file(path, strict) as other:
        sides = {ours: replace(file, options=strict), theirs: other}
        features, labels = (xc.rows(sides[side], matrix=True).features for side in (_FEATURES, _LABELS))
    assert features is not None
    assert labels is not None
    if file.account.rows != other.account.rows:
        counts = f"has {file.account.rows:,} rows, but {path.name} has {other.account.rows:,}"
        raise file.error(f"{counts}; give two files of one data set")
    file.note(f"the {'labels' if theirs == _LABELS else 'features'} are read from {path.name}")
    labels = labels.where(labels.values > 0)
    tags = [tuple(map(str, labels.row(row).tolist())) for row in range(labels.height)]
    return with_filter(file, Posts(len(tags), {"tags": tags}, features))


def claims_split(file: File) -> bool:
    return is_split_file(file.path)


def is_split_file(path: Path) -> bool:
    return bool(_SPLIT.search(path.name))


def data_of_split(file: File) -> Path:
    prefix = _SPLIT.sub("", file.path.name)
    if not (path := file.beside(f"{prefix}data.txt") or file.beside(f"{prefix.capitalize()}data.txt")):
        raise file.error(f"holds only row numbers; put their posts, {prefix}data.txt, beside it")
    return path


def split_posts(file: File) -> Posts:
    """The rows of `data.txt` that a column of `trSplit.txt` or `tstSplit.txt` numbers, from 1."""
    path = data_of_split(file)
    with open_file(path, replace(file.options, skip_bad_rows=False)) as data:
        posts = xc.rows(data)

    split = file.options.split

    def row_of(line: str) -> int:
        numbers = {str(column): number for column, number in enumerate(line.split(), 1)}
        if not (number := numbers.get(split)):
            raise file.error(f"has no split {shown(split)}; give --column split= one of 1 to {len(numbers)}")
        if not (number.isdecimal() and len(number) < 19 and 0 < int(number) <= len(posts)):
            raise BadRow(f"{shown(number)} is not a row of {path.name}; write 1 to {len(posts)}")
        return int(number) - 1

    rows = dict(file.parse(file.filled_lines(), row_of))
    file.note(f"the rows of split {split} are read from {path.name}; --column split=N chooses another")
    file.finish(list(rows))
    return posts.take(list(rows.values()))


def claims_json(file: File) -> bool:
    line = file.first_line()
    named = file.plain_name in _JSON_NAMES and ('"uid"' in line or file.plain_name == "lbl.json")
    return line.startswith("{") and (named or '"target_ind":' in line)


def json_posts(file: File) -> Posts:
    return with_filter(file, posts_from(file, file.parse(file.filled_lines(), _post)))


def _post(line: str) -> dict[str, Any]:
    record = record_in(line)
    labels, weights = record.pop("target_ind", []), record.pop("target_rel", None)
    if isinstance(labels, list) and isinstance(weights, list) and len(weights) == len(labels):
        labels = [label for label, weight in zip(labels, weights, strict=True) if weight not in ("0", "0.0")]
    return {"id": record.pop("uid", ""), **record, "title": _title(record), "tags": labels}


def json_labels(file: File) -> Records:
    """`lbl.json`. A line cannot be skipped, since its place is its label's number."""
    strict = replace(file, options=replace(file.options, skip_bad_rows=False))
    return _numbered(strict.parse(file.filled_lines(), _label))


def _label(line: str) -> dict[str, Any]:
    record = record_in(line)
    return {"tag": _title(record), "text": record.get("content", "")}


def _title(record: dict[str, Any]) -> str:
    return plain_text(as_text(record.get("title"))).strip()


def claims_names(file: File) -> bool:
    return file.plain_name == "y.txt" or file.plain_name.endswith("label_names.txt")


def named_labels(file: File) -> Records:
    """A name on each line, where a blank one is a label with no name."""
    names = [line.strip() for _, line in file.lines()]
    while names and not names[-1]:
        names.pop()
    return _numbered((number, {"tag": name}) for number, name in enumerate(names, 1))


def _numbered(labels: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Posts give a label by its number, which becomes its id."""
    listed = list(labels)
    numbers = set(map(str, range(len(listed))))
    for number, (line, label) in enumerate(listed):
        name = label["tag"] or str(number)
        if name in numbers and name != str(number):  # The title "1984" would take label 1984's posts.
            name = f"{name} (label {number})"
        yield line, label | {"id": str(number), "tag": name}
