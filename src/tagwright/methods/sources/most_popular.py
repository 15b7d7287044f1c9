"""The commonest tags."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs
from tagwright.methods.base import Card, Proposer
from tagwright.methods.proposals import Features, Proposal
from tagwright.methods.settings import Settings

_LATELY = 0.1
"""The share of the posts over which a post's weight falls to 1/e, going back from the newest."""


@dataclass(frozen=True)
class Popularity:
    shares: Annotated[Floats, Stored("shares")]
    """By tag: the share of the posts that have it."""
    commonest: Annotated[Ids, Stored("commonest")]
    """The tags that any post has, commonest first."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        counts = dataset.tags.column_counts()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return cls((counts / max(len(dataset), 1)).astype(np.float32), order.astype(np.int32))

    def ranking(self, rows: int, k: int) -> Ranking:
        ranking, tags = Ranking.empty(rows, k), self.commonest[:k]
        ranking.tags[:, : len(tags)], ranking.scores[:, : len(tags)] = tags, self.shares[tags]
        return ranking


class MostPopularSettings(Settings):
    pass


@dataclass(frozen=True)
class MostPopular(Proposer):
    name = "mp"
    summary = "The most popular tags, the same for every post."
    card = Card(
        "It is the baseline that any method must beat.",
    )
    Settings = MostPopularSettings

    settings: MostPopularSettings
    popularity: Annotated[Popularity, Stored("popularity")]
    counts: Annotated[Floats, Stored("counts")]
    trends: Annotated[Floats | None, Stored("trends")]
    """By tag: how many times as common it is lately as overall."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: MostPopularSettings, runtime: Runtime) -> Self:
        counts = dataset.tags.column_counts().astype(np.float32)
        return cls(settings, Popularity.of(dataset), counts, _trends(dataset, counts))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        def evidence(pairs: Pairs) -> Features:
            found = {
                "score": self.popularity.shares[pairs.columns],
                "unused": self.counts[pairs.columns] == 0,
            }
            if self.trends is not None:
                found["trend"] = self.trends[pairs.columns]
            return found

        return Proposal(self.popularity.ranking(len(queries), k), evidence)


def _trends(dataset: Dataset, counts: Floats) -> Floats | None:
    times = dataset.posts.times()
    dated = np.sort(times[~np.isnan(times)])
    if not len(dated):
        return None
    age = 1 - dated.searchsorted(times, side="right") / len(dated)
    weights = np.where(np.isnan(times), 0, np.exp(-age / _LATELY))
    lately = np.bincount(dataset.tags.indices, weights[dataset.tags.entry_rows()], len(counts))
    trends: Floats = ((lately + 0.5) / (counts * weights.mean() + 0.5)).astype(np.float32)
    return trends
