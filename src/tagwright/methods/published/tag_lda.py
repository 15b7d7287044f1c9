"""Latent Dirichlet allocation (LDA) for tag recommendation (Krestel, Fankhauser and Nejdl, 2009).

The paper treats each set of tags as a document of a topic model, infers the topics of a post's known tags,
and recommends those topics' other tags. Here every topic counts by its share, and several Gibbs samplers are
averaged.
"""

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
from tagwright.methods.base import SEVERAL_TAGS, Card, ExhaustiveMethod, Footprint, ScoreTables
from tagwright.methods.proposals import MAX_KNOWN_TAGS
from tagwright.methods.settings import Between, Settings

_N_CHAINS = 4
_BETA = 0.01
"""The Dirichlet prior on each topic's tags."""
_QUERY_ROUNDS = 8


class TagLdaSettings(Settings):
    topics: Annotated[int, Between(20, 400, log=True)] = Field(
        100, ge=1, le=10_000, description="How many topics there are."
    )
    mixing: Annotated[float, Between(0.05, 5.0, log=True)] = Field(
        0.5,
        ge=0.001,
        le=1000,
        description="The total Dirichlet prior on a post's topics. A higher value lets its tags span more.",
    )
    passes: int = Field(100, ge=1, le=10_000, description="How often training visits each post.")


@dataclass(frozen=True)
class TopicModel:
    """The result of one chain of Gibbs sampling.

    Attributes:
        emissions: (n_topics, n_tags) float32, P(tag | topic).
        prior: (n_topics,) float32, each topic's share of all uses of tags.
    """

    emissions: Annotated[Floats, Stored("chances")]
    prior: Annotated[Floats, Stored("shares")]

    @classmethod
    def fit(
        cls, tags: Csr, settings: TagLdaSettings, random: np.random.Generator, advance: Callable[[int], None]
    ) -> Self:
        """Run one chain, and average its counts over the last quarter of the passes."""
        topics = random.integers(settings.topics, size=len(tags.indices), dtype=np.int32)
        counts, mean = (np.zeros((tags.width, settings.topics), np.float32) for _ in range(2))
        np.add.at(counts, (tags.indices, topics), 1)
        n_burn_in = settings.passes * 3 // 4
        for sweep in range(settings.passes):
            uniforms = random.random(len(topics), np.float32)
            gibbs_sweep(tags, topics, counts, uniforms, settings.mixing / settings.topics, _BETA)
            if sweep >= n_burn_in:
                mean += counts
            advance(1)
        mean /= settings.passes - n_burn_in
        mean += _BETA
        sizes = mean.sum(0)
        return cls(np.ascontiguousarray((mean / sizes).T), sizes / sizes.sum())

    def predict(self, known: Ids, mixing: float) -> Floats:
        """Return (n_queries, n_tags) probabilities, given each query's `known` tags, padded with -1."""
        mixtures = np.empty((len(known), len(self.prior)), np.float32)
        infer_topics(known, self.emissions, self.prior * np.float32(mixing), _QUERY_ROUNDS, mixtures)
        return dense_matmul(mixtures / mixtures.sum(1, keepdims=True), self.emissions)


@dataclass(frozen=True)
class TagLda(ExhaustiveMethod):
    name = "tag-lda"
    summary = "Finds the topics of the known tags, and suggests those topics' other tags."
    card = Card(
        when_to_use="Choose it to complete a few known tags, even with tags that were never seen beside "
        "them. It ignores the text, and with no tag known it suggests the commonest. Where each tag has many "
        "posts, `co-occurrence` is about as accurate, and quicker.",
        paper="Krestel, Fankhauser and Nejdl, 2009: Latent Dirichlet allocation for tag recommendation",
        departures=(
            "A document is one post's tags. All of its topics count, each by its share.",
            f"The scores are the mean of {_N_CHAINS} independent Gibbs samplers, which run in parallel.",
            "A query's topics are inferred without sampling, from a prior that favours large topics.",
        ),
    )
    Settings = TagLdaSettings
    needs = (SEVERAL_TAGS,)
    reads_known_tags = True
    needs_known_tags = True

    settings: TagLdaSettings
    chains: Annotated[tuple[TopicModel, ...], Stored("chains")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: TagLdaSettings, runtime: Runtime) -> Self:
        with runtime.progress("Sampling topics", _N_CHAINS * settings.passes) as advance:
            chains = runtime.map(
                lambda chain: TopicModel.fit(dataset.tags, settings, runtime.random(chain), advance),
                range(_N_CHAINS),
            )
        return cls(settings, tuple(chains))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        known = queries.known.padded(MAX_KNOWN_TAGS)
        first, *others = (chain.predict(known, self.settings.mixing) for chain in self.chains)
        scores = sum(others, first) / np.float32(len(self.chains))
        scores[queries.known.entry_rows(), queries.known.indices] = 0
        return {"score": scores}

    @classmethod
    def footprint(cls, dataset: Dataset, settings: TagLdaSettings, runtime: Runtime) -> Footprint:
        n_tables = _N_CHAINS + 3 * min(runtime.threads, _N_CHAINS)
        return Footprint(4 * n_tables * settings.topics * dataset.tags.width, "lower the setting topics")
