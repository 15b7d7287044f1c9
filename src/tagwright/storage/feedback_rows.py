"""What a feedback log holds. Tags are strings, so that they mean the same to every model."""

from typing import Any, Literal, NamedTuple

Action = Literal["rename", "merge", "block", "unblock"]


class Feedback(NamedTuple):
    posted: dict[str, Any]
    """A post's fields as they were given, with `accepted` and `rejected`."""
    user: str
    """As a model knows it: the user 7 is `"7"`. Empty if there is none, like `item`."""
    item: str
    time: float
    """The post's own, or else when it arrived, in seconds since 1970."""

    @property
    def accepted(self) -> list[str]:
        return list(self.posted["accepted"])

    @property
    def rejected(self) -> list[str]:
        return list(self.posted["rejected"])


class Edit(NamedTuple):
    """Edits apply in the order of their stamps, to any model, even one that was trained after them."""

    stamp: int
    action: Action
    tag: str
    target: str


class Learnt(NamedTuple):
    """What a model took from a log when it was trained."""

    watermark: int = 0
    """The stamp of the last row. Stamps are microseconds since 1970, and rise within a log."""
    posts: int = 0
    """How many of the training posts came from feedback alone."""
    edits: tuple[Edit, ...] = ()

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Learnt":
        return cls(record["watermark"], record["posts"], tuple(Edit(*edit) for edit in record["edits"]))


NOTHING_LEARNT = Learnt()


class Position(NamedTuple):
    """How far a log has got."""

    epoch: int = 0
    """Changes with anything but a new row: an edit, an erasure, another log."""
    last: int = 0
    """The number of the newest row."""
