"""All the columns of the Extreme Classification repository's `trSplit.txt` and `tstSplit.txt`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.posts import Posts
from tagwright.errors import DataError
from tagwright.io.readers import ReadOptions, xc
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.source import BadRow, shown
from tagwright.io.readers.xc_layouts import data_of_split
from tagwright.methods.out_of_fold import Fold


def read_split_files(train: Path, test: Path, options: ReadOptions) -> tuple[Posts, list[Fold]]:
    """The posts, untagged ones too, and a fold for each column."""
    with open_file(train, options) as file:
        data = data_of_split(file)
        with open_file(data, replace(options, skip_bad_rows=False)) as rows:
            posts = xc.rows(rows)
        learnt = _columns(file, len(posts), data.name)
    with open_file(test, options) as file:
        if not data_of_split(file).samefile(data):
            raise file.error(f"does not number the rows of {data}; give two split files of one data set")
        held = _columns(file, len(posts), data.name)
    if len(learnt) != len(held):
        raise DataError(
            f"{train} has {len(learnt)} splits, but {test} has {len(held)}; give two files of one data set"
        )
    for split, pair in enumerate(zip(learnt, held, strict=True), 1):
        if len(both := np.intersect1d(*pair)):
            raise DataError(
                f"row {both[0] + 1} is in split {split} of both {train} and {test}; test on other rows"
            )
    return posts, list(map(Fold, learnt, held))


def _columns(file: File, posts: int, data_name: str) -> list[Offsets]:
    """In the file's order, as `train` reads them, but from 0."""
    rows: dict[int, list[int]] = {}

    def numbers_in(line: str) -> list[int]:
        cells = line.split()
        for cell in cells:
            if not (cell.isdecimal() and len(cell) < 19 and 0 < int(cell) <= posts):
                raise BadRow(
                    f"{shown(cell)} is not a row of {data_name}; write 1 to {posts}, with spaces between"
                )
        if len(cells) != len(first := next(iter(rows.values()), cells)):
            raise BadRow(
                f"has {len(cells)} numbers, but the first line has {len(first)}; give one for each split"
            )
        return [int(cell) - 1 for cell in cells]

    for line, numbers in file.parse(file.filled_lines(), numbers_in):
        rows[line] = numbers
    if not rows:
        raise file.error("has no row numbers; give a column of them for each split")
    file.finish(list(rows))
    return list(np.array(list(rows.values()), np.int64).T.copy())
