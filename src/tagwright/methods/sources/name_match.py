"""The tags that a post names."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Array, Floats, Ids, Mask, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs
from tagwright.methods.base import TAG_NAMES, Card, Proposer
from tagwright.methods.proposals import Features, Proposal, map_batches
from tagwright.methods.settings import Settings
from tagwright.methods.sources.name_index import NameIndex

_SEARCHED = 96
_POSTS_FOR_RECORD = 50_000
_NAMED = 0.75
"""A post names a tag if it has this share of the name in one place."""
_PRIOR_TRUST = 0.2
_PRIOR_POSTS = 2
_DESCRIPTION_WEIGHT = 0.3


class NameMatchSettings(Settings):
    pass


@dataclass(frozen=True)
class Record:
    """By tag: how many training posts named it, and how many of those had it."""

    named: Annotated[Floats, Stored("named")]
    right: Annotated[Floats, Stored("right")]

    @classmethod
    def of(cls, tags: Ids, right: Mask, size: int) -> Self:
        return cls(*(np.bincount(each, minlength=size).astype(np.float32) for each in (tags, tags[right])))

    def trust(self, tags: Ids) -> Floats:
        return (self.right[tags] + _PRIOR_TRUST * _PRIOR_POSTS) / (self.named[tags] + _PRIOR_POSTS)


@dataclass(frozen=True)
class NameMatch(Proposer):
    name = "name-match"
    summary = "Tags whose names, aliases or descriptions occur in the post. A vocabulary alone is enough."
    card = Card(
        "Choose it where there is a vocabulary but few tagged posts, or none. Names are matched by "
        "character 4-grams, and posts teach it which matches mislead.",
    )
    Settings = NameMatchSettings
    needs = (TAG_NAMES,)
    needs_posts = False

    settings: NameMatchSettings
    names: Annotated[NameIndex, Stored("names")]
    anywhere: Annotated[Record, Stored("anywhere")]
    in_title: Annotated[Record, Stored("in_title")]
    recall: Annotated[Floats, Stored("recall")]
    """By tag: the share of its posts that named it."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: NameMatchSettings, runtime: Runtime) -> Self:
        names, size = NameIndex.build(dataset.vocabulary, dataset.posts), len(dataset.vocabulary)

        def matches(job: Dataset, _: Runtime) -> tuple[Array, ...]:
            grams = names.grams_of(job.posts)
            pairs = names.search(grams, _SEARCHED)
            found = names.measure(grams, pairs)
            named = found["aligned"] >= _NAMED
            return (
                pairs.columns[named],
                pairs.found_in(job.tags)[named],
                found["title aligned"][named] >= _NAMED,
            )

        sample = replace(dataset, views={}).take(
            runtime.random().permutation(len(dataset))[:_POSTS_FOR_RECORD]
        )
        jobs = map_batches(matches, sample, runtime, "Matching names")
        tags, right, in_title = map(np.concatenate, zip(*jobs, strict=True))
        anywhere = Record.of(tags, right, size)
        recall = ((anywhere.right + 0.5) / (sample.tags.column_counts() + 1)).astype(np.float32)
        return cls(settings, names, anywhere, Record.of(tags[in_title], right[in_title], size), recall)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        grams = self.names.grams_of(queries.posts)

        def evidence(pairs: Pairs) -> Features:
            found, tags = self._weigh(self.names.measure(grams, pairs), pairs.columns), pairs.columns
            return found | {
                "times named": self.anywhere.named[tags],
                "recall": self.recall[tags],
                "rarity": self.names.rarity[tags],
                "best": ranking.scores[:, 0][pairs.rows],
            }

        found = self.names.search(grams, max(k, _SEARCHED))
        scores = self._weigh(self.names.measure(grams, found), found.columns)["score"]
        ranking = Ranking.of(found.top_k(scores, k))
        return Proposal(ranking, evidence)

    def _weigh(self, found: Features, tags: Ids) -> Features:
        trust, title_trust = self.anywhere.trust(tags), self.in_title.trust(tags)
        anywhere = ((found["share"] + found["aligned"]) / 2) ** 4
        in_title = ((found["title share"] + found["title aligned"]) / 2) ** 4
        described = _DESCRIPTION_WEIGHT * _PRIOR_TRUST * found["description share"]
        doubt = (1 - anywhere * trust) * (1 - in_title * title_trust) * (1 - described)
        return found | {"score": 1 - doubt, "trust": trust, "title trust": title_trust}
