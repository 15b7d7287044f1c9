"""How rows of feedback vote on a post's tags, and what that does to the model's scores.

First a user's habits multiply a tag's odds, which favours it only where the model finds it plausible. The new
score is then a weighted mean, in which that one has the weight 1, and a row says 1 or 0.
The weights come from replaying the training posts of four data sets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Doubles, Floats, Hashes, Ids, Offsets
from tagwright.core.duplicates import content_hashes
from tagwright.core.posts import Posts
from tagwright.features.text import TfidfView
from tagwright.feedback.memory import NOBODY, Memory, hashes_of, sketches_of
from tagwright.feedback.trend import Trained
from tagwright.kernels.sparse import Csr
from tagwright.kernels.tfidf import nearest_sketches
from tagwright.storage.model import Model

TAG_BITS = 0xFFFFFFFF

_VOTERS = 32
"""The most rows that vote for being similar; likewise for being the user's, and the item's."""
_ALIKE, _NEARLY_EQUAL = 0.06, 20.0
"""A similar row weighs these, times the cosine to the powers 2 and 8."""
_RIVAL = 0.1
"""Those who tag items differ. Another user's row on an item gets this much of the first, and no more."""
_NOVELTY = 48.0
"""For a tag that the model never saw, a similar row weighs this many times more; less, the more it saw."""
_HABITS = {"user": 0.05, "item": 0.04}
_FADING = 0.9 ** np.arange(_VOTERS)
"""By how many of the user's or the item's rows are later."""
_PULLS = {"user": 0.1 * _FADING + 0.25 * 0.5 ** np.arange(_VOTERS), "item": 0.04 * _FADING}
"""The odds are multiplied by the square of 1 + the rows' pull. A user's very last posts say the most."""
_RARITY = 0.25
"""A pull is divided by the tag's share of the training posts to this power: a rare habit tells more."""
_DILUTION = 0.4
"""All of a post's odds are divided by 1 + this times the pull of all its voters."""
_REJECTION = 6.0
_SILENCE, _MOST_SILENCE = 0.35, 1.0
"""A row that accepts only other tags weighs little against a tag, since it may be a single click."""


class _Voters(NamedTuple):
    """An entry for each post and row of the memory that votes on it."""

    posts: Offsets
    rows: Ids
    weights: Doubles
    similar: Array
    """1 if it votes for its words, 0 if for its user or item."""
    pulls: Doubles


@dataclass(frozen=True)
class Votes:
    """A cell is a post's number in the high 32 bits, and a tag in the low ones."""

    cells: Offsets
    """Rising: those that some row accepted or rejected."""
    accepted: Array
    against: Array
    pull: Array
    turnout: Array
    """By post: the weight of the rows that accepted anything."""
    whole_pull: Array
    """By post, likewise."""

    @classmethod
    def on(cls, posts: Posts, memory: Memory, model: Model, trained: Trained) -> Self:
        voters = _Voters(*map(np.concatenate, zip(*_electorates(posts, memory, model), strict=True)))
        ayes, noes = memory.accepted.take(voters.rows), memory.rejected.take(voters.rows)
        by_aye, by_no = ayes.entry_rows(), noes.entry_rows()
        cast = [_cells(voters, by_aye, ayes), _cells(voters, by_no, noes)]
        cells, places = np.unique(np.concatenate(cast), return_inverse=True)
        seen = trained.counts[ayes.indices]
        weights = voters.weights[by_aye] * (1 + _NOVELTY * voters.similar[by_aye] / (1 + seen))
        pulls = voters.pulls[by_aye] * ((1 + trained.posts) / (1 + seen)) ** _RARITY
        # That a user refused a tag for one post says little of their other posts.
        vetoes = (_REJECTION * voters.similar + _SILENCE * (1 - voters.similar)) * voters.weights
        accepting = ayes.lengths() > 0
        is_whole = ~memory.is_correction[voters.rows] | (voters.similar == 0)
        return cls(
            cells,
            np.bincount(places[: len(by_aye)], weights, len(cells)),
            np.bincount(places[len(by_aye) :], vetoes[by_no], len(cells)),
            np.bincount(places[: len(by_aye)], pulls, len(cells)),
            np.bincount(voters.posts, voters.weights * accepting * is_whole, len(posts)),
            np.bincount(voters.posts, voters.pulls * accepting, len(posts)),
        )

    def applied(self, cells: Offsets, scores: Doubles, trend: Doubles) -> Floats:
        """The model's scores of any cells, after the vote."""
        accepted, against, pull = np.zeros((3, len(cells)))
        if len(self.cells):
            places = np.minimum(self.cells.searchsorted(cells), len(self.cells) - 1)
            voted = self.cells[places] == cells
            accepted, against, pull = (
                each[places] * voted for each in (self.accepted, self.against, self.pull)
            )
        posts = cells >> 32
        raised = scores * trend * (1 + pull) ** 2 / (1 + _DILUTION * self.whole_pull[posts])
        scores = raised / (raised + (1 - scores))
        silence = np.minimum(_SILENCE * np.maximum(self.turnout[posts] - accepted, 0), _MOST_SILENCE)
        return np.asarray((scores + accepted) / (1 + accepted + against + silence), np.float32)


def _cells(voters: _Voters, cast_by: Ids, ballots: Csr) -> Offsets:
    return voters.posts[cast_by] << 32 | ballots.indices


def _electorates(posts: Posts, memory: Memory, model: Model) -> Iterator[_Voters]:
    users = hashes_of(posts.strings("user"))
    nearest = nearest_sketches(memory.sketches, sketches_of(posts, model.views.get(TfidfView)), _VOTERS)
    post, place = np.nonzero(nearest.ids >= 0)
    rows, squares = nearest.ids[post, place], nearest.scores[post, place].astype(np.float64) ** 2
    rival = (memory.items[rows] != NOBODY) & (users[post] != NOBODY) & (memory.users[rows] != users[post])
    weights = np.where(rival, _RIVAL * _ALIKE * squares, _ALIKE * squares + _NEARLY_EQUAL * squares**4)
    yield _Voters(post, rows, weights, np.ones(len(post)), np.zeros(len(post)))
    if memory.contents.any():  # These rows have no words, but their post has just these.
        latest = _latest(memory.contents, content_hashes(posts))
        post, place = np.nonzero(latest >= 0)
        ones = np.ones(len(post))
        yield _Voters(post, latest[post, place], _NEARLY_EQUAL * ones, ones, np.zeros(len(post)))
    for field, names in (("user", memory.users), ("item", memory.items)):
        if posts.has(field):
            latest = _latest(names, hashes_of(posts.strings(field)))
            post, place = np.nonzero(latest >= 0)
            weights = _HABITS[field] * _FADING[place]
            yield _Voters(post, latest[post, place], weights, np.zeros(len(post)), _PULLS[field][place])


def _latest(names: Hashes, wanted: Hashes) -> Ids:
    """(wanted, voters): the last rows with each name, newest first, padded with -1."""
    latest = np.full((len(wanted), _VOTERS), -1, np.int32)
    for row in np.flatnonzero(wanted != NOBODY):
        theirs = np.flatnonzero(names == wanted[row])[::-1][:_VOTERS]
        latest[row, : len(theirs)] = theirs
    return latest
