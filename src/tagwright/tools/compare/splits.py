"""Read the data of a comparison, and choose the splits that every method gets."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.duplicates import content_keys, find_overlap
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import TagEntry
from tagwright.engine.train import read_training_input
from tagwright.engine.training_data import drop_untagged
from tagwright.errors import DataError, SettingsError
from tagwright.features.near_duplicates import duplicate_groups
from tagwright.io.files import File, open_file
from tagwright.io.formats.xc import find_split_data, is_split_file, parse_row_number, read_split_data
from tagwright.io.inputs import BadRow
from tagwright.io.schema import ReadOptions
from tagwright.methods.folds import Fold
from tagwright.storage.peoples_tags import read_with_peoples_tags
from tagwright.tools.holdout import make_holdout_folds, separate_untagged

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    """The posts of a comparison, and how they are divided for training and testing."""

    kind: Literal["test", "split-files", "folds", "held-out"]
    train: Posts
    test: Posts
    """The same posts as `train`, unless they came from files of their own."""
    folds: list[Fold]
    """For each split, the rows of `train` to train on and the rows of `test` to evaluate."""
    entries: list[TagEntry]
    """The rows of the vocabulary files."""
    untagged: Posts = field(default_factory=lambda: Posts(0))
    """These are never held out. Every run trains with them, as `train` would."""


def read_splits(
    data: Sequence[Path],
    test: Sequence[Path],
    n_folds: int | None,
    vocabulary: Sequence[Path] | None,
    reading: ReadOptions,
    runtime: Runtime,
) -> Splits:
    """Read the posts and split them.

    Args:
        data: The files of posts, or the Extreme Classification repository's `trSplit.txt`.
        test: The files of test posts, which make one split, or `tstSplit.txt`, which has one in each column.
        n_folds: Cross-validate on this many random parts. With neither this nor `test`, posts that
            resemble future queries are held out.
        vocabulary: The vocabulary files.
        reading: How to read all of these.
        runtime: Its seed decides the random splits.
    """
    if test and n_folds is not None:
        raise SettingsError("--test and --folds are different ways to split; give one of them")
    if n_folds is not None and n_folds < 2:
        raise SettingsError(f"--folds must be 2 or more, not {n_folds}")
    entries = read_training_input(None, vocabulary, reading, runtime).entries
    with runtime.progress("Reading", None):
        are_split_files = len(data) == len(test) == 1 and is_split_file(data[0]) and is_split_file(test[0])
        if are_split_files and "split" not in (reading.columns or ()):
            posts, folds = _read_split_files(data[0], test[0], reading)
            return Splits("split-files", drop_untagged(posts, "training"), posts, folds, entries)
        posts, untagged = separate_untagged(read_with_peoples_tags(data, reading), "training")
        if test:
            test_posts = _read_test_posts(test, reading, posts)
            fold = Fold(np.arange(len(posts)), np.arange(len(test_posts)))
            return Splits("test", posts, test_posts, [fold], entries, untagged)
    folds = make_random_folds(posts, n_folds, runtime) if n_folds else make_holdout_folds(posts, runtime)
    return Splits("folds" if n_folds else "held-out", posts, posts, folds, entries, untagged)


def make_random_folds(posts: Posts, n_folds: int, runtime: Runtime) -> list[Fold]:
    """Return the folds of a cross-validation. Duplicates share a fold, and only the first is scored."""
    first_rows, group_ids = np.unique(duplicate_groups(posts), return_inverse=True)
    if n_folds > (n_groups := len(first_rows)):
        raise DataError(f"the posts ({n_groups:,}) are too few for {n_folds:,} folds; give a smaller --folds")
    fold_ids = runtime.random().permutation(n_groups) % n_folds
    return [
        Fold(np.flatnonzero(fold_ids[group_ids] != fold), first_rows[fold_ids == fold])
        for fold in range(n_folds)
    ]


def _read_test_posts(paths: Sequence[Path], reading: ReadOptions, train: Posts) -> Posts:
    test = drop_untagged(read_with_peoples_tags(paths, reading), "evaluation")
    if (train.features is None) != (test.features is None):
        raise DataError("some files hold ready features and others hold text; give files of one kind")
    if train.features is None and (leaked := find_overlap(content_keys(test), content_keys(train))):
        logger.warning(f"Test posts that are also among the training posts: {len(leaked):,}.")
    return test


def _read_split_files(train: Path, test: Path, reading: ReadOptions) -> tuple[Posts, list[Fold]]:
    """Return all the posts that the two files number, untagged ones too, and a fold for each column."""
    with open_file(train, reading) as file:
        data = find_split_data(file)
        posts = read_split_data(data, reading)
        train_rows = _read_columns(file, len(posts), data)
    with open_file(test, reading) as file:
        if not find_split_data(file).samefile(data):
            raise file.error(f"does not number the rows of {data}; give two split files of one data set")
        test_rows = _read_columns(file, len(posts), data)
    if len(train_rows) != len(test_rows):
        raise DataError(
            f"{train} has {len(train_rows)} splits, but {test} has {len(test_rows)}; "
            "give two files of one data set"
        )
    folds = list(map(Fold, train_rows, test_rows))
    for split, fold in enumerate(folds, 1):
        if len(both := np.intersect1d(*fold)):
            raise DataError(
                f"row {both[0] + 1} is in split {split} of both {train} and {test}; test on other rows"
            )
    return posts, folds


def _read_columns(file: File, n_posts: int, data: Path) -> list[Offsets]:
    """Return each column's row numbers, counted from 0 and in the file's order, as `train` reads them."""
    rows: dict[int, list[int]] = {}

    def parse_line(line: str) -> list[int]:
        cells = line.split()
        numbers = [parse_row_number(cell, n_posts, data) for cell in cells]
        if len(cells) != len(first := next(iter(rows.values()), cells)):
            raise BadRow(
                f"has {len(cells)} numbers, but the first line has {len(first)}; give one for each split"
            )
        return numbers

    for line, numbers in file.parse(file.nonblank_lines(), parse_line):
        rows[line] = numbers
    if not rows:
        raise file.error("has no row numbers; give a column of them for each split")
    file.finish(list(rows))
    return list(np.array(list(rows.values()), np.int64).T.copy())
