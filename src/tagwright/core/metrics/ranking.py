"""Precision, recall, DCG and their propensity-scored kin, as pyxclib and napkinXC define them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Array, Doubles, Ids, Mask
from tagwright.core.ranking import Ranking
from tagwright.kernels.sparse import Csr

METRICS = ("P", "R", "F1", "DCG", "nDCG", "PSP", "PSDCG", "PSnDCG", "coverage")


class Ratio(NamedTuple):
    """A metric row by row. Over any choice of rows, its value is the one sum divided by the other."""

    earned: Doubles
    possible: Doubles

    @classmethod
    def mean(cls, values: Doubles) -> Self:
        return cls(values, np.ones(len(values)))

    def value(self) -> float:
        return _share(self.earned.sum(), self.possible.sum())


@dataclass(frozen=True)
class Judged:
    """A ranking beside the truth."""

    tags: Ids
    hits: Mask
    truth: Csr
    weights: Doubles
    """The inverse propensity of each column of `truth`."""

    @classmethod
    def of(cls, ranking: Ranking, truth: Csr, weights: Doubles) -> Self:
        return cls(ranking.tags, ranking.found_in(truth), truth, weights)

    def summary(self, ks: Iterable[int]) -> dict[str, float]:
        """Every metric at every k, under keys such as `P@1`."""
        by_k = {k: self._at(k) for k in ks}
        return {f"{name}@{k}": values[name] for name in METRICS for k, values in by_k.items()}

    def by_row(self, k: int) -> dict[str, Ratio]:
        """All the metrics but F1 and coverage, which only a whole set of rows has."""
        hits = self.hits[:, :k]
        gains = np.zeros(hits.shape)
        gains[hits] = self.weights[self.tags[:, :k][hits]]
        discounts = _discounts(np.arange(hits.shape[1]))
        found, dcg, weighted_dcg = hits.sum(1), (hits * discounts).sum(1), (gains * discounts).sum(1)
        best_dcg, best_gain, best_weighted_dcg = self._best(k)
        return {
            "P": Ratio.mean(found / float(k)),
            "R": Ratio.mean(_shares(found, self.truth.lengths())),
            "DCG": Ratio.mean(dcg),
            "nDCG": Ratio.mean(_shares(dcg, best_dcg)),
            "PSP": Ratio(gains.sum(1), best_gain),
            "PSDCG": Ratio(weighted_dcg, best_weighted_dcg),
            "PSnDCG": Ratio(_shares(weighted_dcg, best_dcg), _shares(best_weighted_dcg, best_dcg)),
        }

    def coverage(self, k: int) -> float:
        """The share of the distinct true tags that are rightly suggested at least once."""
        found = self.tags[:, :k][self.hits[:, :k]]
        return _share(len(np.unique(found)), len(np.unique(self.truth.indices)))

    def _at(self, k: int) -> dict[str, float]:
        values = {name: ratio.value() for name, ratio in self.by_row(k).items()}
        f1 = _share(2 * values["P"] * values["R"], values["P"] + values["R"])
        return values | {"F1": f1, "coverage": self.coverage(k)}

    def _best(self, k: int) -> list[Array]:
        """Each row's DCG, gain and weighted DCG if its true tags were ranked first, rarest first."""
        rows = self.truth.row_of_entries()
        weights = self.weights[self.truth.indices]
        weights = weights[np.lexsort((-weights, rows))]
        places = np.arange(len(rows)) - self.truth.indptr[rows]
        discounts = _discounts(places)
        return [
            np.bincount(rows, values * (places < k), self.truth.height)
            for values in (discounts, weights, weights * discounts)
        ]


def _discounts(places: Array) -> Doubles:
    discounts: Doubles = 1 / np.log2(places + 2)
    return discounts


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _shares(parts: Array, wholes: Array) -> Doubles:
    shares: Doubles = np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)
    return shares
