"""The commonest tags of each category and language."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.ranking import Ranking
from tagwright.kernels.pairs import Pairs
from tagwright.methods.base import Settings
from tagwright.methods.card import Card
from tagwright.methods.evidence import Advice, Evidence
from tagwright.methods.groups import Tally
from tagwright.methods.needs import any_of
from tagwright.methods.source import Source
from tagwright.methods.sources.most_popular import Popularity


class MostPopularByCategorySettings(Settings):
    pass


@dataclass(frozen=True)
class MostPopularByCategory(Source):
    name = "mp-c"
    summary = "The most popular tags in the post's category, or else in its language, or else overall."
    card = Card(
        "It is the baseline where posts come in categories or languages with tags of their own.",
    )
    Settings = MostPopularByCategorySettings
    needs = (any_of("category", "lang"),)

    settings: MostPopularByCategorySettings
    popularity: Annotated[Popularity, Stored("popularity")]
    lang: Annotated[Tally, Stored("lang")]
    category: Annotated[Tally, Stored("category")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: MostPopularByCategorySettings, runtime: Runtime) -> Self:
        return cls(settings, Popularity.of(dataset), Tally.of(dataset, "lang"), Tally.of(dataset, "category"))

    def consult(self, queries: Dataset, k: int, runtime: Runtime) -> Advice:
        fields = [
            (field, tally, tally.index.find_all(queries.posts.strings(field)))
            for field, tally in (("lang", self.lang), ("category", self.category))
            if len(tally.index)
        ]

        def evidence(pairs: Pairs) -> Evidence:
            overall = self.popularity.shares[pairs.columns]
            found: Evidence = {"score": overall}
            for field, tally, values in fields:
                count, share = tally.uses(values, pairs)
                found["score"] = tally.smoothed(count, values[pairs.rows], found["score"])
                found[f"in {field}"] = share
                found[f"lift in {field}"] = np.where(share > 0, share / (overall + np.float32(1e-9)), share)
            return found

        common = [tally.commonest(values, k) for _, tally, values in fields]
        pairs = Pairs.distinct(
            np.concatenate([*common, self.popularity.ranking(len(queries), k).tags], axis=1)
        )
        return Advice(Ranking.of(pairs.best(evidence(pairs)["score"], k)), evidence)
