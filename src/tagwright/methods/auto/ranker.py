"""From a hearing to probabilities: the fixed blend, corrected by one stage of boosted trees after another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Mask, Stored
from tagwright.core.ranking import Ranking
from tagwright.core.strings import Strings
from tagwright.kernels.forests import BoostedTrees
from tagwright.methods.auto.hearing import Hearing, arranged, chances


class Remit(NamedTuple):
    """Which candidates a stage corrects."""

    floor: Annotated[float, Stored("floor")]
    """Those with a lower logit are not worth its time."""
    beside_known: Annotated[bool, Stored("beside_known")] = False
    """Whether it is for queries with known tags only."""

    def covers(self, hearing: Hearing, logits: Floats) -> Mask:
        above = logits >= self.floor
        return above & hearing.beside_known() if self.beside_known else above


@dataclass(frozen=True)
class Stage:
    remit: Annotated[Remit, Stored("remit")]
    columns: Annotated[Strings, Stored("columns")]
    forest: Annotated[BoostedTrees, Stored("forest")]

    @cached_property
    def _names(self) -> list[str]:
        return list(self.columns)

    def corrected(self, hearing: Hearing, logits: Floats) -> Floats:
        if self.remit.beside_known and not len(hearing.known.indices):
            return logits
        chosen, logits = self.remit.covers(hearing, logits), logits.copy()
        logits[chosen] += self.forest.predict(arranged(*hearing.table(logits, chosen), self._names))
        return logits


@dataclass(frozen=True)
class Ranker:
    slope: Annotated[float, Stored("slope")] = 1.0
    intercept: Annotated[float, Stored("intercept")] = 0.0
    """These two calibrate the blend's logit (Platt, 1999)."""
    stages: Annotated[tuple[Stage, ...], Stored("stages")] = ()
    favour: Annotated[Floats | None, Stored("favour")] = None
    """By tag: what the setting `rare_tags` adds to its logit."""

    def rank(self, hearing: Hearing, k: int) -> Ranking:
        return Ranking.of(hearing.pairs.top_k(self.scores(hearing), k))

    def scores(self, hearing: Hearing) -> Floats:
        logits = self.logits(hearing)
        return chances(logits if self.favour is None else logits + self.favour[hearing.pairs.columns])

    def logits(self, hearing: Hearing) -> Floats:
        blend = np.minimum(np.maximum(hearing.blend, 1e-6), 1 - 1e-6)
        logits: Floats = self.slope * np.log(blend / (1 - blend)) + self.intercept
        for stage in self.stages:
            logits = stage.corrected(hearing, logits)
        return logits
