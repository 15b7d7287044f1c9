"""How much a hit on each tag is worth, given that rare tags are often left off (Jain et al. 2016)."""

import math
from typing import Any

import numpy as np

from tagwright.arrays import Doubles
from tagwright.errors import SettingsError

DEFAULT_PROPENSITY = (0.55, 1.5)


def inverse_propensities(
    tag_counts: Any, posts: int, propensity: tuple[float, float] = DEFAULT_PROPENSITY
) -> Doubles:
    """A weight of 1 or more for each tag, from how many of the training `posts` have it."""
    a, b = propensity
    if not (0 <= a <= 10 and 0 < b < math.inf):
        raise SettingsError(f"propensity needs A from 0 to 10 and B above 0, as in 0.55,1.5, not {a},{b}")
    rarity = ((b + 1) / (np.asarray(tag_counts, np.float64) + b)) ** a
    # With fewer than three posts the logarithm is below 1, and rare tags would weigh the least.
    weights: Doubles = 1 + max(math.log(max(posts, 1)) - 1, 0) * rarity
    return weights
