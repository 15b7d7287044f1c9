"""The training posts that lie behind a suggested tag."""

from dataclasses import dataclass
from typing import NamedTuple


class SimilarPost(NamedTuple):
    id: str
    """Empty if the post had none."""
    row: int
    """Among the tagged training posts, from 0."""
    similarity: float


@dataclass(frozen=True)
class Grounds:
    similar_posts: tuple[SimilarPost, ...] = ()
    """Those that voted for the tag, the most similar first."""
    user_uses: int = 0
    """How many of the user's earlier posts counted for it."""
    item_uses: int = 0

    def merged(self, other: "Grounds") -> "Grounds":
        return Grounds(
            self.similar_posts or other.similar_posts,
            max(self.user_uses, other.user_uses),
            max(self.item_uses, other.item_uses),
        )
