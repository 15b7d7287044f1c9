"""Ranking metrics at k: precision, recall, DCG and their propensity-scored forms, as pyxclib defines them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Doubles, Ids, Mask
from tagwright.core.ranking import Ranking
from tagwright.errors import SettingsError
from tagwright.kernels.sparse import Csr

METRICS = ("P", "R", "F1", "DCG", "nDCG", "PSP", "PSDCG", "PSnDCG", "coverage")
DEFAULT_PROPENSITY = (0.55, 1.5)


class Ratio(NamedTuple):
    """A metric row by row. Its value on any choice of rows is the one sum divided by the other."""

    numerators: Doubles
    denominators: Doubles

    @classmethod
    def mean(cls, values: Doubles) -> Self:
        return cls(values, np.ones(len(values)))

    def value(self) -> float:
        return float(safe_divide(self.numerators.sum(), self.denominators.sum()))


@dataclass(frozen=True)
class JudgedRanking:
    """A ranking together with the true tags, from which every metric follows.

    Attributes:
        tags: (rows, k). The ranked tag ids.
        hits: (rows, k). Whether each is one of its row's true tags.
        truth: (rows, tags). The true tags.
        weights: (tags,). The inverse propensity of each tag.
    """

    tags: Ids
    hits: Mask
    truth: Csr
    weights: Doubles

    @classmethod
    def from_ranking(cls, ranking: Ranking, truth: Csr, weights: Doubles) -> Self:
        return cls(ranking.tags, ranking.found_in(truth), truth, weights)

    def summary(self, ks: Iterable[int]) -> dict[str, float]:
        """Return every metric at every k, under keys such as `P@1`."""
        by_k = {k: self._metrics_at(k) for k in ks}
        return {f"{name}@{k}": values[name] for name in METRICS for k, values in by_k.items()}

    def by_row(self, k: int) -> dict[str, Ratio]:
        """Return each metric at k row by row, except F1 and coverage, which only a set of rows has."""
        hits = self.hits[:, :k]
        gains = np.zeros(hits.shape)
        gains[hits] = self.weights[self.tags[:, :k][hits]]
        discounts = _discount(np.arange(hits.shape[1]))
        n_hits, dcg, weighted_dcg = hits.sum(1), (hits * discounts).sum(1), (gains * discounts).sum(1)
        ideal_dcg, ideal_gain, ideal_weighted_dcg = self._score_ideal_ranking(k)
        return {
            "P": Ratio.mean(n_hits / float(k)),
            "R": Ratio.mean(safe_divide(n_hits, self.truth.lengths())),
            "DCG": Ratio.mean(dcg),
            "nDCG": Ratio.mean(safe_divide(dcg, ideal_dcg)),
            "PSP": Ratio(gains.sum(1), ideal_gain),
            "PSDCG": Ratio(weighted_dcg, ideal_weighted_dcg),
            "PSnDCG": Ratio(safe_divide(weighted_dcg, ideal_dcg), safe_divide(ideal_weighted_dcg, ideal_dcg)),
        }

    def coverage(self, k: int) -> float:
        """Return the share of the distinct true tags that are rightly suggested at least once."""
        found = self.tags[:, :k][self.hits[:, :k]]
        return float(safe_divide(len(np.unique(found)), len(np.unique(self.truth.indices))))

    def _metrics_at(self, k: int) -> dict[str, float]:
        values = {name: ratio.value() for name, ratio in self.by_row(k).items()}
        f1 = float(safe_divide(2 * values["P"] * values["R"], values["P"] + values["R"]))
        return values | {"F1": f1, "coverage": self.coverage(k)}

    def _score_ideal_ranking(self, k: int) -> list[Array]:
        """Return each row's DCG, gain and weighted DCG if its true tags came first, from the rarest down."""
        rows = self.truth.entry_rows()
        weights = self.weights[self.truth.indices]
        weights = weights[np.lexsort((-weights, rows))]
        ranks = np.arange(len(rows)) - self.truth.indptr[rows]
        discounts = _discount(ranks)
        return [
            np.bincount(rows, values * (ranks < k), self.truth.height)
            for values in (discounts, weights, weights * discounts)
        ]


def inverse_propensities(
    tag_counts: Any, n_posts: int, propensity: tuple[float, float] = DEFAULT_PROPENSITY
) -> Doubles:
    """Return what a hit on each tag is worth, given that people often leave rare tags off (Jain et al. 2016).

    Args:
        tag_counts: (tags,). How many training posts have each tag.
        n_posts: The number of training posts.
        propensity: The paper's A and B.

    Returns:
        (tags,). Weights of 1 or more.
    """
    a, b = propensity
    if not (0 <= a <= 10 and 0 < b < math.inf):
        raise SettingsError(f"propensity needs A from 0 to 10 and B above 0, as in 0.55,1.5, not {a},{b}")
    rarity = ((b + 1) / (np.asarray(tag_counts, np.float64) + b)) ** a
    # With fewer than three posts the logarithm is below 1, and rare tags would weigh the least.
    weights: Doubles = 1 + max(math.log(max(n_posts, 1)) - 1, 0) * rarity
    return weights


def safe_divide(numerators: Any, denominators: Any, default: float = 0.0) -> Doubles:
    """Divide numbers, or arrays of one shape, and give `default` where the denominator is 0."""
    quotients: Doubles = np.full(np.shape(numerators), default, np.float64)
    np.divide(numerators, denominators, out=quotients, where=denominators > 0)
    return quotients


def _discount(ranks: Array) -> Doubles:
    discounts: Doubles = 1 / np.log2(ranks + 2)
    return discounts
