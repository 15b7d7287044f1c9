"""Removing users from a fitted method, without training it again."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from tagwright.arrays import Hashes, Ids, Mask
from tagwright.core.strings import KeyIndex, Strings
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import TagCounts
from tagwright.methods.field_columns import FIELDS, FieldColumns
from tagwright.methods.sources.history import History
from tagwright.methods.voting import Voting

Record = TypeVar("Record")


def erase_users(record: Record, users: Hashes) -> Record:
    """Return a method, or a part of one, that treats these users as strangers and keeps none of their posts.

    Weights that were learnt from their posts stay, but nothing leads to them from a user's name.

    Args:
        record: A method. Its parts are searched for indexes of users, which are in fields named `users`.
        users: Hashes of the users' names.
    """
    part: Any = record
    if type(part) is tuple:
        part = tuple(erase_users(each, users) for each in part)
    elif isinstance(part, FieldColumns):
        indexes = zip(FIELDS, part.values, strict=True)
        part = FieldColumns(
            tuple(index.without(users) if name == "user" else index for name, index in indexes)
        )
    elif is_dataclass(part):
        part = _without_their_posts(part, users)
        part = replace(part, **{each.name: _of_field(part, each.name, users) for each in fields(part)})
    result: Record = part
    return result


def _of_field(record: Any, name: str, users: Hashes) -> Any:
    value = getattr(record, name)
    if name != "users":
        return erase_users(value, users)
    if isinstance(value, KeyIndex):
        return value.without(users)
    if isinstance(value, TagCounts):
        kept = ~np.isin(value.counts.entry_rows(), _numbers(value.index, users))
        value = replace(value, counts=value.counts.where(kept), sorted_tags=value.sorted_tags[[*kept, True]])
    return replace(value, index=value.index.without(users))


def _without_their_posts(method: Any, users: Hashes) -> Any:
    """Blank the users' posts in a method that keeps its training posts one by one."""
    if isinstance(method, Voting):
        theirs = np.isin(method.authors, _numbers(method.users, users))
        ids = Strings.build("" if gone else name for gone, name in zip(theirs, method.ids, strict=True))
        return replace(method, tags=_blanked(method.tags, theirs), ids=ids)
    if isinstance(method, History):
        theirs, trail = np.zeros(method.tags.height, np.bool_), method.users
        for user in _numbers(trail.index, users):
            theirs[trail.posts[trail.starts[user] : trail.starts[user + 1]]] = True
        return replace(method, tags=_blanked(method.tags, theirs))
    return method


def _numbers(index: KeyIndex, users: Hashes) -> Ids:
    return index.numbers[np.isin(index.hashes, users)]


def _blanked(matrix: Csr, rows: Mask) -> Csr:
    return matrix.where(~rows[matrix.entry_rows()])
