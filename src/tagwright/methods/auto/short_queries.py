"""The lowest scores of short queries: empty ones, and those with known tags but few known terms.

The ranker learns from whole posts, and takes such a query for gibberish. Counting tags does better.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.strings import Strings
from tagwright.features.media.base import has_readable_media
from tagwright.kernels.top_k import Pairs
from tagwright.methods.fields import FIELDS, has_shared_items
from tagwright.methods.proposals import MAX_KNOWN_TAGS, split_tables
from tagwright.methods.sources.popularity import CoOccurrence

_ENOUGH_TERMS = 24
"""The counts' weight falls from 1 with no known term to 0 with this many, which is about eight words."""
_SMOOTHING = 4
"""Each tag counts as if it were on this many more posts, which have the other tags as often as any post."""


@dataclass(frozen=True)
class ShortQueries:
    """What it takes to find the short queries, and to score them from the counts of `co-occurrence`."""

    context_fields: Annotated[Strings, Stored("context_fields")]
    """Those in which the training posts differ. A query that has one of them is not empty."""
    n_posts: Annotated[int, Stored("posts")]

    @classmethod
    def fit(cls, dataset: Dataset) -> Self | None:
        """Return `None` if tags go less by words than by other fields, as the ranker then needs no words."""
        posts = dataset.posts
        if not posts.has_text() or has_shared_items(posts):
            return None
        fields = [field for field in (*FIELDS, "lang") if len(set(posts.strings(field))) > 1]
        return cls(Strings.build(fields), len(dataset))

    def find_min_scores(self, counts: CoOccurrence, queries: Dataset, pairs: Pairs) -> Floats | None:
        """Return the least that each pair may score, or `None` if no query is short."""
        n_terms, enough = queries.views["tfidf"].lengths(), _ENOUGH_TERMS if len(queries.known.indices) else 1
        if min(n_terms.tolist(), default=enough) >= enough:
            return None
        columns = map(queries.posts.strings, ("title", "text", *self.context_fields))
        is_empty = [not any(map(str.strip, fields)) for fields in zip(*columns, strict=True)]
        is_short = ((queries.known.lengths() > 0) | is_empty) & ~has_readable_media(queries)
        weights = (is_short * (1 - n_terms / _ENOUGH_TERMS).clip(0)).astype(np.float32)
        return weights[pairs.rows] * self._count(counts, queries, pairs) if weights.any() else None

    def _count(self, counts: CoOccurrence, queries: Dataset, pairs: Pairs) -> Floats:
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
