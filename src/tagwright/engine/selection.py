"""Each post's best tags among those that may be suggested for it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tagwright.arrays import Floats, Ids, Mask
from tagwright.core.dataset import Dataset
from tagwright.core.posts import EXCLUDED, Posts
from tagwright.core.ranking import PADDING, Ranking
from tagwright.core.runtime import Runtime
from tagwright.engine.choice import Choice
from tagwright.feedback.overlay import Overlay
from tagwright.kernels.sparse import Csr
from tagwright.storage.model import Model

BATCH_POSTS = 16_384
BATCH_CELLS = 1 << 21
"""The most ranked tags that one batch may hold, so that a large k makes for small batches."""
SCORED_CELLS = 1 << 17
"""The most (post, tag) pairs that are scored at once. A method may gather a hundred numbers for each."""


class Selector:
    """Ranks with a model, and removes the tags that are not allowed before the cut at k."""

    def __init__(self, model: Model, overlay: Overlay | None, cold: bool = False) -> None:
        """If `cold`, known tags are removed as ever, but the method is not told of them."""
        self.model = model
        self.method = overlay or model.method
        self._cold = cold
        self._size = len(model.vocabulary)
        self._any_deprecated = bool(model.vocabulary.deprecated.any())

    def batches(self, posts: Posts, choice: Choice) -> Iterator[Posts]:
        """Without their tags."""
        spare = len(choice.exclude) + max(map(len, posts.tag_lists("known")), default=0)
        spare += max(map(len, posts.tag_lists(EXCLUDED)), default=0)
        step = max(1, min(BATCH_POSTS, BATCH_CELLS // min(choice.k + spare, self._size)))
        if choice.explain:
            step = 1  # Each takes long enough to be a step of the progress.
        return _cut_up(posts.without("tags"), step)

    def select(self, posts: Posts, choice: Choice, runtime: Runtime) -> Ranking:
        """For posts without their tags. The ranking is no wider than the number of tags."""
        k = min(choice.k, self._size)
        if choice.only is not None:
            return self._among(posts, choice.only, k, runtime)
        queries = self.queries(posts, runtime)
        if not len(choice.exclude) and not len(queries.known.indices) and not self._any_deprecated:
            return self.method.rank(queries, k, runtime)
        spare = len(choice.exclude) + int(queries.known.lengths().max())
        return self._allowed(queries, k, k + spare, self._barred(choice.exclude), runtime)

    def queries(self, posts: Posts, runtime: Runtime) -> Dataset:
        return Dataset.encode(posts, self.model.vocabulary, self.model.views.compute(posts, runtime))

    def scored(self, posts: Posts, tags: Ids, runtime: Runtime) -> Iterator[tuple[Dataset, Floats]]:
        """Runs of the posts, each with its (posts, tags) scores."""
        # A method that cannot score chosen tags ranks all of them.
        step = min(SCORED_CELLS // len(tags), 8 * BATCH_CELLS // self._size)
        for run in _cut_up(posts, max(step, 1)):
            queries = self.queries(run, runtime)
            yield queries, self.method.score(queries, tags, runtime)

    def filtered(self, posts: Posts, choice: Choice, runtime: Runtime) -> Ranking:
        """`select`, without the pairs of a benchmark's filter file, of which the method is not told."""
        if not posts.has(EXCLUDED):
            return self.select(posts, choice, runtime)
        excluded = self.model.vocabulary.encode(posts.tag_lists(EXCLUDED))
        ranking = self.select(posts, choice._replace(k=choice.k + int(excluded.lengths().max())), runtime)
        return ranking.drop(ranking.found_in(excluded)).cut(min(choice.k, self._size))

    def _among(self, posts: Posts, tags: Ids, k: int, runtime: Runtime) -> Ranking:
        if not len(tags):
            return Ranking.empty(len(posts), k)
        parts = []
        for queries, scores in self.scored(posts, tags, runtime):
            unsorted = Ranking(np.broadcast_to(tags, scores.shape), scores)
            parts.append(unsorted.drop(unsorted.found_in(queries.known)).cut(k))
        return Ranking.stack(parts)

    def _barred(self, exclude: Ids) -> Mask:
        barred = self.model.vocabulary.deprecated
        if len(exclude):
            barred = barred.copy()
            barred[exclude] = True
        return barred

    def _allowed(self, queries: Dataset, k: int, asked: int, barred: Mask, runtime: Runtime) -> Ranking:
        told = replace(queries, known=Csr.empty(len(queries), self._size)) if self._cold else queries
        candidates = self.method.rank(told, min(asked, self._size), runtime)
        ranking = candidates.drop(candidates.found_in(queries.known) | barred[candidates.tags]).cut(k)
        # A vocabulary may have too many deprecated tags to ask for as many spares, so short rows ask again.
        short = np.flatnonzero((ranking.tags[:, -1] == PADDING) & (candidates.tags[:, -1] != PADDING))
        if len(short) and asked < self._size:
            longer = self._allowed(queries.take(short), k, 4 * asked, barred, runtime)
            ranking.tags[short], ranking.scores[short] = longer.tags, longer.scores
        return ranking


def _cut_up(posts: Posts, step: int) -> Iterator[Posts]:
    for start in range(0, len(posts), step):
        yield posts if len(posts) <= step else posts.take(range(len(posts))[start : start + step])
