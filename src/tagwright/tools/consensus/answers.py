"""Read rows of an item, a user and tags, and make one answer for each user and item.

A row without tags is an answer too: none of the tags apply. Where a user has several rows for an item, the
latest by time counts, or else the last. But if no row has two tags, a row may be only a part of an answer, so
the rows with the latest time are joined. In a file of triples they are joined whatever their times.
"""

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
from tagwright.io.inputs import ReadReport, quote
from tagwright.io.read import read_posts_with_reports
from tagwright.io.schema import ReadOptions
from tagwright.io.tag_cells import has_one_tag_per_row
from tagwright.tools.consensus.votes import Votes

logger = logging.getLogger(__name__)

ITEM_FIELDS = ("title", "text", "lang", "category")
_TRIPLE_COLUMN = "triple"  # True where a row comes from a file of triples.


@dataclass(frozen=True, eq=False)
class Answers:
    """The votes, and what their item, user and tag ids stand for."""

    votes: Votes
    items: Posts
    """In the order of their first rows, each with its name as `id` and the fields that the rows give it."""
    users: list[str]
    vocabulary: Vocabulary


def read_answers(data: Any, reading: ReadOptions) -> Answers:
    """Read answers from anything that `read_posts` takes. With no `item` column, `id` is the item."""
    posts, reports = read_posts_with_reports(data, reading)
    is_triple = np.repeat(list(map(has_one_tag_per_row, reports)), [report.rows for report in reports])
    posts = Posts(len(posts), {**posts.columns, _TRIPLE_COLUMN: is_triple.tolist()})
    posts = _keep_complete_rows(posts, reports, reading.skip_bad_rows)
    item_ids, items = _factorise(posts.strings("item"))
    user_ids, users = _factorise(posts.strings("user"))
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
        posts = Posts(len(posts), {**posts.columns, "item": posts.columns["id"]})
    for field in ("item", "user"):
        if not any(posts.strings(field)):
            raise DataError(f"no answer has its {field}; name the column with --column {field}=NAME")
    items, users = ([name.strip() for name in posts.strings(field)] for field in ("item", "user"))
    posts = Posts(len(posts), {**posts.columns, "item": items, "user": users})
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


def _factorise(names: Sequence[str]) -> tuple[Offsets, list[str]]:
    """Return an id for each name, and the distinct names in the order in which they first occur."""
    ids: dict[str, int] = {}
    return np.array([ids.setdefault(name, len(ids)) for name in names], np.int64), list(ids)


def _merge_repeated_answers(posts: Posts) -> tuple[list[int], list[Sequence[str]]]:
    """Return one row for each user and item, and the tags of that answer."""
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
