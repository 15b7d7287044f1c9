"""How many of the given tags are wrong, and the chance that each is, from how they score beside decoys.

If a share `s` of the given tags is like the decoys, and a tag of some score is wrong with the chance `w`,
then decoys are `w / s` times as frequent as given tags at that score. Both follow from fitting this ratio.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from tagwright.arrays import Doubles, Floats

_SHARES = (1e-3, 0.5)
_SLOPES = (1.0, 2.0)
"""Scores are log-odds already, though of a cautious judge."""
_MOST_SCORES = 200_000


class Mixture(NamedTuple):
    share: float
    slope: float
    intercept: float

    @classmethod
    def fit(cls, given: Floats, decoys: Floats) -> Self:
        samples = [each[:: len(each) // _MOST_SCORES + 1].astype(np.float64) for each in (given, decoys)]

        def loss(guess: Doubles) -> float:
            log_share, slope, intercept = guess
            of_given, of_decoys = (log_expit(slope * each + intercept) - log_share for each in samples)
            return float(-log_expit(-of_given).mean() - log_expit(of_decoys).sum() / max(len(of_decoys), 1))

        bounds = [np.log(_SHARES), _SLOPES, (-20, 20)]
        log_share, slope, intercept = minimize(loss, [-3, 1, -3], bounds=bounds).x.round(3).tolist()
        return cls(float(np.exp(log_share)), slope, intercept)

    def chances(self, scores: Floats) -> Doubles:
        chances: Doubles = expit(self.slope * scores.astype(np.float64) + self.intercept)
        return chances
