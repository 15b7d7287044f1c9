"""The candidate tags of some queries, with all the evidence on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tagwright.arrays import Array, Floats, Mask, Offsets
from tagwright.core.ranking import Ranking
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.proposals import MAX_KNOWN_TAGS, Features
from tagwright.methods.sources.co_occurrence import CoOccurrence

_LEADERS = 24
_COMPANY = 8
"""How many of the leaders a candidate is compared with."""


def chances(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.maximum(logits, -80)))
    return probabilities


@dataclass(frozen=True)
class Hearing:
    pairs: Pairs
    proposed: Mask | None
    """Which pairs a source put forward, where others were asked about too. Only they can lead."""
    blend: Floats
    """The fixed blend of the sources' scores, in [0, 1]."""
    names: Sequence[str]
    evidence: Floats
    """(names, pairs)"""
    known: Csr
    """(queries, tags). These stay among the candidates, so that the others stand as they would without."""
    company: CoOccurrence | None

    def beside_known(self) -> Mask:
        """The pairs whose query has known tags, but for those tags."""
        mask: Mask = (self.known.lengths() > 0)[self.pairs.rows] & ~self.pairs.found_in(self.known)
        return mask

    def table(self, logits: Floats, chosen: Mask) -> tuple[list[str], Floats]:
        """Names and (names, chosen pairs): the evidence, and how each pair stands by these logits."""
        probabilities, pairs = chances(logits), self.pairs.where(chosen)
        standing = self._standing(probabilities, probabilities[chosen], pairs)
        if len(self.known.indices):
            standing |= self._surprise(probabilities, pairs)
        added = np.array(list(standing.values()), np.float32)
        return [*self.names, *standing], np.concatenate([self.evidence.compress(chosen, axis=1), added])

    def _standing(self, probabilities: Floats, own: Floats, pairs: Pairs) -> Features:
        if self.proposed is None:
            leaders = Ranking.of(self.pairs.top_k(probabilities, _LEADERS))
        else:
            leaders = Ranking.of(
                self.pairs.where(self.proposed).top_k(probabilities[self.proposed], _LEADERS)
            )
        best, mass = leaders.scores[:, 0][pairs.rows], leaders.scores.sum(1)[pairs.rows]
        places = pairs.positions_in(leaders.tags)
        standing = {
            "chance": own,
            "place": np.where(places < 0, _LEADERS, places),
            "best": best,
            "mass": mass,
            "share of best": own / (best + np.float32(1e-9)),
            "share of mass": own / (mass + np.float32(1e-9)),
        }
        if self.company:
            tags = np.ascontiguousarray(leaders.tags[:, :_COMPANY])
            standing |= self.company.beside(tags, leaders.scores[:, :_COMPANY], pairs)
        return {f"standing: {name}": column for name, column in standing.items()}

    def _surprise(self, probabilities: Floats, pairs: Pairs) -> Features:
        """A known tag is news only so far as it was not foreseen."""
        known = self.known.padded(MAX_KNOWN_TAGS)
        places, news = self.pairs.positions_in(known), (known >= 0).astype(np.float32)
        news[self.pairs.rows[places >= 0], places[places >= 0]] -= probabilities[places >= 0]
        found = {"greatest": news.max(1)[pairs.rows], "total": news.cumsum(1)[:, -1][pairs.rows]}
        if self.company:
            found |= self.company.beside(known, news, pairs)
        return {f"surprise: {name}": column for name, column in found.items()}


def arranged(names: Sequence[str], table: Array, wanted: Sequence[str]) -> Array:
    """The wanted rows of a table, with zeros for those that it lacks."""
    rows, lacking = _rows_of(tuple(names), tuple(wanted))
    result = table.take(rows, axis=0)
    result[lacking] = 0
    return result


@lru_cache(maxsize=256)
def _rows_of(names: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[Offsets, Offsets]:
    position = {name: at for at, name in enumerate(names)}
    rows = np.array([position.get(name, -1) for name in wanted], np.int64)
    return rows, np.flatnonzero(rows < 0)
