"""Scoring blank queries: those that offer at most some known tags, and no known term, media or context.

The ranker learns from posts with content, and takes a blank one for gibberish. Counting tags does better.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Mask, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.strings import Strings
from tagwright.features.media.base import has_readable_media
from tagwright.kernels.top_k import Pairs
from tagwright.methods.proposals import MAX_KNOWN_TAGS, split_tables
from tagwright.methods.sources.popularity import CoOccurrence

_CONTEXT_FIELDS = ("user", "item", "lang", "category")
_SMOOTHING = 4
"""Each tag counts as if it were on this many more posts, which have the other tags as often as any post."""
_WORD = re.compile(r"\w")


@dataclass(frozen=True)
class BlankQueries:
    """What it takes to find the blank queries, and to score them from the counts of `co-occurrence`."""

    context_fields: Annotated[Strings, Stored("context_fields")]
    """Those in which the training posts differ. Any other tells the model nothing."""
    n_posts: Annotated[int, Stored("posts")]

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        posts = dataset.posts
        fields = [
            field for field in _CONTEXT_FIELDS if posts.has(field) and len(set(posts.strings(field))) > 1
        ]
        return cls(Strings.build(fields), len(dataset))

    def find(self, queries: Dataset) -> Mask | None:
        """Return which of the queries are blank, or `None` if none is."""
        if 0 not in (n_terms := queries.views["tfidf"].lengths()).tolist():
            return None
        posts = queries.posts
        texts = zip(posts.strings("title"), posts.strings("text"), strict=True)
        # Unknown words alone may be gibberish, which no tag fits. Known tags show that the post is meant.
        is_meant = (queries.known.lengths() > 0) | [not _WORD.search(title + text) for title, text in texts]
        is_blank: Mask = (n_terms == 0) & is_meant & ~has_readable_media(queries)
        for field in self.context_fields:
            is_blank &= [not value for value in posts.strings(field)]
        return is_blank if is_blank.any() else None

    def score(self, counts: CoOccurrence, queries: Dataset, pairs: Pairs) -> Floats:
        """Return each pair's mean `P(tag | known tag)`, smoothed towards the share of posts with its tag."""
        known, shares = queries.known.padded(MAX_KNOWN_TAGS), counts.popularity.shares
        uses = shares[known] * (known >= 0) * self.n_posts
        weights = uses / (uses + _SMOOTHING) / np.maximum((uses > 0).sum(1, np.float32, keepdims=True), 1)
        beside_known = split_tables(counts.measure_affinity(known, weights, pairs))["sum"]
        overall = shares[pairs.columns] * (self.n_posts / (self.n_posts + _SMOOTHING))
        # NumPy's own sum would round differently as other queries widen the table.
        total = sum(weights.T, np.zeros(len(queries), np.float32))
        scores: Floats = beside_known + (1 - total[pairs.rows]) * overall
        return scores
