"""What a method must find in its training data, and the refusal where it does not."""

from collections.abc import Callable
from typing import NamedTuple

from tagwright.data.dataset import Dataset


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


CONTENT = Need(
    "text or ready features",
    lambda dataset: any(len(view.indices) for view in dataset.views.values()),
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
