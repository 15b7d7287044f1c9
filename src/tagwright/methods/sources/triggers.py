"""Association rules: the tags that single words bring with them."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.retrieval import RULE_FEATURES, rule_features, search_index
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import group_sums
from tagwright.methods.base import CONTENT, Card, Proposer
from tagwright.methods.proposals import Features, Proposal
from tagwright.methods.settings import Between, Settings

_PRIOR_POSTS = 3
"""As if each word were in this many more posts, without tags."""
_LEAST_CONFIDENCE = 0.02
_EVERY_RULE = 2**62


class TriggersSettings(Settings):
    rules: Annotated[int, Between(4, 100, log=True)] = Field(
        24, ge=1, le=1000, description="The most tags that one word can bring with it."
    )


@dataclass(frozen=True)
class Triggers(Proposer):
    name = "triggers"
    summary = "Each word votes for the tags that its posts mostly had. One telling word is enough."
    card = Card(
        "Choose it where single words settle the tags, as names of products or places do.",
    )
    Settings = TriggersSettings
    views = ("tfidf",)
    counts_features = True
    needs = (CONTENT,)

    settings: TriggersSettings
    rules: Annotated[Csr, Stored("rules")]
    """(features, tags), in no order: the square of the share of the feature's posts that have the tag."""
    support: Annotated[Floats, Stored("support")]
    """By feature: how many posts have it."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: TriggersSettings, runtime: Runtime) -> Self:
        posts_of_feature = dataset.views["tfidf"].transpose()
        support = posts_of_feature.lengths().astype(np.float32)
        counts = group_sums(dataset.tags, posts_of_feature, settings.rules, runtime, "Finding telling words")
        confidence = counts.values / (support + _PRIOR_POSTS).repeat(counts.lengths())
        rules = counts._replace(values=confidence * confidence).where(confidence > _LEAST_CONFIDENCE)
        return cls(settings, rules, support)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        features = queries.views["tfidf"]

        def evidence(pairs: Pairs) -> Features:
            measures = rule_features(self.rules, self.support, features, pairs)
            found = dict(zip(RULE_FEATURES, measures, strict=True))
            score = np.sqrt(np.minimum(found.pop("square"), 1))
            return found | {"score": score}

        best = Ranking.of(
            search_index(self.rules, features._replace(values=features.values**2), _EVERY_RULE, k)
        )
        return Proposal(Ranking(best.tags, np.sqrt(best.scores)), evidence)
