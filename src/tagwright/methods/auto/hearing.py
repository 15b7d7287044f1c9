"""The candidate tags of some queries, with all the evidence on each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagwright.arrays import Floats, Mask
from tagwright.data.ranking import Ranking
from tagwright.kernels.pairs import Pairs
from tagwright.methods.evidence import Evidence
from tagwright.methods.relevance.co_occurrence import CoOccurrence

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
    company: CoOccurrence | None

    def table(self, logits: Floats, chosen: Mask) -> tuple[list[str], Floats]:
        """Names and (names, chosen pairs): the evidence, and how each pair stands by these logits."""
        standing = self._standing(logits, chosen)
        added = np.array(list(standing.values()), np.float32)
        return [*self.names, *standing], np.concatenate([self.evidence.compress(chosen, axis=1), added])

    def _standing(self, logits: Floats, chosen: Mask) -> Evidence:
        probabilities, pairs = chances(logits), self.pairs.where(chosen)
        if self.proposed is None:
            leaders = Ranking.of(self.pairs.best(probabilities, _LEADERS))
        else:
            leaders = Ranking.of(self.pairs.where(self.proposed).best(probabilities[self.proposed], _LEADERS))
        own, mass, places = (
            probabilities[chosen],
            leaders.scores.sum(1)[pairs.rows],
            pairs.places_in(leaders.tags),
        )
        best = leaders.scores[:, 0][pairs.rows]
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


def arranged(names: Sequence[str], table: Floats, wanted: Sequence[str]) -> Floats:
    """The wanted rows of a table, with zeros for those that it lacks."""
    position = {name: at for at, name in enumerate(names)}
    rows = np.array([position.get(name, -1) for name in wanted], np.int64)
    result = table[rows]
    result[rows < 0] = 0
    return result
