"""Tag2Word (Wu, Yao, Xu, Tong and Lu, 2016), a topic model whose topics are the tags.

Each word of a post comes from one of the post's tags, either from that tag's distribution over words or from
the tag's own name:

    P(word | tag) = (1 - name_share) * topic(word | tag) + name_share * name(word | tag)

A new text's tags are ranked by their shares in the mixture that explains it. The fitting by
expectation-maximisation (EM) is our own completion, and a background topic replaces a stop list.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Floats, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import pack_sparse_pairs
from tagwright.core.runtime import Runtime
from tagwright.features.words import CountsView
from tagwright.kernels.sparse import Csr
from tagwright.kernels.topic_models import expectation_step, find_emission_entries, infer_mixtures
from tagwright.methods.base import TAG_NAMES, Card, ExhaustiveMethod, Footprint, ScoreTables
from tagwright.methods.published.content.word_counts import (
    WordIndex,
    count_by_class,
    count_triples,
    l1_normalise,
)
from tagwright.methods.settings import Between, Settings

_MIN_POSTS_PER_JOB, _MAX_POSTS_PER_JOB = 1024, 8192
_PRIOR_NAME_SHARE, _PRIOR_NAME_WORDS = 0.3, 300
"""The first guess at `name_share`, and how many observed words that guess is worth."""
_MIXTURE_SMOOTHING = 0.1
_TOPIC_SMOOTHING = 300
"""This is added to each tag's total count of words. A small corpus gets less."""
_MIN_EXPECTED_COUNT = 0.05
"""A word with a lower expected count under a tag is not stored for it."""
_QUERY_ROUNDS = 2
"""With more rounds, rare tags that fit a few words closely take over."""
_TINY = 1e-30


class Tag2WordSettings(Settings):
    names: bool = Field(True, description="Whether a tag may generate the words of its own name.")
    background: Annotated[float, Between(0.3, 0.97)] = Field(
        0.7, ge=0.01, le=0.999, description="The share of all words that no tag is expected to account for."
    )
    passes: Annotated[int, Between(2, 30, log=True)] = Field(
        10, ge=1, le=200, description="How often training visits each post."
    )


@dataclass(frozen=True)
class Tag2Word(ExhaustiveMethod):
    name = "tag2word"
    summary = "Models a text as a mixture of tags, each of which generates its typical words or its own name."
    card = Card(
        when_to_use="Choose it where tags are often words of the text, as on question-and-answer sites. It "
        "is small and quick, and finds a listed tag by its name even if no post has it. `auto` is more "
        "accurate.",
        paper="Wu, Yao, Xu, Tong and Lu, 2016: Tag2Word: using tags to generate words for content based tag "
        "recommendation",
        departures=(
            "The formulas and their fitting by expectation-maximisation are our own completion.",
            "A fixed background topic takes the place of a stop list.",
            f"A new text's mixture starts from the tags' popularity, and gets only {_QUERY_ROUNDS} rounds.",
        ),
    )
    Settings = Tag2WordSettings
    views = ("counts",)
    needs = (TAG_NAMES,)

    settings: Tag2WordSettings
    words: Annotated[WordIndex, Stored("lexicon")]
    emissions: Annotated[Csr, Stored("emissions")]
    """(n_words, n_tags), P(word | tag)."""
    background: Annotated[Floats, Stored("background")]
    """(n_words,), P(word | background) times the odds that a word comes from the background."""
    prior: Annotated[Floats, Stored("prior")]
    """(n_tags,), P(tag)."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Tag2WordSettings, runtime: Runtime) -> Self:
        texts, names = dataset.views["counts"], CountsView().encode_texts(dataset.vocabulary.names)
        words = WordIndex.fit(texts, names)
        counts, name_emissions = words.count(texts), l1_normalise(words.count(names)).transpose()
        totals = np.bincount(counts.indices, counts.values, counts.width) + 1
        background = totals / totals.sum() * settings.background / (1 - settings.background)
        background = background.astype(np.float32)
        emissions = _fit_emissions(counts, dataset.tags, name_emissions, background, settings, runtime)
        tag_counts = dataset.tags.column_counts() + 1
        return cls(settings, words, emissions, background, (tag_counts / tag_counts.sum()).astype(np.float32))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        counts = self.words.count(queries.views["counts"])
        mixtures = np.empty((len(queries), len(self.prior)), np.float32)
        infer_mixtures(counts, self.emissions, self.background, self.prior, _QUERY_ROUNDS, mixtures)
        return {"score": mixtures}

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Tag2WordSettings, runtime: Runtime) -> Footprint:
        n_triples = count_triples(dataset.views["counts"], dataset.tags)
        return Footprint(50 * n_triples, "use label-tree, or fewer posts")


def _fit_emissions(
    counts: Csr,
    tags: Csr,
    name_emissions: Csr,
    background: Floats,
    settings: Tag2WordSettings,
    runtime: Runtime,
) -> Csr:
    """Return P(word | tag), by EM. `name_emissions` is each word's share of each tag's name."""
    joint = count_by_class(counts, tags, runtime, "Counting words by tag")
    # The arrays below have a value for each entry of this (n_words, n_tags) pattern.
    pattern = Csr.from_scipy(joint.to_scipy() + name_emissions.to_scipy())
    name_probs = np.zeros_like(pattern.values)
    name_entries = pack_sparse_pairs(pattern).searchsorted(pack_sparse_pairs(name_emissions))
    name_probs[name_entries] = name_emissions.values
    smoothing = min(_TOPIC_SMOOTHING, 1 + counts.values.sum() / 100)

    def topic_probs(expected: Array) -> Array:
        tag_totals = np.bincount(pattern.indices, expected, pattern.width) + smoothing
        probs: Array = expected / tag_totals[pattern.indices]
        return probs

    prior_share = name_share = _PRIOR_NAME_SHARE * settings.names
    e_step = _ExpectationStep(counts, tags, pattern, background)
    from_topics, mixtures = pattern.values - name_probs, tags
    with runtime.progress("Sharing words among tags", settings.passes) as advance:
        for _ in range(settings.passes):
            by_name = name_share * name_probs
            probs = ((1 - name_share) * topic_probs(from_topics) + by_name).astype(np.float32)
            expected, mixtures = e_step.run(mixtures, probs, runtime)
            from_names = expected * np.minimum(by_name / np.maximum(probs, _TINY), 1)
            n_from_names = from_names.sum() + prior_share * _PRIOR_NAME_WORDS
            name_share = n_from_names / (expected.sum() + _PRIOR_NAME_WORDS)
            from_topics = expected - from_names
            advance(1)
    is_kept = from_topics > _MIN_EXPECTED_COUNT
    probs = (1 - name_share) * topic_probs(from_topics) * is_kept + name_share * name_probs
    return pattern._replace(values=probs.astype(np.float32)).where(probs > 0)


class _ExpectationStep:
    """Shares each word of each training post among the post's tags and the background."""

    def __init__(self, counts: Csr, tags: Csr, pattern: Csr, background: Floats) -> None:
        self._counts, self._background = counts, background
        # Each (post, word, tag) triple has an entry of the pattern, which is looked up once for all passes.
        self._indptr = to_offsets(counts.lengths() * tags.lengths())
        self._entries = np.empty(self._indptr[-1], np.uint32)
        find_emission_entries(counts, tags, pattern, self._entries)

    def run(self, mixtures: Csr, emissions: Floats, runtime: Runtime) -> tuple[Array, Csr]:
        """Return the expected count of each entry of the pattern, and of each tag of each post."""
        mixtures, expected = l1_normalise(mixtures), np.empty(len(self._entries), np.float32)

        def run_batch(posts: range) -> Floats:
            counts, batch = self._counts.slice(posts), mixtures.slice(posts)
            triples = slice(self._indptr[posts.start], self._indptr[posts.stop])
            entries, totals = self._entries[triples], np.full_like(batch.values, _MIXTURE_SMOOTHING)
            expectation_step(counts, batch, entries, emissions, self._background, expected[triples], totals)
            return totals

        batches = runtime.chunks(mixtures.height, _MAX_POSTS_PER_JOB, _MIN_POSTS_PER_JOB)
        tag_totals = np.concatenate(runtime.map(run_batch, batches))
        return np.bincount(self._entries, expected, len(emissions)), mixtures._replace(values=tag_totals)
