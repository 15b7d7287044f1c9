"""Tags as topics, each of which may also write its own name (Tag2Word; Wu and others, 2016)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Array, Floats, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import pack_sparse_pairs
from tagwright.core.runtime import Runtime
from tagwright.features.counts import Counts
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.topic_models import expectation_step, find_emission_entries, infer_mixtures
from tagwright.methods import base
from tagwright.methods.base import Card, Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.published.content.counting import joint_counts, meetings, summing_to
from tagwright.methods.published.content.lexicon import Lexicon
from tagwright.methods.settings import Between, Settings

_POSTS_PER_JOB = 8192
_WORTH_A_JOB = 1024
_FIRST_NAMING = 0.3
"""The share of a tag's words that are taken for its own name, until the posts say otherwise."""
_NAMING_WORDS = 300
"""How many words that first guess is worth."""
_MIX_SMOOTHING = 0.1
_WORD_SMOOTHING = 300
"""As if each tag had written this many more words, of no kind. A small corpus gets fewer."""
_LEAST_WORDS = 0.05
"""A tag that wrote less of a word is not stored with it."""
_QUERY_ROUNDS = 2
"""With more, rare tags that fit a few words closely take over."""
_TINY = 1e-30


class Tag2WordSettings(Settings):
    names: bool = Field(True, description="Whether a tag may write its own name.")
    background: Annotated[float, Between(0.3, 0.97)] = Field(
        0.7, ge=0.01, le=0.999, description="The share of all words that no tag is expected to account for."
    )
    passes: Annotated[int, Between(2, 30, log=True)] = Field(
        10, ge=1, le=200, description="How often training visits each post."
    )


@dataclass(frozen=True)
class Tag2Word(ExhaustiveMethod):
    name = "tag2word"
    summary = "Explains a text as a mix of tags, each of which writes its typical words or its own name."
    card = Card(
        "Choose it where tags are often words of the text, as on question-and-answer sites. It is small and "
        "quick, and finds a listed tag by its name though no post has it. `auto` is more accurate.",
        "Wu, Yao, Xu, Tong and Lu, 2016: Tag2Word: using tags to generate words for content based tag "
        "recommendation",
        (
            "The formulas and their fitting by expectation-maximisation are our own completion.",
            "A fixed background topic takes the place of a stop list.",
            f"A new text's mix of tags starts from their popularity, and gets only {_QUERY_ROUNDS} rounds.",
        ),
    )
    Settings = Tag2WordSettings
    views = ("counts",)
    needs = (base.TAG_NAMES,)

    settings: Tag2WordSettings
    lexicon: Annotated[Lexicon, Stored("lexicon")]
    emissions: Annotated[Csr, Stored("emissions")]
    """(words, tags): the chance that the tag writes the word, by either route."""
    background: Annotated[Floats, Stored("background")]
    """By word: its chance by no tag, times the odds that no tag writes a word."""
    prior: Annotated[Floats, Stored("prior")]
    """By tag, summing to 1."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: Tag2WordSettings, runtime: Runtime) -> Footprint:
        pairs = meetings(dataset.views["counts"], dataset.tags)
        return Footprint(50 * pairs, "use label-tree, or fewer posts")

    @classmethod
    def fit(cls, dataset: Dataset, settings: Tag2WordSettings, runtime: Runtime) -> Self:
        texts, names = dataset.views["counts"], Counts().of_texts(dataset.vocabulary.names)
        lexicon = Lexicon.of(texts, names)
        counts, spellings = lexicon.counts(texts), summing_to(1, lexicon.counts(names)).transpose()
        uses = np.bincount(counts.indices, counts.values, counts.width) + 1
        background = (uses / uses.sum() * settings.background / (1 - settings.background)).astype(np.float32)
        emissions = _learn(counts, dataset.tags, spellings, background, settings, runtime)
        posts = dataset.tags.column_counts() + 1
        return cls(settings, lexicon, emissions, background, (posts / posts.sum()).astype(np.float32))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        counts = self.lexicon.counts(queries.views["counts"])
        mixes = np.empty((len(queries), len(self.prior)), np.float32)
        infer_mixtures(counts, self.emissions, self.background, self.prior, _QUERY_ROUNDS, mixes)
        return {"score": mixes}


def _learn(
    counts: Csr, tags: Csr, spellings: Csr, background: Floats, settings: Tag2WordSettings, runtime: Runtime
) -> Csr:
    """The emissions. `spellings` is (words, tags): each word's share of the tag's name."""
    joint = joint_counts(counts, tags, runtime, "Counting words by tag")
    cells = Csr.from_scipy(joint.to_scipy() + spellings.to_scipy())
    spelt = np.zeros_like(cells.values)
    spelt[pack_sparse_pairs(cells).searchsorted(pack_sparse_pairs(spellings))] = spellings.values
    smoothing = min(_WORD_SMOOTHING, 1 + counts.values.sum() / 100)

    def typical_chances(written: Array) -> Array:
        return written / (np.bincount(cells.indices, written, cells.width) + smoothing)[cells.indices]

    first_naming = naming = _FIRST_NAMING * settings.names
    sharing, written, mixes = _Sharing.of(counts, tags, cells, background), cells.values - spelt, tags
    with runtime.progress("Sharing words among tags", settings.passes) as advance:
        for _ in range(settings.passes):
            by_name = naming * spelt
            chances = ((1 - naming) * typical_chances(written) + by_name).astype(np.float32)
            shared, mixes = sharing.run(mixes, chances, runtime)
            named = shared * np.minimum(by_name / np.maximum(chances, _TINY), 1)
            naming = (named.sum() + first_naming * _NAMING_WORDS) / (shared.sum() + _NAMING_WORDS)
            written = shared - named
            advance(1)
    chances = (1 - naming) * typical_chances(written) * (written > _LEAST_WORDS) + naming * spelt
    return cells._replace(values=chances.astype(np.float32)).where(chances > 0)


@dataclass(frozen=True)
class _Sharing:
    """The expectation step: each word of a post is shared among the post's tags and the background."""

    counts: Csr
    background: Floats
    cells: Indices
    """For each post, each of its words and each of its tags: their entry of the emissions."""
    starts: Offsets
    """Of each post in `cells`."""

    @classmethod
    def of(cls, counts: Csr, tags: Csr, emissions: Csr, background: Floats) -> Self:
        starts = to_offsets(counts.lengths() * tags.lengths())
        cells = np.empty(starts[-1], np.uint32)
        find_emission_entries(counts, tags, emissions, cells)
        return cls(counts, background, cells, starts)

    def run(self, mixes: Csr, chances: Floats, runtime: Runtime) -> tuple[Array, Csr]:
        """How many words go to each entry of the emissions, and to each tag of each post."""
        mixes, shares = summing_to(1, mixes), np.empty(len(self.cells), np.float32)

        def share(rows: range) -> Floats:
            own, met = mixes.slice(rows), slice(self.starts[rows.start], self.starts[rows.stop])
            counts, totals = self.counts.slice(rows), np.full_like(own.values, _MIX_SMOOTHING)
            expectation_step(counts, own, self.cells[met], chances, self.background, shares[met], totals)
            return totals

        totals = runtime.map(share, runtime.chunks(mixes.height, _POSTS_PER_JOB, _WORTH_A_JOB))
        return np.bincount(self.cells, shares, len(chances)), mixes._replace(values=np.concatenate(totals))
