"""Rows of feedback as training posts, each post once, however often it was sent or is in the data too."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tagwright.data.posts import MEDIA_FIELDS, STRING_FIELDS, Posts
from tagwright.data.readers.cells import as_body, as_text
from tagwright.storage.feedback_rows import Feedback

Post = dict[str, Any]

_CONTENT = ("item", "title", "text", *MEDIA_FIELDS)


def with_feedback(data: Posts, rows: Sequence[Feedback], same: Callable[[str], Hashable]) -> Posts:
    """The data, with its tags corrected, and then the new posts. `same` is equal for the names of one tag."""
    tags = list(data.tag_lists())
    new: list[Post] = []
    places = _places(data)
    for row in rows:
        post = _as_post(row)
        identities = _identities(post)
        place = next((places[each] for each in identities if each in places), len(tags))
        if place == len(tags):
            tags.append(())
            new.append(post)
        elif place >= len(data):
            new[place - len(data)] = post  # The author may have gone on typing.
        places |= dict.fromkeys(identities, place)
        refused = {*map(same, row.rejected)} - {*map(same, row.accepted)}  # They may have been merged since.
        given = dict.fromkeys((*tags[place], *row.posted.get("known", ()), *row.accepted))
        tags[place] = tuple(tag for tag in given if same(tag) not in refused)
    # Among posts without times, a few with times would pass for the only recent ones.
    timed = ["time"] if data.has("time") or not len(data) else []
    fields = [field for field in (*STRING_FIELDS, *MEDIA_FIELDS, *timed) if any(post[field] for post in new)]
    both = Posts.concatenate(
        [data, Posts(len(new), {field: [post[field] for post in new] for field in fields})]
    )
    kept = [place for place in range(len(tags)) if place < len(data) or tags[place]]
    return Posts(len(both), {**both.columns, "tags": tags}).take(kept)


def _places(data: Posts) -> dict[Hashable, int]:
    fields = ("id", "user", *_CONTENT)
    posts = (
        dict(zip(fields, values, strict=True)) for values in zip(*map(data.strings, fields), strict=True)
    )
    return {identity: place for place, post in enumerate(posts) for identity in _identities(post)}


def _identities(post: Post) -> list[Hashable]:
    """One user's posts are the same if their ids are, or their contents."""
    candidates = (post["id"],), tuple(post[field] for field in _CONTENT)
    return [(post["user"], *values) for values in candidates if any(values)]


def _as_post(row: Feedback) -> Post:
    post = {field: as_text(row.posted.get(field)) for field in (*STRING_FIELDS, *MEDIA_FIELDS)}
    return post | {"text": as_body(post["text"]), "user": row.user, "item": row.item, "time": row.time}
