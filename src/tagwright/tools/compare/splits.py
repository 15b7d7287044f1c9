"""The splits that every method of a comparison gets."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tagwright.core.jobs.runtime import Runtime
from tagwright.core.posts import Posts
from tagwright.core.repeats import content_keys, shared
from tagwright.core.vocabulary import TagEntry
from tagwright.engine.tagged import tagged_only
from tagwright.engine.training import read_material
from tagwright.errors import DataError, SettingsError
from tagwright.features.near_copies import repeat_groups
from tagwright.io.readers import ReadOptions, read_posts
from tagwright.io.readers.xc_layouts import is_split_file
from tagwright.methods.out_of_fold import Fold
from tagwright.tools.compare.split_files import read_split_files
from tagwright.tools.running.folds import future_like_folds, tagged_and_untagged

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    way: str
    """`test`, `split-files`, `folds` or `held-out`."""
    train: Posts
    test: Posts
    """The same posts as `train`, unless they came from files of their own."""
    folds: list[Fold]
    """Rows of `train` to learn from, and rows of `test` to be judged on."""
    entries: list[TagEntry]
    untagged: Posts = field(default_factory=lambda: Posts(0))
    """These are never held out. Each training is given them, as `train` would be."""


def read_splits(
    data: Sequence[Path],
    test: Sequence[Path],
    folds: int | None,
    vocabulary: Sequence[Path] | None,
    options: ReadOptions,
    runtime: Runtime,
) -> Splits:
    if test and folds is not None:
        raise SettingsError("--test and --folds are different ways to split; give one of them")
    if folds is not None and folds < 2:
        raise SettingsError(f"--folds must be 2 or more, not {folds}")
    entries = read_material(None, vocabulary, options, runtime).entries
    with runtime.progress("Reading", None):
        paired = len(data) == len(test) == 1 and is_split_file(data[0]) and is_split_file(test[0])
        if paired and "split" not in (options.columns or ()):
            posts, columns = read_split_files(data[0], test[0], options)
            return Splits("split-files", tagged_only(posts, "training"), posts, columns, entries)
        posts, untagged = tagged_and_untagged(read_posts(data, options), "training")
        if test:
            held = tagged_only(read_posts(test, options), "evaluation")
            if (posts.features is None) != (held.features is None):
                raise DataError("some files hold ready features and others hold text; give files of one kind")
            if posts.features is None and (seen := shared(content_keys(held), content_keys(posts))):
                logger.warning(f"Test posts that are also among the training posts: {len(seen):,}.")
            whole = Fold(np.arange(len(posts)), np.arange(len(held)))
            return Splits("test", posts, held, [whole], entries, untagged)
    if folds:
        return Splits("folds", posts, posts, _at_random(posts, folds, runtime), entries, untagged)
    return Splits("held-out", posts, posts, future_like_folds(posts, runtime), entries, untagged)


def _at_random(posts: Posts, folds: int, runtime: Runtime) -> list[Fold]:
    """Repeats stay in one fold, where only the first of them is scored."""
    groups = repeat_groups(posts)
    distinct, numbers = np.unique(groups, return_inverse=True)
    if folds > (count := len(distinct)):
        raise DataError(f"the posts ({count:,}) are too few for {folds:,} folds; give a smaller --folds")
    parts = runtime.random().permutation(count) % folds
    return [Fold(np.flatnonzero(parts[numbers] != part), distinct[parts == part]) for part in range(folds)]
