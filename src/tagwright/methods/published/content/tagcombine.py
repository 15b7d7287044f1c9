"""TagCombine (Xia, Lo, Wang and Zhou, 2013), a weighted mean of three simple taggers.

They are one-vs-rest naive Bayes, the tags of the most similar posts, and the affinity between single words
and tags. The paper searches for the three weights; here they are equal unless they are set or tuned.
"""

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
from tagwright.methods.base import CONTENT, Card, ExhaustiveMethod, Footprint, ScoreTables
from tagwright.methods.published.content.word_counts import (
    NaiveBayes,
    WordIndex,
    count_by_class,
    count_triples,
    l1_normalise,
)
from tagwright.methods.settings import Between, Settings

_EFFECTIVE_LENGTH = 10
_SEARCH_BUDGET = 100_000
_AFFINITY_SMOOTHING = 3
"""Each word is taken to be in this many more posts, which have no tags."""
_AFFINITY_POWER = 3
"""Without it, the many words that say little would outweigh the few that say much."""
_MIN_AFFINITY = 1e-5

Weight = Annotated[float, Between(0.0, 1.0)]


class TagCombineSettings(Settings):
    bayes_weight: Weight = Field(1, ge=0, le=1000, description="The weight of naive Bayes in the mean.")
    neighbours_weight: Weight = Field(1, ge=0, le=1000, description="The weight of the similar posts' tags.")
    words_weight: Weight = Field(1, ge=0, le=1000, description="The weight of the word-tag affinities.")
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
    summary = "Averages naive Bayes, the tags of similar posts, and each word's affinity to tags."
    card = Card(
        when_to_use="Choose it as a baseline for text that needs only counting, and trains in seconds. "
        "`label-tree` is more accurate. Its model grows with every pair of a word and a tag that share a "
        "post.",
        paper="Xia, Lo, Wang and Zhou, 2013: Tag recommendation in software information sites",
        departures=(
            "The three parts are our recollection of the paper. All read the usual TF-IDF features.",
            "The weights are equal unless set. `tune` searches them, in place of the paper's own search.",
            "Naive Bayes is smoothed towards the average post, and its odds are tempered and sum to 1.",
            "The search for similar posts reads only the strongest entries of its index.",
            "A word's affinity to a tag is the cubed share of the word's posts that have the tag, and counts "
            "by the word's weight. The share of the tag's posts that have the word would need a stop list.",
        ),
    )
    Settings = TagCombineSettings
    views = ("tfidf",)
    counts_features = True
    needs = (CONTENT,)

    settings: TagCombineSettings
    words: Annotated[WordIndex, Stored("lexicon")]
    bayes: Annotated[NaiveBayes, Stored("bayes")]
    index: Annotated[Csr, Stored("index")]
    """(n_words, n_posts), the inverted index of the training posts."""
    tags: Annotated[Csr, Stored("tags")]
    """(n_posts, n_tags), the tags of the training posts."""
    affinities: Annotated[Csr, Stored("ties")]
    """(n_words, n_tags), stored as -log(1 - affinity), so that a noisy-or of words is a sum."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: TagCombineSettings, runtime: Runtime) -> Self:
        words, tags = WordIndex.fit(dataset.views["tfidf"]), dataset.tags
        rows = _vectorise(dataset, words)
        bayes = NaiveBayes.fit(rows, tags, runtime, one_vs_rest=True)
        index = build_inverted_index(rows)
        return cls(settings, words, bayes, index, tags, _fit_affinities(rows, tags, runtime))

    def score_tables(self, queries: Dataset) -> ScoreTables:
        rows, settings = _vectorise(queries, self.words), self.settings
        parts = {
            "bayes": self.bayes.predict_proba(rows, _EFFECTIVE_LENGTH),
            "neighbours": sparse_matmul(self._find_neighbours(rows), self.tags),
            "words": -np.expm1(-sparse_matmul(rows, self.affinities)),
        }
        weights = settings.bayes_weight, settings.neighbours_weight, settings.words_weight
        score = np.zeros_like(parts["bayes"])
        for weight, part in zip(weights, parts.values(), strict=True):
            score += weight / sum(weights) * part
        return parts | {"score": score}

    @classmethod
    def footprint(cls, dataset: Dataset, settings: TagCombineSettings, runtime: Runtime) -> Footprint:
        features = dataset.views["tfidf"]
        n_pairs = min(count_triples(features, dataset.tags) / 2, features.width * dataset.tags.width)
        return Footprint(45 * n_pairs + 40 * len(features.indices), "use label-tree, or fewer posts")

    def _find_neighbours(self, rows: Csr) -> Csr:
        """Return the (n_queries, n_posts) votes of the most similar posts, which are equal and sum to 1."""
        posts = search_index(self.index, rows, _SEARCH_BUDGET, self.settings.neighbours).ids
        queries, ranks = np.nonzero(posts >= 0)
        return l1_normalise(Csr.from_pairs(queries, posts[queries, ranks], rows.height, self.tags.height))


def _vectorise(dataset: Dataset, words: WordIndex) -> Csr:
    return normalise_rows(words.count(dataset.views["tfidf"]), len(words))


def _fit_affinities(rows: Csr, tags: Csr, runtime: Runtime) -> Csr:
    present = rows._replace(values=np.ones_like(rows.values))
    joint = count_by_class(present, tags, runtime, "Counting words by tag")
    shares = joint.values / (rows.column_counts() + _AFFINITY_SMOOTHING)[joint.entry_rows()]
    affinities = shares**_AFFINITY_POWER
    logs = -np.log1p(-affinities).astype(np.float32)
    return joint._replace(values=logs).where(affinities > _MIN_AFFINITY)
