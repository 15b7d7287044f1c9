"""Rows of feedback as training posts, each post once, however often it was sent or is in the data too."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tagwright.data.posts import MEDIA_FIELDS, STRING_FIELDS, Posts
from tagwright.storage.feedback_rows import Feedback, PostKeys
from tagwright.tagger.feedback.verdicts import Verdict, Verdicts, verdicts_of

_FIELDS = (*STRING_FIELDS, *MEDIA_FIELDS)


class Joined(NamedTuple):
    posts: Posts
    """The data, with its tags corrected, and then the posts that only feedback has."""
    uses: list[tuple[str, Sequence[str]]]
    """Who gave which tags: pairs of a user and some tags."""
    in_data: set[int]
    """The stamps of the rows whose posts the data has, with the tags that feedback gave them."""


@dataclass
class _Post:
    """A post that some row is about."""

    place: int | None
    """Its row in the data, if it has one."""
    fields: dict[str, Any]
    given: Sequence[str] = ()
    """The tags that the data gives it."""
    rejected: set[Hashable] = field(default_factory=set)
    added: dict[str, str] = field(default_factory=dict)
    """The tags that feedback gives it, and the user who gave each."""
    stamps: set[int] = field(default_factory=set)


def with_feedback(
    data: Posts, rows: Mapping[int, Feedback], in_data: Container[int], identify: Callable[[str], Hashable]
) -> Joined:
    """Apply the feedback to the data.

    Args:
        data: The posts to retrain on.
        rows: The rows of feedback by stamp, oldest first.
        in_data: The stamps of rows that earlier data agreed with. They no longer correct the data.
        identify: Gives the same value for all the names of one tag.
    """
    verdicts = Verdicts()
    overruled = {verdict for stamp, row in rows.items() for verdict in verdicts.add(stamp, row, identify)}
    posts, by_key = _posts_of_data(data, {key for row in rows.values() for key in _keys(row)})
    for stamp, row in rows.items():
        standing = verdicts_of(stamp, row, identify) - overruled
        same = list({id(post): post for key in _keys(row) for post in by_key[key]}.values())
        if not (own := _own_posts(row, same)):
            posts += (own := [_Post(None, {})])
        for post in (*own, *same):
            post.stamps.add(stamp)
            if post.place is None or stamp not in in_data:
                post.rejected |= {verdict.tag for verdict in standing if not verdict.accepted}
        for post in own:
            _update_fields(post, row)
            for key in row.keys.present():
                if not any(post is other for other in by_key[key]):
                    by_key[key].append(post)
            if post.place is None or stamp not in in_data:
                tags = (*row.known, *row.accepted)
                post.added |= {
                    tag: row.user for tag in tags if Verdict(stamp, identify(tag), True) in standing
                }
    return _joined(data, posts, identify)


def _keys(row: Feedback) -> list[int]:
    """The data may have an item with no user, and then a user's row is about that post too."""
    return [*row.keys.present(), *(PostKeys.of(row.post | {"user": ""}).present() if row.item else ())]


def _posts_of_data(data: Posts, wanted: set[int]) -> tuple[list[_Post], dict[int, list[_Post]]]:
    """Return the posts of the data that have any of the keys, and the same posts by key."""
    posts, by_key = [], defaultdict(list)
    columns = zip(data.tag_lists(), *map(data.strings, _FIELDS), strict=True)
    for place, (tags, *values) in enumerate(columns if wanted else ()):
        fields = dict(zip(_FIELDS, values, strict=True))
        if not wanted.isdisjoint(keys := PostKeys.of(fields).present()):
            posts.append(_Post(place, {"user": fields["user"]}, tags))
            for key in keys:
                by_key[key].append(posts[-1])
    return posts, by_key


def _own_posts(row: Feedback, same: list[_Post]) -> list[_Post]:
    """Of the posts with the row's id or content, return those that get its accepted tags.

    Another user's post gets them only from a correction. Otherwise the row is its user's own post.
    """
    if theirs := [post for post in same if post.fields.get("user", "") == row.user]:
        return theirs
    if not row.user or not (row.is_revision or row.item):
        return same
    return [post for post in same if not post.fields.get("user")]


def _update_fields(post: _Post, row: Feedback) -> None:
    """Take the row's fields, since the author may have gone on typing. One that it leaves out stays."""
    given = {name: value for name, value in row.post.items() if value}
    is_correction = post.fields and not (row.is_revision or row.item)
    if is_correction or post.fields.get("user"):  # A moderator does not become the author.
        given.pop("user", None)
    post.fields = {"time": row.time} | post.fields | given


def _joined(data: Posts, posts: list[_Post], identify: Callable[[str], Hashable]) -> Joined:
    tag_lists, users = list(data.tag_lists()), list(data.strings("user"))
    uses: list[tuple[str, Sequence[str]]] = list(zip(users, tag_lists, strict=True))
    new, agreeing, differing = [], set[int](), set[int]()
    for post in posts:
        kept = [tag for tag in post.given if identify(tag) not in post.rejected]
        tags = tuple(dict.fromkeys((*kept, *post.added)))
        uses += [(user, [tag]) for tag, user in post.added.items()]
        if post.place is not None:
            tag_lists[post.place], users[post.place] = tags, post.fields["user"]
        elif tags:
            new.append(post.fields | {"tags": tags})
        agrees = post.place is not None and {*map(identify, tags)} == {*map(identify, post.given)}
        (agreeing if agrees else differing).update(post.stamps)
    corrected = {**data.columns, "tags": tag_lists} | ({"user": users} if any(users) else {})
    # Among posts without times, a few with times would pass for the only recent ones.
    timed = ["time"] if data.has("time") or not len(data) else []
    columns = {
        name: [post.get(name, "") for post in new]
        for name in (*_FIELDS, *timed, "tags")
        if any(name in post for post in new)
    }
    parts = [Posts(len(data), corrected, data.features), *[Posts(len(new), columns)] * bool(new)]
    return Joined(Posts.concatenate(parts), uses, agreeing - differing)
