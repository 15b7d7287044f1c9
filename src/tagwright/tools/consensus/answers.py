"""From rows of an item, a user and tags to one answer for each user and item."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from tagwright.arrays import Offsets
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary
from tagwright.errors import DataError
from tagwright.io.readers import Account, ReadOptions, read_posts_with_accounts
from tagwright.io.readers.source import shown
from tagwright.io.readers.triples import has_one_tag_a_row
from tagwright.tools.consensus.ballots import Ballots

logger = logging.getLogger(__name__)

ITEM_FIELDS = ("title", "text", "lang", "category")
_TRIPLE = "triple"
"""A column that is true where a row gives one tag of an answer, and not the whole answer."""


@dataclass(frozen=True, eq=False)
class Answers:
    ballots: Ballots
    items: Posts
    """In the order of their first rows, with the item as `id` and what the rows say about it."""
    users: list[str]
    vocabulary: Vocabulary


def read_answers(source: Any, options: ReadOptions) -> Answers:
    posts, accounts = read_posts_with_accounts(source, options)
    triples = np.repeat(list(map(has_one_tag_a_row, accounts)), [account.rows for account in accounts])
    posts = Posts(len(posts), {**posts.columns, _TRIPLE: triples.tolist()})
    posts = _complete_rows(posts, accounts, options.skip_bad_rows)
    (item, items), (user, users) = _numbered(posts.strings("item")), _numbered(posts.strings("user"))
    rows, tag_lists = _one_answer_each(posts)
    if not any(tag_lists):
        raise DataError("no answer has tags; if they are in another column, name it with --column tags=NAME")
    vocabulary = Vocabulary.build(tag_lists)
    ballots = Ballots(item[rows], user[rows], vocabulary.encode(tag_lists))
    return Answers(ballots, _described(posts, item, items), users, vocabulary)


def _complete_rows(posts: Posts, accounts: list[Account], skip: bool) -> Posts:
    if not len(posts):
        raise DataError("there are no answers; give rows with an item, a user and tags")
    if not posts.has("item") and posts.has("id"):
        logger.info("there is no column item, so id is read as the item")
        posts = Posts(len(posts), {**posts.columns, "item": posts.columns["id"]})
    for field in ("item", "user"):
        if not any(posts.strings(field)):
            raise DataError(f"no answer has its {field}; name the column with --column {field}=NAME")
    items, users = ([name.strip() for name in posts.strings(field)] for field in ("item", "user"))
    posts = Posts(len(posts), {**posts.columns, "item": items, "user": users})
    complete = np.array([bool(item and user) for item, user in zip(items, users, strict=True)])
    if complete.all():
        return posts
    problem = _lack(posts, accounts, int(complete.argmin()))
    if not skip or not complete.any():
        raise DataError(f"{problem}; fill it in" + " (--skip-bad-rows goes on without it)" * (not skip))
    logger.warning(f"Left out {(~complete).sum():,} of {len(posts):,} answers, from {problem}.")
    return posts.take(complete.nonzero()[0])


def _lack(posts: Posts, accounts: list[Account], row: int) -> str:
    ends = accumulate(account.rows for account in accounts)
    account, end = next(each for each in zip(accounts, ends, strict=True) if row < each[1])
    item, user = posts.strings("item")[row], posts.strings("user")[row]
    place = f"{account.name}, answer {row - end + account.rows + 1}"
    if item:
        return f"{place}: the item {shown(item)} has no user"
    return f"{place}: the user {shown(user)} has no item" if user else f"{place}: has no item and no user"


def _numbered(names: Sequence[str]) -> tuple[Offsets, list[str]]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64), list(numbers)


def _one_answer_each(posts: Posts) -> tuple[list[int], list[Sequence[str]]]:
    """A row for each user and item, and its tags."""
    groups: dict[tuple[str, str], list[int]] = {}
    for row, pair in enumerate(zip(posts.strings("item"), posts.strings("user"), strict=True)):
        groups.setdefault(pair, []).append(row)
    tag_lists, times = posts.tag_lists(), np.nan_to_num(posts.times(), nan=-np.inf).tolist()
    latest = [max(reversed(rows), key=times.__getitem__) for rows in groups.values()]
    answers, triples = [[row] for row in latest], posts.columns[_TRIPLE]
    if max(map(len, tag_lists)) <= 1:
        # Such rows may each be a part of an answer, unless a later time shows that the user answered again.
        answers = [
            [row for row in rows if times[row] == times[last] or (triples[row] and triples[last])]
            for rows, last in zip(groups.values(), latest, strict=True)
        ]
    kept = sum(map(len, answers))
    if kept > len(answers):
        logger.warning(f"No row has two tags, so {kept:,} rows are joined into {len(answers):,} answers.")
    if replaced := len(posts) - kept:
        logger.warning(f"Left out {replaced:,} of {len(posts):,} answers, since their users answered again.")
    return latest, [[tag for row in rows for tag in tag_lists[row]] for rows in answers]


def _described(posts: Posts, item: Offsets, names: list[str]) -> Posts:
    """Each item with its first title, text and so on that is not empty, and its earliest time."""
    columns: dict[str, Sequence[Any]] = {"id": names}
    for field in ITEM_FIELDS:
        cells = reversed(list(zip(item.tolist(), posts.strings(field), strict=True)))
        if first := {number: cell for number, cell in cells if cell}:
            columns[field] = [first.get(number, "") for number in range(len(names))]
    earliest = np.full(len(names), math.nan)
    np.fmin.at(earliest, item, posts.times())
    if not np.isnan(earliest).all():
        columns["time"] = earliest.tolist()
    return Posts(len(names), columns)
