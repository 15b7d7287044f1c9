"""What the data decides of a network's shape."""

from typing import Annotated, NamedTuple

from tagwright.arrays import Stored


class Sizes(NamedTuple):
    words: Annotated[int, Stored("words")]
    word_width: Annotated[int, Stored("word_width")]
    vector_width: Annotated[int, Stored("vector_width")]
    """Of an encoder's vectors, or 0."""
    users: Annotated[int, Stored("users")]
    tags: Annotated[int, Stored("tags")]
    levels: Annotated[int, Stored("levels")]
    """Of the hierarchy."""
    vision_width: Annotated[int | None, Stored("vision_width")] = None
    """Of the vision encoder's vectors."""
