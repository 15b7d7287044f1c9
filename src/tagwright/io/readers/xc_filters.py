"""The Extreme Classification repository's filter files: `row label` pairs that must not be suggested."""

import re
from dataclasses import replace
from pathlib import Path

from tagwright.core.posts import EXCLUDED, Posts
from tagwright.io.readers.account import with_skipped
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.source import shown

_PARTS = {"test": "tst", "train": "trn", "dev": "dev"}
_PAIR = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)


def with_filter(file: File, posts: Posts) -> Posts:
    """The posts, with the pairs of any filter file that lies beside theirs."""
    if not (path := _filter_file(file)):
        return posts
    excluded: list[list[str]] = [[] for _ in range(len(posts))]
    # The file numbers the skipped rows too.
    by_row: list[list[str]] = list(with_skipped(excluded, [file.account], lambda _: []))
    with open_file(path, file.options) as pairs:
        for number, line in pairs.filled_lines():
            if not (pair := _PAIR.fullmatch(line)):
                raise pairs.error(f"cannot read {shown(line.strip())}; write a row and a label: 3 17", number)
            if (row := int(pair[1])) >= len(by_row):
                problem = f"row {row} is not among the {len(by_row):,} of {file.name}, numbered from 0"
                raise pairs.error(f"{problem}; correct the filter file, or move it away", number)
            by_row[row].append(str(int(pair[2])))
    file.note(f"pairs in {path.name}, which are never suggested: {sum(map(len, excluded)):,}")
    return replace(posts, columns={**posts.columns, EXCLUDED: list(map(tuple, excluded))})


def filter_name(part: str) -> str:
    """Return the name of the filter file of "train", "dev" or "test"."""
    return f"filter_labels_{part}.txt"


def _filter_file(file: File) -> Path | None:
    words = re.findall("[a-z]+", file.plain_name)
    part = next((part for part, short in _PARTS.items() if part in words or short in words), None)
    return file.beside(filter_name(part)) if part else None
