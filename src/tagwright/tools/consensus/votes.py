"""Reads users' answers into the arrays that every consensus method takes, and counts the majority vote.

An answer is one user's tags for one item, and a vote is one tag of an answer. A candidate is an item with a
tag that got a vote there. Only candidates are scored, so nothing has the size of items x tags.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tagwright.arrays import Array, Doubles, Mask, Offsets
from tagwright.core.metrics import safe_divide
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError
from tagwright.io.inputs import ReadReport, quote
from tagwright.io.read import read_posts_with_reports
from tagwright.io.schema import ReadOptions
from tagwright.io.tag_cells import has_one_tag_per_row
from tagwright.kernels.sparse import Csr

logger = logging.getLogger(__name__)

ITEM_FIELDS = ("title", "text", "lang", "category")
_TRIPLE_COLUMN = "triple"  # True where a row comes from a file of triples.


class TagPairs(NamedTuple):
    """The distinct (item, tag) or (user, tag) pairs among the votes, in order."""

    owner_ids: Offsets
    """(n_pairs,) The item or the user."""
    tag_ids: Offsets
    """(n_pairs,)"""
    of_vote: Offsets
    """(n_votes,) The pair that each vote is for."""


class Estimate(NamedTuple):
    """What a consensus method returns. All values lie between 0 and 1."""

    scores: Doubles
    """(n_candidates,) Over a half means agreed."""
    reliability: Doubles
    """(n_users,)"""


@dataclass(frozen=True, eq=False)
class Votes:
    """All the answers. Items and users are numbered from 0 without gaps, and nobody answers an item twice."""

    item_ids: Offsets
    """(n_answers,)"""
    user_ids: Offsets
    """(n_answers,)"""
    tags: Csr
    """(n_answers, n_tags)"""

    @property
    def n_tags(self) -> int:
        return self.tags.width

    @cached_property
    def answers_per_item(self) -> Offsets:
        return np.bincount(self.item_ids)

    @cached_property
    def answers_per_user(self) -> Offsets:
        return np.bincount(self.user_ids)

    @cached_property
    def n_shared_items(self) -> int:
        """The number of items that several users answered."""
        return int((self.answers_per_item > 1).sum())

    @cached_property
    def voter_ids(self) -> Offsets:
        """(n_votes,) The user of each vote."""
        return self.user_ids[self.tags.entry_rows()]

    @cached_property
    def candidates(self) -> TagPairs:
        return self.pair_tags_with(self.item_ids[self.tags.entry_rows()])

    @cached_property
    def vote_shares(self) -> Doubles:
        """(n_candidates,) The share of the item's answers that have the tag."""
        return np.bincount(self.candidates.of_vote) / self.answers_per_item[self.candidates.owner_ids]

    def pair_tags_with(self, owner_ids: Offsets) -> TagPairs:
        """Group the votes by their tag and by the item or user that is given for each."""
        keys, of_vote = np.unique(owner_ids << 32 | self.tags.indices, return_inverse=True)
        return TagPairs(keys >> 32, keys & 0xFFFFFFFF, of_vote)

    def sum_by_user(self, of_votes: Array) -> Doubles:
        return sum_by(self.voter_ids, of_votes, len(self.answers_per_user))

    def sum_by_item(self, of_candidates: Array) -> Doubles:
        return sum_by(self.candidates.owner_ids, of_candidates, len(self.answers_per_item))

    def count_hits(self, is_agreed: Mask) -> tuple[Doubles, Doubles, Doubles]:
        """Count each user's votes for agreed candidates, all their votes, and their items' agreed tags."""
        return (
            self.sum_by_user(is_agreed[self.candidates.of_vote]),
            self.sum_by_user(np.ones(len(self.voter_ids))),
            sum_by(self.user_ids, self.sum_by_item(is_agreed)[self.item_ids]),
        )


def take_majority(votes: Votes) -> Estimate:
    """Score a tag by its share of the item's answers. A user's reliability is their F1 against the result."""
    n_hits, n_given, n_agreed = votes.count_hits(votes.vote_shares > 0.5)
    return Estimate(votes.vote_shares, safe_divide(2 * n_hits, n_given + n_agreed, 1.0))


def sum_by(group_ids: Any, values: Any, n_groups: int = 0) -> Doubles:
    return np.bincount(group_ids, values, n_groups).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Answers:
    """The votes, and what their item, user and tag ids stand for."""

    votes: Votes
    items: Posts
    """In the order of their first rows, each with its name as `id` and the fields that the rows give it."""
    users: list[str]
    vocabulary: Vocabulary


def read_answers(data: Any, reading: ReadOptions) -> Answers:
    """Read rows of an item, a user and tags, and make one answer for each user and item.

    With no `item` column, `id` is the item. A row without tags is an answer too: none of the tags apply.
    """
    posts, reports = read_posts_with_reports(data, reading)
    is_triple = np.repeat(list(map(has_one_tag_per_row, reports)), [report.rows for report in reports])
    posts = posts.with_column(_TRIPLE_COLUMN, is_triple.tolist())
    posts = _keep_complete_rows(posts, reports, reading.skip_bad_rows)
    item_ids, items = _number_names(posts.strings("item"))
    user_ids, users = _number_names(posts.strings("user"))
    rows, tag_lists = _merge_repeated_answers(posts)
    if not any(tag_lists):
        raise DataError("no answer has tags; if they are in another column, name it with --column tags=NAME")
    vocabulary = Vocabulary.build(tag_lists)
    votes = Votes(item_ids[rows], user_ids[rows], vocabulary.encode(tag_lists))
    return Answers(votes, _collect_item_fields(posts, item_ids, items), users, vocabulary)


def _keep_complete_rows(posts: Posts, reports: list[ReadReport], skip_bad_rows: bool) -> Posts:
    """Strip the names of items and users, and refuse or skip the rows that lack either."""
    if not len(posts):
        raise DataError("there are no answers; give rows with an item, a user and tags")
    if not posts.has("item") and posts.has("id"):
        logger.info("there is no column item, so id is read as the item")
        posts = posts.with_column("item", posts.columns["id"])
    for field in ("item", "user"):
        if not any(posts.strings(field)):
            raise DataError(f"no answer has its {field}; name the column with --column {field}=NAME")
    items, users = ([name.strip() for name in posts.strings(field)] for field in ("item", "user"))
    posts = posts.with_column("item", items).with_column("user", users)
    is_complete = np.array([bool(item and user) for item, user in zip(items, users, strict=True)])
    if is_complete.all():
        return posts
    problem = _describe_incomplete_row(posts, reports, int(is_complete.argmin()))
    if not skip_bad_rows:
        raise DataError(f"{problem}; fill it in (--skip-bad-rows goes on without it)")
    if not is_complete.any():
        raise DataError(f"{problem}; fill it in")
    logger.warning(f"Left out {(~is_complete).sum():,} of {len(posts):,} answers, from {problem}.")
    return posts.take(np.flatnonzero(is_complete))


def _describe_incomplete_row(posts: Posts, reports: list[ReadReport], row: int) -> str:
    ends = accumulate(report.rows for report in reports)
    report, end = next((report, end) for report, end in zip(reports, ends, strict=True) if row < end)
    item, user = posts.strings("item")[row], posts.strings("user")[row]
    place = f"{report.name}, answer {row - end + report.rows + 1}"
    if item:
        return f"{place}: the item {quote(item)} has no user"
    return f"{place}: the user {quote(user)} has no item" if user else f"{place}: has no item and no user"


def _number_names(names: Sequence[str]) -> tuple[Offsets, list[str]]:
    """Return an id for each name, and the distinct names in the order in which they first occur."""
    ids: dict[str, int] = {}
    return np.array([ids.setdefault(name, len(ids)) for name in names], np.int64), list(ids)


def _merge_repeated_answers(posts: Posts) -> tuple[list[int], list[Sequence[str]]]:
    """Return one row for each user and item, and the tags of that answer.

    The latest row by time counts, or else the last. But if no row has two tags, a row may be only a part of
    an answer, so the rows with the latest time are joined. Triples are joined whatever their times.
    """
    groups: dict[tuple[str, str], list[int]] = {}
    for row, pair in enumerate(zip(posts.strings("item"), posts.strings("user"), strict=True)):
        groups.setdefault(pair, []).append(row)
    tag_lists, times = posts.tag_lists(), np.nan_to_num(posts.times(), nan=-np.inf).tolist()
    latest = [max(reversed(rows), key=times.__getitem__) for rows in groups.values()]
    answers, is_triple = [[row] for row in latest], posts.columns[_TRIPLE_COLUMN]
    if max(map(len, tag_lists)) <= 1:
        answers = [
            [row for row in rows if times[row] == times[last] or (is_triple[row] and is_triple[last])]
            for rows, last in zip(groups.values(), latest, strict=True)
        ]
    n_kept = sum(map(len, answers))
    if n_kept > len(answers):
        logger.warning(f"No row has two tags, so {n_kept:,} rows are joined into {len(answers):,} answers.")
    if n_replaced := len(posts) - n_kept:
        logger.warning(
            f"Left out {n_replaced:,} of {len(posts):,} answers, since their users answered again."
        )
    return latest, [[tag for row in rows for tag in tag_lists[row]] for rows in answers]


def _collect_item_fields(posts: Posts, item_ids: Offsets, items: list[str]) -> Posts:
    """Give each item its first title, text and so on that is not empty, and its earliest time."""
    columns: dict[str, Sequence[Any]] = {"id": items}
    for field in ITEM_FIELDS:
        cells = reversed(list(zip(item_ids.tolist(), posts.strings(field), strict=True)))
        if first := {item: cell for item, cell in cells if cell}:
            columns[field] = [first.get(item, "") for item in range(len(items))]
    earliest = np.full(len(items), math.nan)
    np.fmin.at(earliest, item_ids, posts.times())
    if not np.isnan(earliest).all():
        columns["time"] = earliest.tolist()
    return Posts(len(items), columns)
