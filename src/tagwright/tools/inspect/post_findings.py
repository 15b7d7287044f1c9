"""Posts that are there twice (in one file, in two, or in both training and test), or lack their media."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any

from tagwright.core.duplicates import Keys, content_keys, describe_content, find_overlap, group_duplicates
from tagwright.core.media import media_exists
from tagwright.core.posts import MEDIA_FIELDS, Posts
from tagwright.core.vocabulary import tag_key
from tagwright.io.readers import Account
from tagwright.tools.inspect.findings import Example, Finding, finding

_MOST_NAMED = 10
"""Of one post's repeats."""
_MOST_FILES = 10
"""Pairs of files grow as the square of their number."""


@dataclass(frozen=True)
class Files:
    """Posts that know where they came from."""

    posts: Posts
    accounts: list[Account]

    @cached_property
    def contents(self) -> Keys:
        return content_keys(self.posts)

    @cached_property
    def ids(self) -> Sequence[str]:
        return self.posts.strings("id")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(account.rows for account in self.accounts)]

    def file_of(self, row: int) -> int:
        return bisect_right(self._starts, row) - 1

    def place(self, row: int) -> dict[str, Any]:
        """`post` counts a file's posts from 1."""
        file = self.file_of(row)
        return {"file": self.accounts[file].name, "post": row - self._starts[file] + 1, "id": self.ids[row]}


def repeat_findings(files: Files) -> Iterator[Finding]:
    def show(rows: list[int]) -> Example:
        return [files.place(row) for row in rows[:_MOST_NAMED]]

    same = describe_content(files.posts)
    groups = group_duplicates(files.ids)
    differing = sum(len({files.contents[row] for row in rows}) > 1 for rows in groups)
    yield finding("repeated_ids", f"ids on several posts{_aside(differing, same)}", groups, show)
    groups, tag_lists = group_duplicates(files.contents), files.posts.tag_lists()
    differing = sum(len({frozenset(map(tag_key, tag_lists[row])) for row in rows}) > 1 for rows in groups)
    message = f"sets of posts with the same {same}, {sum(map(len, groups)):,} posts in all"
    yield finding("repeated_posts", message + _aside(differing, "tags"), groups, show)
    yield from _overlaps(files, groups)


def missing_files(files: Files) -> Finding:
    columns = (files.posts.media(field) for field in MEDIA_FIELDS if files.posts.has(field))
    missing = {
        row: each for media in columns for row, each in enumerate(media) if each and not media_exists(each)
    }
    message = f"posts whose media are no files here, such as {next(iter(missing.values()), '')!s}"
    return finding("missing_files", message, sorted(missing), lambda row: [files.place(row)])


def leak_findings(train: Files, test: Files) -> Iterator[Finding]:
    def show(rows: tuple[int, int]) -> Example:
        return [test.place(rows[0]), train.place(rows[1])]

    same, pairs = describe_content(train.posts), find_overlap(test.contents, train.contents)
    share = len(pairs) / max(1, len(test.posts))
    message = f"test posts with the same {same} as a training post ({share:.1%} of the test)"
    yield finding("test_in_train", message, pairs, show)
    pairs = find_overlap(test.ids, train.ids)
    differing = sum(test.contents[ours] != train.contents[theirs] for ours, theirs in pairs)
    message = f"test posts with the id of a training post{_aside(differing, same)}"
    yield finding("test_ids_in_train", message, pairs, show)


def _overlaps(files: Files, groups: list[list[int]]) -> Iterator[Finding]:
    """For each pair of files, how many of the later one's posts are in the earlier one."""
    overlaps: Counter[tuple[int, int]] = Counter()
    for rows in groups:
        copies = Counter(map(files.file_of, rows))
        for earlier, later in combinations(list(copies)[:_MOST_FILES], 2):
            overlaps[earlier, later] += copies[later]
    for (earlier, later), count in overlaps.most_common(_MOST_FILES):
        first, second = files.accounts[earlier], files.accounts[later]
        message = f"posts of {second.name} ({count / second.rows:.1%} of it) that are also in {first.name}"
        yield Finding("overlapping_files", message, count, [])


def _aside(differing: int, what: str) -> str:
    return f" (differing in {what}: {differing:,})" if differing else ""
