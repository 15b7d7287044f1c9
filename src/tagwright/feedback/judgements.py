"""Resolve several rows of feedback about one post, both for live scores and for retraining: the latest wins.

Rows are about the same post if they have the same `id`. Where either has none, they are if they have the
same title, text, media and `item`, and with an `item` also the same `user`. A later row is one of two kinds:

- A revision has content and accepts tags. Its known and accepted tags replace those that earlier rows gave
  the post. Without an `id`, another user's tags stay.
- A correction has no content, or only rejects. It changes the tags that it names, and leaves the rest.

Either way, accepting a tag overrules an earlier rejection and the other way round, whoever gave it.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tagwright.core.media import media_exists
from tagwright.core.posts import RECORDING_FIELDS, Posts
from tagwright.storage.feedback_rows import LOGGED_FIELDS, Feedback, PostKeys

IdentifyTag = Callable[[str], Hashable]
"""A function that gives the same value for all the names of one tag."""


class Judgement(NamedTuple):
    """One row's acceptance or rejection of one tag. A known tag counts as accepted."""

    row: int
    tag: Hashable
    accepted: bool


class JudgementIndex:
    """Takes rows in order, and says which earlier judgements each one overrules."""

    def __init__(self) -> None:
        # Both indexes go first by the key of a post, so that no row has to search through the others.
        self._by_tag: dict[int, dict[Hashable, list[Judgement]]] = defaultdict(dict)
        self._accepted_by_user: dict[int, dict[Hashable, list[Judgement]]] = defaultdict(dict)

    def add(
        self, number: int, row: Feedback, identify: IdentifyTag, extra_keys: Sequence[int] = ()
    ) -> set[Judgement]:
        """Record the next row, and return the judgements that it overrules, some perhaps once more.

        Args:
            number: The row's number.
            row: The row.
            identify: Gives the same value for all the names of one tag.
            extra_keys: Further keys that the row shares with the others about its post.
        """
        judgements, known = _list_judgements(number, row, identify), {*map(identify, row.known)}
        overruled: set[Judgement] = set()
        accepted = [judgement for judgement in judgements if judgement.accepted]
        for key in (*row.keys.lookup_keys(), *extra_keys):
            for judgement in judgements:
                overruled.update(self._by_tag[key].pop((judgement.tag, not judgement.accepted), ()))
            if row.is_revision:
                by_user = self._accepted_by_user[key]
                # Several users may tag one text or one item, but an id names one post, whoever revises it.
                revises_all_users = not row.user or (key == row.keys.id and not row.item)
                for user in [*by_user] if revises_all_users else (row.user, ""):
                    for earlier in by_user.pop(user, ()):
                        (accepted.append if earlier.tag in known else overruled.add)(earlier)
        for key in (*row.keys.index_keys(), *extra_keys):
            self._accepted_by_user[key].setdefault(row.user, []).extend(dict.fromkeys(accepted))
            for judgement in judgements:
                self._by_tag[key].setdefault((judgement.tag, judgement.accepted), []).append(judgement)
        return overruled

    def keep_only(self, rows: Container[int]) -> None:
        """Forget the judgements of all other rows."""
        for index in (self._by_tag, self._accepted_by_user):
            for key, lists in list(index.items()):
                kept = {name: [entry for entry in lists[name] if entry.row in rows] for name in lists}
                index[key] = {name: entries for name, entries in kept.items() if entries}
                if not index[key]:
                    del index[key]


class MergedPosts(NamedTuple):
    """Training data with feedback merged in, so that each post is there once, however often it was sent."""

    posts: Posts
    """The data, with its tags corrected, and then the posts that only feedback has."""
    uses: list[tuple[str, Sequence[str]]]
    """Who gave which tags, as pairs of a user and some tags."""
    agreed_stamps: set[int]
    """The rows whose posts the data has, with just the tags that feedback gave them."""
    untagged_stamps: set[int]
    """The rows whose posts are left with no tag, and so teach a model nothing."""


def merge_feedback(
    data: Posts, rows: Mapping[int, Feedback], agreed_stamps: Container[int], identify: IdentifyTag
) -> MergedPosts:
    """Give each post the data's tags, plus the known and accepted ones, less the rejected ones.

    Args:
        data: The posts to retrain on.
        rows: The rows of feedback by stamp, oldest first.
        agreed_stamps: The rows that earlier data agreed with. They do not correct the data any more.
        identify: Gives the same value for all the names of one tag.
    """
    index = _PostIndex(data, {key for row in rows.values() for key in _list_keys(row)})
    judgements, overruled, posts_by_stamp = JudgementIndex(), set[Judgement](), {}
    for stamp, row in rows.items():
        posts_by_stamp[stamp] = index.add_row(row)
        # Only the post itself links a row that has just its id to one that has just its text.
        overruled |= judgements.add(stamp, row, identify, [id(post) for post in posts_by_stamp[stamp]])
    for stamp, row in rows.items():
        valid, targets = _list_judgements(stamp, row, identify) - overruled, posts_by_stamp[stamp]
        given = (*row.known, *row.accepted)
        accepted = [tag for tag in given if Judgement(stamp, identify(tag), True) in valid]
        rejected = {judgement.tag for judgement in valid if not judgement.accepted}
        for post in (*targets, *(index.find_in_data(_list_keys(row)) if rejected else ())):
            post.stamps.add(stamp)
            if post.data_row is None or stamp not in agreed_stamps:
                post.rejected |= rejected
                post.added |= dict.fromkeys(accepted if post in targets else (), row.user)
    return _build_posts(data, index.posts, identify)


@dataclass(eq=False)
class _Post:
    """A post that some row of feedback is about."""

    data_row: int | None
    fields: dict[str, Any]
    data_tags: Sequence[str] = ()
    rejected: set[Hashable] = field(default_factory=set)
    added: dict[str, str] = field(default_factory=dict)
    """The tags that feedback gives it, and the user who gave each."""
    stamps: set[int] = field(default_factory=set)

    def update_fields(self, row: Feedback) -> None:
        """Take the row's fields, since the author may have gone on typing. One that it leaves out stays."""
        given = {name: value for name, value in row.post.items() if value}
        if row.transcript and not any(media_exists(given.get(name, "")) for name in RECORDING_FIELDS):
            given["text"] = f"{given.get('text', '')}\n{row.transcript}".lstrip()
        is_correction = self.fields and not (row.is_revision or row.item)
        if is_correction or self.fields.get("user"):  # A moderator does not become the author.
            given.pop("user", None)
        self.fields = {"time": row.time} | self.fields | given


class _PostIndex:
    """Finds the posts that a row is about, in the data or among those that earlier rows have added."""

    def __init__(self, data: Posts, wanted_keys: set[int]) -> None:
        self.posts: list[_Post] = []
        self._in_data: dict[int, list[_Post]] = defaultdict(list)
        self._by_user: dict[tuple[int, str], dict[_Post, None]] = defaultdict(dict)
        self._latest: dict[int, _Post] = {}
        users, tag_lists = data.strings("user"), data.tag_lists()
        for data_row, keys in enumerate(PostKeys.from_posts(data) if wanted_keys else ()):
            if not wanted_keys.isdisjoint(keys):
                self.posts.append(post := _Post(data_row, {"user": users[data_row]}, tag_lists[data_row]))
                # The data's ids may be other ones than the feedback's, so its content always counts.
                self._index(post, [*keys.present(), *keys._replace(id=None).index_keys()])
                for key in keys.present():
                    self._in_data[key].append(post)

    def find_in_data(self, keys: list[int]) -> list[_Post]:
        return list(dict.fromkeys(post for key in keys for post in self._in_data.get(key, ())))

    def add_row(self, row: Feedback) -> list[_Post]:
        """Return the posts that get the row's accepted tags, after giving them its fields.

        Another user's post gets them from a correction, or from a revision with its id. Otherwise the row
        is its user's own post.
        """
        keys = [*row.keys.lookup_keys(), *_hash_without_user(row).lookup_keys()]
        targets = self._find_by_user(keys, row.user) or self._find_by_user(keys, "")
        if not targets:
            is_personal = row.user and (row.is_revision or row.item)
            id_keys = [] if row.item else [row.keys.id]
            shared_keys = id_keys if is_personal else keys
            shared = [self._latest[key] for key in shared_keys if key is not None and key in self._latest]
            targets = shared[:1]
        if not targets:
            targets = [_Post(None, {})]
            self.posts += targets
        for post in targets:
            post.update_fields(row)
            self._index(post, [*row.keys.index_keys(), *[key for key in keys if key in self._in_data]])
        return targets

    def _find_by_user(self, keys: list[int], user: str) -> list[_Post]:
        found = dict.fromkeys(post for key in keys for post in self._by_user.get((key, user), ()))
        return [post for post in found if post.fields.get("user", "") == user]  # It may have got one since.

    def _index(self, post: _Post, keys: list[int]) -> None:
        for key in keys:
            self._by_user[key, post.fields.get("user", "")][post] = None
            self._latest[key] = post


def _build_posts(data: Posts, posts: list[_Post], identify: IdentifyTag) -> MergedPosts:
    tag_lists, users = list(data.tag_lists()), list(data.strings("user"))
    uses: list[tuple[str, Sequence[str]]] = list(zip(users, tag_lists, strict=True))
    new, agreeing, differing, untagged = [], set[int](), set[int](), set[int]()
    for post in posts:
        kept = [tag for tag in post.data_tags if identify(tag) not in post.rejected]
        tags = tuple(dict.fromkeys((*kept, *post.added)))
        uses += [(user, [tag]) for tag, user in post.added.items()]
        if post.data_row is not None:
            tag_lists[post.data_row], users[post.data_row] = tags, post.fields["user"]
        elif tags:
            new.append(post.fields | {"tags": tags})
        agrees = post.data_row is not None and {*map(identify, tags)} == {*map(identify, post.data_tags)}
        untagged.update(() if tags else post.stamps)
        (agreeing if agrees else differing).update(post.stamps)
    corrected = {**data.columns, "tags": tag_lists} | ({"user": users} if any(users) else {})
    # Among posts without times, a few with times would pass for the only recent ones.
    time_field = ["time"] if data.has("time") or not len(data) else []
    columns = {
        name: [post.get(name, "") for post in new]
        for name in (*LOGGED_FIELDS, *time_field, "tags")
        if any(name in post for post in new)
    }
    parts = [Posts(len(data), corrected, data.features)]
    if new:
        parts.append(Posts(len(new), columns))
    return MergedPosts(Posts.concatenate(parts), uses, agreeing - differing, untagged)


def _list_judgements(number: int, row: Feedback, identify: IdentifyTag) -> set[Judgement]:
    """Return a row's judgements. Of two tags that were merged since, the accepted one counts."""
    accepted = {*map(identify, row.accepted)}
    rejected = {*map(identify, row.rejected)} - accepted
    accepted |= {*map(identify, row.known)} - rejected
    return {Judgement(number, tag, tag in accepted) for tag in accepted | rejected}


def _list_keys(row: Feedback) -> list[int]:
    return [*row.keys.present(), *_hash_without_user(row).present()]


def _hash_without_user(row: Feedback) -> PostKeys:
    """Return the keys of the row's item with no user. The data may have it so, and it is the same post."""
    return PostKeys.from_fields(row.post | {"user": ""}) if row.item else row.keys
