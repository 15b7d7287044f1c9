"""The records that a feedback log holds: rows of feedback, tag edits and erasures.

Tags are kept as strings, so that a record means the same to every model. Each record has a stamp, which is
the time in microseconds since 1970, raised where need be so that stamps rise within a log.
A model file holds an `Edit` or an `Erasure` as a list of its fields, so their order must not change.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from xxhash import xxh3_64_intdigest

from tagwright.core.posts import MEDIA_FIELDS, STRING_FIELDS, TRANSCRIPT, VECTOR, Posts
from tagwright.core.vectors import pack_vector
from tagwright.io.markup import strip_html

Action = Literal["rename", "merge", "block", "unblock", "undo"]

LOGGED_FIELDS = (*STRING_FIELDS, *MEDIA_FIELDS, VECTOR)
"""The fields of a post that a log gives as text. For a media file, that is its path."""
_CONTENT_FIELDS = ("title", "text", *MEDIA_FIELDS, VECTOR)


@dataclass(frozen=True)
class Feedback:
    """One row of feedback: a post, with the tags that were accepted and rejected for it."""

    posted: dict[str, Any]
    """The post's fields as they were given, with `accepted`, `rejected` and any `transcript`."""
    user: str
    """The user's name as a model knows it, so the user 7 is `"7"`. It is empty if there is none."""
    item: str
    time: float
    """The post's own time, or else when the row arrived, in seconds since 1970."""
    inherited: dict[str, Any] = field(default_factory=dict)
    """For a row with an `id` and no text: the content that earlier rows gave that post."""

    @property
    def accepted(self) -> list[str]:
        return list(self.posted["accepted"])

    @property
    def rejected(self) -> list[str]:
        return list(self.posted["rejected"])

    @property
    def known(self) -> list[str]:
        return list(self.posted.get("known", ()))

    @property
    def transcript(self) -> str:
        """What is said in the post's recording. It is kept so that the row can vote without the file."""
        return str(self.posted.get(TRANSCRIPT, ""))

    @property
    def content(self) -> dict[str, Any]:
        """The title, text, media and vector that the row itself has."""
        return {name: self.posted[name] for name in _CONTENT_FIELDS if self.posted.get(name)}

    @property
    def is_revision(self) -> bool:
        """Whether the row gives a whole post with all its tags. Any other row only corrects some tags."""
        return bool(self.accepted and self.content)

    @cached_property
    def post(self) -> dict[str, str]:
        """Every one of the `LOGGED_FIELDS`, as reading the post from a file would give it."""
        given = self.posted | self.inherited | self.content
        post = {name: _to_text(given.get(name, "")) for name in LOGGED_FIELDS if name != VECTOR}
        post[VECTOR] = pack_vector(given.get(VECTOR, ()))
        return post | {"text": strip_html(post["text"]), "user": self.user, "item": self.item}

    @cached_property
    def keys(self) -> "PostKeys":
        return PostKeys.from_fields(self.post)


class PostKeys(NamedTuple):
    """Hashes of a post's id and of its content, by which the rows about one post find each other."""

    id: int | None
    content: int | None

    @classmethod
    def from_fields(cls, post: Mapping[str, str]) -> "PostKeys":
        """Hash one post. Many users may tag one item, so each user's tags for it are a post of their own."""
        words = " ".join(f"{post['title']} {post['text']}".casefold().split())
        content = [post["item"] and post["user"], post["item"], words, *map(post.__getitem__, MEDIA_FIELDS)]
        if not any(content):  # The same text may be sent with its vector or without.
            content.append(post.get(VECTOR, ""))
        return cls(
            _hash_for_sqlite(f"id\0{post['id']}") if post["id"] else None,
            _hash_for_sqlite("\0".join(content)) if any(content) else None,
        )

    @classmethod
    def from_posts(cls, posts: Posts) -> Iterator["PostKeys"]:
        for values in zip(*map(posts.strings, LOGGED_FIELDS), strict=True):
            # Media that are given as bytes have no path for a row to share.
            texts = (value if isinstance(value, str) else "" for value in values)
            yield cls.from_fields(dict(zip(LOGGED_FIELDS, texts, strict=True)))

    def present(self) -> list[int]:
        """Return those of the two hashes that the post has."""
        return [key for key in self if key is not None]

    def index_keys(self) -> list[int]:
        """Return the keys under which to index this row, so that a later row's `lookup_keys` find it."""
        return self.present() + ([~self.content] if self.content is not None and self.id is None else [])

    def lookup_keys(self) -> list[int]:
        """Return the keys under which to look for earlier rows about the same post.

        Two posts with different ids may have the same content. So a row with an id goes by content only to
        find rows that had none, which are also indexed under the complement of their content's hash.
        """
        if self.id is not None and self.content is not None:
            return [self.id, ~self.content]
        return self.present()


class Edit(NamedTuple):
    """A change to one tag. Edits apply in the order of their stamps, to any model.

    The edits of one command share a stamp. For `undo`, `tag` holds the stamp of the command that it undoes.
    """

    stamp: int
    action: Action
    tag: str
    target: str
    """The new name, or the tag to merge into. It is empty for the other actions."""

    def digest(self) -> int:
        """Return a hash by which an erasure can name this edit without keeping its tags."""
        return _hash_for_sqlite(ascii((self.stamp, self.action, self.tag, self.target)))


class Erasure(NamedTuple):
    """The record that a user was erased. It is kept so that no copy of a log can bring the rows back."""

    stamp: int
    """The user's rows up to this stamp are erased. Later ones are new feedback."""
    user_hash: int
    tag_hashes: tuple[int, ...] = ()
    """The tags that only this user had used, for a model that does not record who used a tag."""
    edit_digests: tuple[int, ...] = ()
    """The renames and merges of the user's own tags, which are erased with them."""


def drop_erased_edits(edits: Iterable[Edit], erasures: Iterable[Erasure]) -> frozenset[Edit]:
    erased = {digest for erasure in erasures for digest in erasure.edit_digests}
    return frozenset(edit for edit in edits if not erased or edit.digest() not in erased)


def _to_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _hash_for_sqlite(text: str) -> int:
    """Return a 63-bit hash, since SQLite's integers have a sign."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1
