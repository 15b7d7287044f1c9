"""What a method must find in its training data, and the refusal where it does not."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tagwright.core.dataset import Dataset
from tagwright.features.dense import Dense
from tagwright.features.media import choice
from tagwright.features.media.records import Records


class Need(NamedTuple):
    what: str
    """As it reads after "needs"."""
    met: Callable[[Dataset], bool]
    remedy: str


def any_of(*fields: str) -> Need:
    """Some post has one of the fields."""
    return Need(
        " or ".join(fields),
        lambda dataset: any(any(dataset.posts.strings(field)) for field in fields),
        f"if a column holds it, name it with --column {fields[0]}=NAME",
    )


def media(what: str, *views: str) -> Need:
    """Some post has a file for one of the views."""
    return Need(
        what,
        lambda dataset: any(dataset.views[name].present.any() for name in views if name in dataset.views),
        f"give a folder, or name the column of paths with --column {choice.FIELDS[views[0]][0]}=NAME",
    )


def _says_anything(view: Any) -> bool:
    if isinstance(view, Records):
        return False
    return bool(view.posts.any() if isinstance(view, Dense) else view.indptr[-1])


CONTENT = Need(
    "text or ready features",
    lambda dataset: any(map(_says_anything, dataset.views.values())),
    "if a column holds the text, name it with --column text=NAME",
)
TAG_NAMES = Need(
    "text, and tags with names",
    lambda dataset: not len(dataset) or dataset.posts.has_text(),
    "ready features have no words to match, so give posts with a title or a text",
)
SEVERAL_TAGS = Need(
    "posts with several tags",
    lambda dataset: bool((dataset.tags.lengths() > 1).any()),
    "if one cell holds several, name what parts them with --tag-separator",
)
TEXT = Need(
    "text",
    lambda dataset: dataset.posts.has_text(),
    "if a column holds it, name it with --column text=NAME",
)
ENCODER = Need(
    "an encoder",
    lambda dataset: "dense" in dataset.views,
    "name one, as in --encoder sentence-transformers/all-MiniLM-L6-v2",
)
HIERARCHY = Need(
    "a hierarchy of tags",
    lambda dataset: bool(len(dataset.vocabulary.parents.indices)),
    "give a --vocabulary in which tags have parents",
)
SIGHT = media("pictures or video", *choice.SEEN)
SOUND = media("sound", choice.SOUND)
