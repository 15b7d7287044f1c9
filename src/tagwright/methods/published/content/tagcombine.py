"""Three simple taggers, averaged (TagCombine; Xia and others, 2013)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.errors import SettingsError
from tagwright.kernels.linalg import sparse_matmul
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, normalise_rows
from tagwright.methods import base
from tagwright.methods.base import Card, Footprint
from tagwright.methods.exhaustive import ExhaustiveMethod, ScoreTables
from tagwright.methods.published.content.counting import joint_counts, meetings, summing_to
from tagwright.methods.published.content.lexicon import Lexicon
from tagwright.methods.published.content.naive_bayes import NaiveBayes
from tagwright.methods.settings import Between, Settings

_SMOOTHING_POSTS = 100
_WITNESSES = 10
_SEARCH_BUDGET = 100_000
_PRIOR_POSTS = 3
"""As if each word were in this many more posts, without tags."""
_AFFINITY_POWER = 3
"""Without it, the many words that say little drown the few that say much."""
_LEAST_AFFINITY = 1e-5

Weight = Annotated[float, Between(0.0, 1.0)]


class TagCombineSettings(Settings):
    bayes_weight: Weight = Field(1, ge=0, le=1000, description="The weight of naive Bayes in the mean.")
    neighbours_weight: Weight = Field(1, ge=0, le=1000, description="The weight of the similar posts' tags.")
    words_weight: Weight = Field(1, ge=0, le=1000, description="The weight of single words' ties to tags.")
    neighbours: Annotated[int, Between(10, 200, log=True)] = Field(
        50, ge=1, le=1000, description="How many similar posts vote."
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        settings = super().parse(values)
        if not settings.bayes_weight + settings.neighbours_weight + settings.words_weight:
            raise SettingsError("the three weights are all 0; raise one of them")
        return settings


@dataclass(frozen=True)
class TagCombine(ExhaustiveMethod):
    name = "tagcombine"
    summary = "The mean of naive Bayes, the tags of similar posts, and each word's ties to tags."
    card = Card(
        "Choose it as a baseline for text that needs only counting, and trains in seconds. `label-tree` is "
        "more accurate. Its model grows with every pair of a word and a tag that share a post.",
        "Xia, Lo, Wang and Zhou, 2013: Tag recommendation in software information sites",
        (
            "The three parts are our recollection of the paper. All read the [usual features](features.md).",
            "The weights are equal unless set. `tune` searches them, in place of the paper's own search.",
            "Naive Bayes is smoothed towards the average post, and its odds are tempered and sum to 1.",
            "The search for similar posts reads only the strongest entries of its index.",
            "A word's tie to a tag is the cubed share of the word's posts that have the tag, and counts by "
            "the word's weight. The share of the tag's posts that have the word would need a stop list.",
        ),
    )
    Settings = TagCombineSettings
    views = ("tfidf",)
    counts_features = True
    needs = (base.CONTENT,)

    settings: TagCombineSettings
    lexicon: Annotated[Lexicon, Stored("lexicon")]
    bayes: Annotated[NaiveBayes, Stored("bayes")]
    index: Annotated[Csr, Stored("index")]
    """(words, training posts)"""
    tags: Annotated[Csr, Stored("tags")]
    ties: Annotated[Csr, Stored("ties")]
    """(words, tags): minus the logarithm of the chance that the word does not bring the tag."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: TagCombineSettings, runtime: Runtime) -> Footprint:
        features = dataset.views["tfidf"]
        pairs = min(meetings(features, dataset.tags) / 2, features.width * dataset.tags.width)
        return Footprint(45 * pairs + 40 * len(features.indices), "use label-tree, or fewer posts")

    @classmethod
    def fit(cls, dataset: Dataset, settings: TagCombineSettings, runtime: Runtime) -> Self:
        lexicon = Lexicon.of(dataset.views["tfidf"])
        words = _words_of(dataset, lexicon)
        smoothing = min(_SMOOTHING_POSTS, 1 + len(dataset) / 10)
        bayes = NaiveBayes.of(words, dataset.tags, smoothing, runtime, against_rest=True)
        return cls(
            settings,
            lexicon,
            bayes,
            build_inverted_index(words),
            dataset.tags,
            _ties(words, dataset.tags, runtime),
        )

    def score_tables(self, queries: Dataset) -> ScoreTables:
        words, settings = _words_of(queries, self.lexicon), self.settings
        parts = {
            "bayes": self.bayes.chances(words, _WITNESSES),
            "neighbours": sparse_matmul(self._voters(words), self.tags),
            "words": -np.expm1(-sparse_matmul(words, self.ties)),
        }
        weights = settings.bayes_weight, settings.neighbours_weight, settings.words_weight
        weighted = (
            weight / sum(weights) * part for weight, part in zip(weights, parts.values(), strict=True)
        )
        return parts | {"score": sum(weighted, np.zeros_like(parts["bayes"]))}

    def _voters(self, words: Csr) -> Csr:
        """(queries, training posts), with equal votes that sum to 1."""
        similar = search_index(self.index, words, _SEARCH_BUDGET, self.settings.neighbours).ids
        rows, places = np.nonzero(similar >= 0)
        return summing_to(1, Csr.from_pairs(rows, similar[rows, places], words.height, self.tags.height))


def _words_of(posts: Dataset, lexicon: Lexicon) -> Csr:
    return normalise_rows(lexicon.counts(posts.views["tfidf"]), len(lexicon))


def _ties(words: Csr, tags: Csr, runtime: Runtime) -> Csr:
    present = words._replace(values=np.ones_like(words.values))
    joint = joint_counts(present, tags, runtime, "Tying words to tags")
    shares = joint.values / (words.column_counts() + _PRIOR_POSTS)[joint.entry_rows()]
    affinities = shares**_AFFINITY_POWER
    return joint._replace(values=-np.log1p(-affinities).astype(np.float32)).where(
        affinities > _LEAST_AFFINITY
    )
