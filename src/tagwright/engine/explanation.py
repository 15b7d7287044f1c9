"""The shape of an explanation, in Python and in JSON alike.

A `drop` is how far the tag's log-odds fall when that one thing is left out of the post.
"""

from typing import TypedDict


class WordCause(TypedDict):
    word: str
    drop: float


class KnownCause(TypedDict):
    tag: str
    drop: float


class Habit(TypedDict):
    uses: int
    """How many earlier posts have the tag."""
    drop: float


class SimilarPost(TypedDict):
    id: str | None
    row: int
    """Among the tagged training posts, from 0."""
    similarity: float


class Explanation(TypedDict):
    words: list[WordCause]
    score_without_words: float
    """With all the `words` deleted."""
    similar_posts: list[SimilarPost]
    known: list[KnownCause]
    user: Habit | None
    item: Habit | None
