"""From a hearing to probabilities: the fixed blend, corrected by one stage of boosted trees after another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagwright.arrays import Floats
from tagwright.data.strings import Strings
from tagwright.kernels.forest import Forest
from tagwright.methods.auto.hearing import Hearing, arranged


@dataclass(frozen=True)
class Stage:
    floor: float
    """Candidates with a lower logit are not worth its time, and keep theirs."""
    columns: Strings
    forest: Forest

    @cached_property
    def _names(self) -> list[str]:
        return list(self.columns)

    def corrected(self, hearing: Hearing, logits: Floats) -> Floats:
        chosen, logits = logits >= self.floor, logits.copy()
        logits[chosen] += self.forest.predict(arranged(*hearing.table(logits, chosen), self._names))
        return logits


@dataclass(frozen=True)
class Ranker:
    slope: float = 1.0
    intercept: float = 0.0
    """These two calibrate the blend's logit (Platt, 1999)."""
    stages: tuple[Stage, ...] = ()

    def logits(self, hearing: Hearing) -> Floats:
        blend = np.minimum(np.maximum(hearing.blend, 1e-6), 1 - 1e-6)
        logits: Floats = self.slope * np.log(blend / (1 - blend)) + self.intercept
        for stage in self.stages:
            logits = stage.corrected(hearing, logits)
        return logits
