"""The `self-training` method: untagged posts that mention a tag show which other words go with it."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.features.text import TfidfConfig, TfidfView
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr
from tagwright.methods.algebra import tag_centroids
from tagwright.methods.base import TAG_NAMES, Card, Proposer, Role, is_small
from tagwright.methods.proposals import Proposal
from tagwright.methods.settings import Settings
from tagwright.methods.sources.word_match import WordIndex

_MIN_UNTAGGED_POSTS = 20
_MAX_POSTS = 3000
_MIN_MATCH = 0.2
"""A whole name that occurs once in a post's text just reaches this."""
_BUDGET = 40_000
_DEPTH = 100


@dataclass(frozen=True)
class SelfTraining(Proposer):
    """Centroids of the posts that mention each tag, whether or not anyone has tagged them."""

    name = "self-training"
    summary = "Learns each tag's words from the posts that mention its name. They need not be tagged."
    card = Card(
        "Choose it where there is a vocabulary and many posts, but few of them are tagged. A post is "
        "compared with the centroid of those that mention a tag, so it need not mention the tag itself. "
        "`auto` uses it given 20 untagged posts or more, and up to 10,000 tagged ones.",
    )
    role = Role(
        n_candidates=10,
        weight=0.2,
        suits=lambda dataset: is_small(dataset) and len(dataset.background) >= _MIN_UNTAGGED_POSTS,
    )
    needs = (TAG_NAMES,)
    needs_posts = False

    settings: Settings
    terms: Annotated[TfidfView, Stored("terms")]
    index: Annotated[Csr, Stored("index")]
    """(terms, tags): an inverted index of the centroids."""
    usual: Annotated[Floats, Stored("usual")]
    """(tags,): the mean cosine between a post and each centroid."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        parts = (dataset.background, dataset.posts)
        posts = Posts.concatenate([part.sample(_MAX_POSTS, runtime.random()) for part in parts])
        posts = posts.take(range(min(len(posts), _MAX_POSTS)))
        terms, features = TfidfView.fit_posts(posts, TfidfConfig(small_corpus=0), runtime.quiet())
        matches = WordIndex.build(dataset.vocabulary).match_all(posts, runtime)
        mentions = matches.where(matches.values >= _MIN_MATCH).transpose()
        centroids = tag_centroids(features, mentions, runtime.quiet())
        mean = np.bincount(features.indices, features.values, features.width) / max(len(posts), 1)
        usual = np.bincount(
            centroids.entry_rows(), centroids.values * mean[centroids.indices], centroids.height
        )
        return cls(settings, terms, build_inverted_index(centroids), usual.astype(np.float32))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        nearest = search_index(
            self.index, self.terms.vectorize(queries.posts, runtime), _BUDGET, max(k, _DEPTH)
        )
        # A tag that many posts mention has a centroid that is near to all of them.
        lifts = np.maximum(nearest.scores - self.usual[nearest.ids], 0)
        ranking = Ranking.sorted(np.where(lifts > 0, nearest.ids, np.int32(-1)), lifts).cut(k)
        return Proposal.from_ranking(ranking)
