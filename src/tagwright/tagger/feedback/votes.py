"""How rows of feedback vote on a post's tags, and what that does to the model's scores.

The model's score counts as one vote. A row's vote weighs more, the more its post is like the one in hand.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Hashes, Ids, Offsets
from tagwright.data.posts import Posts
from tagwright.features.tfidf import Tfidf
from tagwright.kernels.sketches import nearest_sketches
from tagwright.kernels.sparse import Csr
from tagwright.tagger.feedback.memory import NOBODY, Memory, hashes_of, sketches_of

VOTERS = 32
"""The most rows that vote for being similar; likewise for being the user's, and the item's."""
_SAME_TEXT = 20.0
"""The weight of a row with the very same words. It falls with this power of the cosine:"""
_SHARPNESS = 3.0
_SAME_USER = 0.1
_SAME_ITEM = 0.1
_FADING = 0.8
"""Of a user's or an item's rows, each weighs this much of the next."""
_MOST_SILENCE = 1.0
"""Rows that do not mention a tag weigh against it, but this much at most: they may be single clicks."""


@dataclass(frozen=True)
class Votes:
    """A cell is a post's row in the high 32 bits, and a tag in the low ones."""

    cells: Offsets
    """Rising: those that some row accepted or rejected."""
    accepted: Doubles
    rejected: Doubles
    turnout: Doubles
    """By post: the weight of the rows that accepted anything."""

    @classmethod
    def on(cls, posts: Posts, memory: Memory, tfidf: Tfidf | None) -> Self:
        similar = nearest_sketches(memory.sketches, sketches_of(posts, tfidf), VOTERS)
        ways = [(similar.ids, _SAME_TEXT * np.maximum(similar.scores, 0) ** _SHARPNESS)]
        for field, names, weight in (("user", memory.users, _SAME_USER), ("item", memory.items, _SAME_ITEM)):
            if posts.has(field):
                latest = _latest(names, hashes_of(posts.strings(field)))
                ways.append((latest, np.broadcast_to(weight * _FADING ** np.arange(VOTERS), latest.shape)))
        voters, weights = (np.concatenate(parts, axis=1) for parts in zip(*ways, strict=True))
        rows, places = np.nonzero(voters >= 0)
        return cls._counted(memory, len(posts), rows, voters[rows, places], weights[rows, places])

    @classmethod
    def _counted(cls, memory: Memory, posts: int, rows: Offsets, voters: Ids, weights: Floats) -> Self:
        ayes, noes = memory.accepted.take(voters), memory.rejected.take(voters)
        ballots = Csr.stack([ayes, noes])
        cast_by = ballots.row_of_entries() % max(len(voters), 1)
        cells, places = np.unique(rows[cast_by] << 32 | ballots.indices, return_inverse=True)
        accepted, rejected = (
            np.bincount(places[side], weights[cast_by[side]], len(cells))
            for side in (slice(len(ayes.indices)), slice(len(ayes.indices), None))
        )
        return cls(cells, accepted, rejected, np.bincount(rows, weights * (ayes.lengths() > 0), posts))

    def applied(self, cells: Offsets, scores: Doubles) -> Floats:
        """The model's scores of any cells, after the vote."""
        accepted, rejected = np.zeros((2, len(cells)))
        if len(self.cells):
            places = np.minimum(self.cells.searchsorted(cells), len(self.cells) - 1)
            voted = self.cells[places] == cells
            accepted, rejected = self.accepted[places] * voted, self.rejected[places] * voted
        silence = np.clip(self.turnout[cells >> 32] - accepted, 0, _MOST_SILENCE)
        return ((scores + accepted) / (1 + accepted + rejected + silence)).astype(np.float32)


def _latest(names: Hashes, wanted: Hashes) -> Ids:
    """(wanted, VOTERS): the last rows with each name, newest first, padded with -1."""
    latest = np.full((len(wanted), VOTERS), -1, np.int32)
    for row in np.flatnonzero(wanted != NOBODY):
        theirs = np.flatnonzero(names == wanted[row])[::-1][:VOTERS]
        latest[row, : len(theirs)] = theirs
    return latest
