"""Rows of feedback as training posts, each post once, however often it was sent or is in the data too."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tagwright.core.posts import Posts
from tagwright.feedback.verdicts import Verdict, Verdicts, verdicts_of
from tagwright.storage.feedback_rows import TEXT_FIELDS, Feedback, PostKeys


class Joined(NamedTuple):
    posts: Posts
    """The data, with its tags corrected, and then the posts that only feedback has."""
    uses: list[tuple[str, Sequence[str]]]
    """Who gave which tags: pairs of a user and some tags."""
    in_data: set[int]
    """The stamps of the rows whose posts the data has, with the tags that feedback gave them."""
    without_tags: set[int]
    """The stamps of the rows whose posts are left with no tag, and so teach a model nothing."""


@dataclass(eq=False)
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


class _PostIndex:
    """Finds the posts that a row is about, in the data or among those that earlier rows have added."""

    def __init__(self, data: Posts, wanted: set[int]) -> None:
        """Only the data's posts that have one of the `wanted` keys are indexed."""
        self.posts: list[_Post] = []
        self._in_data: dict[int, list[_Post]] = defaultdict(list)
        self._by_user: dict[tuple[int, str], dict[_Post, None]] = defaultdict(dict)
        self._latest: dict[int, _Post] = {}
        users, tag_lists = data.strings("user"), data.tag_lists()
        for place, keys in enumerate(PostKeys.of_each(data) if wanted else ()):
            if not wanted.isdisjoint(keys):
                self.posts.append(post := _Post(place, {"user": users[place]}, tag_lists[place]))
                # The data's ids may be other ones than the feedback's, so its content always counts.
                self._index(post, [*keys.present(), *keys._replace(id=None).filed_under()])
                for key in keys.present():
                    self._in_data[key].append(post)

    def in_data(self, keys: list[int]) -> list[_Post]:
        return list(dict.fromkeys(post for key in keys for post in self._in_data.get(key, ())))

    def join(self, row: Feedback) -> list[_Post]:
        """Return the posts that get the row's accepted tags, after giving them its fields.

        Another user's post gets them from a correction, or from a revision with its id. Otherwise the row
        is its user's own post.
        """
        keys = [*row.keys.sought_under(), *_keys_without_user(row).sought_under()]
        own = self._of_user(keys, row.user) or self._of_user(keys, "")
        if not own:
            may_join = (
                keys if not (row.user and (row.is_revision or row.item)) else [row.keys.id] * (not row.item)
            )
            own = [self._latest[key] for key in may_join if key is not None and key in self._latest][:1]
        if not own:
            self.posts += (own := [_Post(None, {})])
        for post in own:
            _update_fields(post, row)
            self._index(post, [*row.keys.filed_under(), *[key for key in keys if key in self._in_data]])
        return own

    def _of_user(self, keys: list[int], user: str) -> list[_Post]:
        found = dict.fromkeys(post for key in keys for post in self._by_user.get((key, user), ()))
        return [post for post in found if post.fields.get("user", "") == user]  # It may have got one since.

    def _index(self, post: _Post, keys: list[int]) -> None:
        for key in keys:
            self._by_user[key, post.fields.get("user", "")][post] = None
            self._latest[key] = post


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
    index = _PostIndex(data, {key for row in rows.values() for key in _keys(row)})
    verdicts, overruled, posts_of = Verdicts(), set[Verdict](), {}
    for stamp, row in rows.items():
        posts_of[stamp] = index.join(row)
        # Only the post itself links a row that has just its id to one that has just its text.
        overruled |= verdicts.add(stamp, row, identify, [id(post) for post in posts_of[stamp]])
    for stamp, row in rows.items():
        standing, own = verdicts_of(stamp, row, identify) - overruled, posts_of[stamp]
        accepted = [
            tag for tag in (*row.known, *row.accepted) if Verdict(stamp, identify(tag), True) in standing
        ]
        rejected = {verdict.tag for verdict in standing if not verdict.accepted}
        for post in (*own, *(index.in_data(_keys(row)) if rejected else ())):
            post.stamps.add(stamp)
            if post.place is None or stamp not in in_data:
                post.rejected |= rejected
                post.added |= dict.fromkeys(accepted if post in own else (), row.user)
    return _joined(data, index.posts, identify)


def _keys(row: Feedback) -> list[int]:
    return [*row.keys.present(), *_keys_without_user(row).present()]


def _keys_without_user(row: Feedback) -> PostKeys:
    """The data may have an item with no user, and then a user's row is about that post too."""
    return PostKeys.of(row.post | {"user": ""}) if row.item else row.keys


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
    new, agreeing, differing, without_tags = [], set[int](), set[int](), set[int]()
    for post in posts:
        kept = [tag for tag in post.given if identify(tag) not in post.rejected]
        tags = tuple(dict.fromkeys((*kept, *post.added)))
        uses += [(user, [tag]) for tag, user in post.added.items()]
        if post.place is not None:
            tag_lists[post.place], users[post.place] = tags, post.fields["user"]
        elif tags:
            new.append(post.fields | {"tags": tags})
        agrees = post.place is not None and {*map(identify, tags)} == {*map(identify, post.given)}
        without_tags.update(() if tags else post.stamps)
        (agreeing if agrees else differing).update(post.stamps)
    corrected = {**data.columns, "tags": tag_lists} | ({"user": users} if any(users) else {})
    # Among posts without times, a few with times would pass for the only recent ones.
    timed = ["time"] if data.has("time") or not len(data) else []
    columns = {
        name: [post.get(name, "") for post in new]
        for name in (*TEXT_FIELDS, *timed, "tags")
        if any(name in post for post in new)
    }
    parts = [Posts(len(data), corrected, data.features), *[Posts(len(new), columns)] * bool(new)]
    return Joined(Posts.concatenate(parts), uses, agreeing - differing, without_tags)
