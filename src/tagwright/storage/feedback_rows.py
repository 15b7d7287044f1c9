"""What a feedback log holds. Tags are strings, so that they mean the same to every model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from xxhash import xxh3_64_intdigest

from tagwright.core.posts import MEDIA_FIELDS, STRING_FIELDS, Posts
from tagwright.io.markup import strip_html

Action = Literal["rename", "merge", "block", "unblock", "undo"]

TEXT_FIELDS = (*STRING_FIELDS, *MEDIA_FIELDS)
"""The fields of a post that a log holds as text. Of a medium, it holds the path."""
CONTENT_FIELDS = ("title", "text", *MEDIA_FIELDS)


class PostKeys(NamedTuple):
    """Two hashes, either of which shows that two rows are about the same post. None matches nothing."""

    id: int | None
    content: int | None

    @classmethod
    def of(cls, post: Mapping[str, str]) -> "PostKeys":
        """Many users may tag one item, so each user's tags for an item are a post of their own."""
        words = " ".join(f"{post['title']} {post['text']}".casefold().split())
        content = [post["item"] and post["user"], post["item"], words, *map(post.__getitem__, MEDIA_FIELDS)]
        return cls(
            _signed_hash(f"id\0{post['id']}") if post["id"] else None,
            _signed_hash("\0".join(content)) if any(content) else None,
        )

    @classmethod
    def of_each(cls, posts: Posts) -> Iterator["PostKeys"]:
        for values in zip(*map(posts.strings, TEXT_FIELDS), strict=True):
            # A medium that is given as bytes has no path for a row to share.
            texts = (value if isinstance(value, str) else "" for value in values)
            yield cls.of(dict(zip(TEXT_FIELDS, texts, strict=True)))

    def present(self) -> list[int]:
        return [key for key in self if key is not None]

    def filed_under(self) -> list[int]:
        """Return the keys under which a later row may find this one. See `sought_under`."""
        return self.present() + ([~self.content] if self.content is not None and self.id is None else [])

    def sought_under(self) -> list[int]:
        """Return the keys of the earlier rows about the same post.

        Two posts with different ids may have the same content. So a row with an id goes by content only to
        find rows that had none, which are also filed under the complement of their content's hash.
        """
        return (
            [self.id, ~self.content] if self.id is not None and self.content is not None else self.present()
        )


@dataclass(frozen=True)
class Feedback:
    """One row of feedback."""

    posted: dict[str, Any]
    """A post's fields as they were given, with `accepted` and `rejected`."""
    user: str
    """As a model knows it: the user 7 is `"7"`. Empty if there is none, like `item`."""
    item: str
    time: float
    """The post's own, or else when it arrived, in seconds since 1970."""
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
    def content(self) -> dict[str, Any]:
        """The title, text and media that the row itself has."""
        return {name: self.posted[name] for name in CONTENT_FIELDS if self.posted.get(name)}

    @property
    def is_revision(self) -> bool:
        """Whether the row gives a post whole, with all its tags. Any other row only corrects some tags."""
        return bool(self.accepted and self.content)

    @cached_property
    def post(self) -> dict[str, str]:
        """Every text field, as reading the post from a file would give it."""
        given = self.posted | self.inherited | self.content
        post = {name: _as_text(given.get(name, "")) for name in TEXT_FIELDS}
        return post | {"text": strip_html(post["text"]), "user": self.user, "item": self.item}

    @cached_property
    def keys(self) -> PostKeys:
        return PostKeys.of(self.post)


class Edit(NamedTuple):
    """A change to one tag. Edits apply in the order of their stamps, to any model.

    The edits of one command share a stamp. For `undo`, `tag` holds the stamp of the command that it undoes.
    """

    stamp: int
    action: Action
    tag: str
    target: str

    def digest(self) -> int:
        return _signed_hash(ascii(tuple(self)))


class Erasure(NamedTuple):
    """The record that a user was erased. It is kept so that no copy of a log can bring the rows back."""

    stamp: int
    """The user's rows up to this stamp are erased. Later ones are new feedback."""
    user: int
    """A hash of the user's name."""
    tags: tuple[int, ...] = ()
    """Hashes of the tags that only this user had used, for a model that cannot tell that itself."""
    edits: tuple[int, ...] = ()
    """The digests of the renames and merges of those tags, which are erased with them."""


def unerased(edits: Iterable[Edit], erasures: Iterable[Erasure]) -> frozenset[Edit]:
    erased = {digest for erasure in erasures for digest in erasure.edits}
    return frozenset(edit for edit in edits if not erased or edit.digest() not in erased)


class Position(NamedTuple):
    """How far a log has got."""

    epoch: int = 0
    """Changes with anything but a new row: an edit, an erasure, another log."""
    last: int = 0
    """The number of the newest row."""


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _signed_hash(text: str) -> int:
    """SQLite's integers have 64 bits with a sign."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1
