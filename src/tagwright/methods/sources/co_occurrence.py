"""The tags that go with those already chosen (Sigurbjörnsson and van Zwol, 2008)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import (
    CO_OCCURRENCE_FEATURES,
    co_occurrence_features,
    normalise_weights,
    top_voted,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import group_sums, sort_indices
from tagwright.methods.base import Card, Proposer
from tagwright.methods.proposals import MAX_KNOWN_TAGS, Features, Proposal
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.most_popular import Popularity


class CoOccurrenceSettings(Settings):
    partners: Annotated[int, Between(5, 500, log=True)] = Field(
        25, ge=1, le=10_000, description="How many other tags each tag remembers."
    )


@dataclass(frozen=True)
class CoOccurrence(Proposer):
    name = "co-occurrence"
    summary = "The tags most often seen with the known ones; with none known, the commonest."
    card = Card(
        "Choose it to complete the tags already typed, where a post has no usable content.",
        "Sigurbjörnsson and van Zwol, 2008",
        (
            "A tag's score is the mean of `P(tag | known tag)` over the known tags, with no further "
            "weighting.",
        ),
    )
    Settings = CoOccurrenceSettings

    settings: CoOccurrenceSettings
    partners: Annotated[Csr, Stored("partners")]
    """(given, tag): the share of the given tag's posts that have the other."""
    popularity: Annotated[Popularity, Stored("popularity")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: CoOccurrenceSettings, runtime: Runtime) -> Self:
        counts = sort_indices(
            group_sums(dataset.tags, dataset.tags.transpose(), settings.partners + 1, runtime)
        )
        givens, posts = counts.entry_rows(), dataset.tags.column_counts().astype(np.float32)
        partners = counts._replace(values=counts.values / posts[givens]).where(counts.indices != givens)
        return cls(settings, partners, Popularity.of(dataset))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        common = self.popularity.ranking(len(queries), k)
        if not len(queries.known.indices):
            return Proposal(common, lambda pairs: {"score": self.popularity.shares[pairs.columns]})
        known = queries.known.padded(MAX_KNOWN_TAGS)
        present, cold = (known >= 0).astype(np.float32), known[:, :1] < 0
        elected = Ranking.of(top_voted(known, normalise_weights(present), self.partners, k + known.shape[1]))
        elected = elected.drop(elected.found_in(queries.known)).cut(k)

        def evidence(pairs: Pairs) -> Features:
            found, count = self.beside(known, present, pairs), present.sum(1)[pairs.rows]
            score = np.where(
                count > 0, found["sum"] / np.maximum(count, 1), self.popularity.shares[pairs.columns]
            )
            return found | {"score": score}

        tags, scores = (
            np.where(cold, common.tags, elected.tags),
            np.where(cold, common.scores, elected.scores),
        )
        return Proposal(Ranking(tags, scores), evidence)

    def beside(self, given: Ids, weights: Floats, pairs: Pairs) -> Features:
        """How well each candidate goes with its query's (queries, n) weighted tags."""
        measures = co_occurrence_features(self.partners, self.popularity.shares, given, weights, pairs)
        return dict(zip(CO_OCCURRENCE_FEATURES, measures, strict=True))
