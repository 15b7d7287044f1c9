"""What the data decides of a network's shape."""

from typing import NamedTuple


class Sizes(NamedTuple):
    words: int
    word_width: int
    vector_width: int
    """Of an encoder's vectors, or 0."""
    users: int
    tags: int
    levels: int
    """Of the hierarchy."""
    vision_width: int | None = None
    """Of the vision encoder's vectors."""
