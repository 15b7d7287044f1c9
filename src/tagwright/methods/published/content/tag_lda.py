"""A topic model of the posts' sets of tags (Krestel, Fankhauser and Nejdl, 2009)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.linalg import dense_matmul
from tagwright.kernels.sparse import Csr
from tagwright.kernels.topic_models import gibbs_sweep, infer_topics
from tagwright.methods import base
from tagwright.methods.base import Card, Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.proposals import MAX_KNOWN_TAGS
from tagwright.methods.settings import Between, Settings

_CHAINS = 4
_SMOOTHING = 0.01
_QUERY_ROUNDS = 8


class TagLdaSettings(Settings):
    topics: Annotated[int, Between(20, 400, log=True)] = Field(
        100, ge=1, le=10_000, description="How many topics there are."
    )
    mixing: Annotated[float, Between(0.05, 5.0, log=True)] = Field(
        0.5,
        ge=0.001,
        le=1000,
        description="The higher, the more readily one post's tags span several topics.",
    )
    passes: int = Field(100, ge=1, le=10_000, description="How often training visits each post.")


@dataclass(frozen=True)
class Topics:
    """One sampler's result."""

    chances: Annotated[Floats, Stored("chances")]
    """(topics, tags), each row summing to 1."""
    shares: Annotated[Floats, Stored("shares")]
    """By topic: its share of all uses of tags."""

    @classmethod
    def sampled(
        cls, tags: Csr, settings: TagLdaSettings, random: np.random.Generator, advance: Callable[[int], None]
    ) -> Self:
        topics = random.integers(settings.topics, size=len(tags.indices), dtype=np.int32)
        counts, mean = (np.zeros((tags.width, settings.topics), np.float32) for _ in range(2))
        np.add.at(counts, (tags.indices, topics), 1)
        averaged = range(settings.passes * 3 // 4, settings.passes)
        for done in range(settings.passes):
            lots = random.random(len(topics), np.float32)
            gibbs_sweep(tags, topics, counts, lots, settings.mixing / settings.topics, _SMOOTHING)
            if done in averaged:
                mean += counts
            advance(1)
        mean /= len(averaged)
        mean += _SMOOTHING
        sizes = mean.sum(0)
        return cls(np.ascontiguousarray((mean / sizes).T), sizes / sizes.sum())

    def predict(self, known: Ids, mixing: float) -> Floats:
        mixes = np.empty((len(known), len(self.shares)), np.float32)
        infer_topics(known, self.chances, self.shares * np.float32(mixing), _QUERY_ROUNDS, mixes)
        return dense_matmul(mixes / mixes.sum(1, keepdims=True), self.chances)


@dataclass(frozen=True)
class TagLda(ExhaustiveMethod):
    name = "tag-lda"
    summary = "Finds the topics of the known tags, and suggests those topics' other tags."
    card = Card(
        "Choose it to complete a few known tags, also with tags that were never seen beside them. It ignores "
        "the text, and with no tag known it suggests the commonest. Where each tag has many posts, "
        "`co-occurrence` is about as accurate, and quicker.",
        "Krestel, Fankhauser and Nejdl, 2009: Latent Dirichlet allocation for tag recommendation",
        (
            "A document is one post's tags. All of its topics count, each by its share.",
            f"The scores are the mean of {_CHAINS} independent Gibbs samplers, which run side by side.",
            "A query's topics are inferred without sampling, from a prior that favours large topics.",
        ),
    )
    Settings = TagLdaSettings
    needs = (base.SEVERAL_TAGS,)

    settings: TagLdaSettings
    chains: Annotated[tuple[Topics, ...], Stored("chains")]

    @classmethod
    def footprint(cls, dataset: Dataset, settings: TagLdaSettings, runtime: Runtime) -> Footprint:
        tables = _CHAINS + 3 * min(runtime.threads, _CHAINS)
        return Footprint(4 * tables * settings.topics * dataset.tags.width, "lower the setting topics")

    @classmethod
    def fit(cls, dataset: Dataset, settings: TagLdaSettings, runtime: Runtime) -> Self:
        with runtime.progress("Sampling topics", _CHAINS * settings.passes) as advance:
            chains = runtime.map(
                lambda chain: Topics.sampled(dataset.tags, settings, runtime.random(chain), advance),
                range(_CHAINS),
            )
        return cls(settings, tuple(chains))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        known = queries.known.padded(MAX_KNOWN_TAGS)
        first, *others = (chain.predict(known, self.settings.mixing) for chain in self.chains)
        scores = sum(others, first) / np.float32(len(self.chains))
        scores[queries.known.entry_rows(), queries.known.indices] = 0
        return {"score": scores}
