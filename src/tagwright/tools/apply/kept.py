"""How many of the tags that `apply` has added people have kept."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tagwright.storage.post_history import PostHistory


class Kept(NamedTuple):
    """Of the tags that were `added` and not undone, the number that their posts still have."""

    kept: int
    added: int


class KeptTags(NamedTuple):
    """The counts in all, by tag with the most removed first, and by month, as in 2027-01."""

    total: Kept
    by_tag: dict[str, Kept]
    by_month: dict[str, Kept]


def count_kept(histories: Iterable[PostHistory]) -> KeptTags:
    by_tag: dict[str, list[bool]] = defaultdict(list)
    by_month: dict[str, list[bool]] = defaultdict(list)
    for history in histories:
        for key, (tag, time) in history.added.items():
            by_tag[tag].append(is_kept := key in history.tags - history.refused)
            by_month[time[:7]].append(is_kept)
    tags = sorted(by_tag, key=lambda tag: (-by_tag[tag].count(False), -len(by_tag[tag]), tag))
    return KeptTags(
        _count([is_kept for each in by_tag.values() for is_kept in each]),
        {tag: _count(by_tag[tag]) for tag in tags},
        {month: _count(by_month[month]) for month in sorted(by_month)},
    )


def _count(are_kept: list[bool]) -> Kept:
    return Kept(sum(are_kept), len(are_kept))
