"""The commonest tags of each category and language."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import TagCounts
from tagwright.methods.base import Card, Proposer, any_field
from tagwright.methods.proposals import Features, Proposal
from tagwright.methods.settings import Settings
from tagwright.methods.sources.most_popular import Popularity


class MostPopularByCategorySettings(Settings):
    pass


@dataclass(frozen=True)
class MostPopularByCategory(Proposer):
    name = "mp-c"
    summary = "The most popular tags in the post's category, or else in its language, or else overall."
    card = Card(
        "It is the baseline where posts come in categories or languages with tags of their own.",
    )
    Settings = MostPopularByCategorySettings
    needs = (any_field("category", "lang"),)

    settings: MostPopularByCategorySettings
    popularity: Annotated[Popularity, Stored("popularity")]
    lang: Annotated[TagCounts, Stored("lang")]
    category: Annotated[TagCounts, Stored("category")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: MostPopularByCategorySettings, runtime: Runtime) -> Self:
        return cls(
            settings, Popularity.of(dataset), TagCounts.of(dataset, "lang"), TagCounts.of(dataset, "category")
        )

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        fields = [
            (field, tally, tally.index.find_all(queries.posts.strings(field)))
            for field, tally in (("lang", self.lang), ("category", self.category))
            if len(tally.index)
        ]

        def evidence(pairs: Pairs) -> Features:
            overall = self.popularity.shares[pairs.columns]
            found: Features = {"score": overall}
            for field, tally, values in fields:
                count, share = tally.uses(values, pairs)
                found["score"] = tally.smoothed_share(count, values[pairs.rows], found["score"])
                found[f"in {field}"] = share
                found[f"lift in {field}"] = np.where(share > 0, share / (overall + np.float32(1e-9)), share)
            return found

        common = [tally.commonest(values, k) for _, tally, values in fields]
        pairs = Pairs.distinct(
            np.concatenate([*common, self.popularity.ranking(len(queries), k).tags], axis=1)
        )
        return Proposal(Ranking.of(pairs.top_k(evidence(pairs)["score"], k)), evidence)
