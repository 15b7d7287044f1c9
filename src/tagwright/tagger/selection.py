"""Each post's best tags among those that may be suggested for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from tagwright.arrays import Mask
from tagwright.data.dataset import Dataset
from tagwright.data.posts import Posts
from tagwright.data.ranking import PADDING, Ranking
from tagwright.jobs.runtime import Runtime
from tagwright.storage.model import Model

BATCH_POSTS = 16_384
BATCH_CELLS = 1 << 21
"""The most ranked tags that one batch may hold, so that a large k makes for small batches."""


class Selector:
    """Ranks with a model, and removes known, excluded and deprecated tags before the cut at k."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._size = len(model.vocabulary)
        self._deprecated = model.vocabulary.deprecated if model.vocabulary.deprecated.any() else None

    def in_batches(self, posts: Posts, k: int, exclude: Sequence[str], runtime: Runtime) -> Iterator[Ranking]:
        spare = len(exclude) + max(map(len, posts.tag_lists("known")), default=0)
        step = max(1, min(BATCH_POSTS, BATCH_CELLS // min(k + spare, self._size)))
        posts = posts.without("tags")
        with runtime.progress("Suggesting", len(posts)) as advance:
            for start in range(0, len(posts), step):
                batch = posts if len(posts) <= step else posts.take(range(len(posts))[start : start + step])
                yield self.select(batch, k, exclude, runtime.quiet())
                advance(len(batch))

    def select(self, posts: Posts, k: int, exclude: Sequence[str], runtime: Runtime) -> Ranking:
        """For posts without their tags. The ranking is no wider than the number of tags."""
        model, k = self._model, min(k, self._size)
        queries = Dataset.encode(posts, model.vocabulary, model.views.compute(posts, runtime))
        if not exclude and not len(queries.known.indices) and self._deprecated is None:
            return model.method.rank(queries, k, runtime)
        spare = len(exclude) + int(queries.known.lengths().max())
        return self._allowed(queries, k, k + spare, self._barred(exclude), runtime)

    def _barred(self, exclude: Sequence[str]) -> Mask:
        barred = self._model.vocabulary.deprecated
        if exclude:
            barred = barred.copy()
            barred[self._model.vocabulary.encode([exclude]).indices] = True
        return barred

    def _allowed(self, queries: Dataset, k: int, asked: int, barred: Mask, runtime: Runtime) -> Ranking:
        candidates = self._model.method.rank(queries, min(asked, self._size), runtime)
        ranking = candidates.drop(candidates.found_in(queries.known) | barred[candidates.tags]).cut(k)
        # A vocabulary may have too many deprecated tags to ask for as many spares, so short rows ask again.
        short = np.flatnonzero((ranking.tags[:, -1] == PADDING) & (candidates.tags[:, -1] != PADDING))
        if len(short) and asked < self._size:
            longer = self._allowed(queries.take(short), k, 4 * asked, barred, runtime)
            ranking.tags[short], ranking.scores[short] = longer.tags, longer.scores
        return ranking
