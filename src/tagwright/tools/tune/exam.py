"""The held-out posts that every trial sits, with their features computed once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.metrics.bootstrap import Marks
from tagwright.core.metrics.propensity import inverse_propensities
from tagwright.core.metrics.ranking import Judged
from tagwright.core.posts import Posts
from tagwright.core.vocabulary import TagEntry
from tagwright.engine.choice import Choice
from tagwright.engine.selection import Selector
from tagwright.engine.training_data import training_data
from tagwright.engine.truth import Truth
from tagwright.errors import DataError
from tagwright.features.views import Plan, Views
from tagwright.methods.base import Method, Settings, Untagged
from tagwright.methods.fitting import fit_method
from tagwright.methods.out_of_fold import Fold
from tagwright.storage.model import Model
from tagwright.tools.running.clock import clock
from tagwright.tools.running.folds import (
    future_like_folds,
    numbered,
    numbers_of,
    tagged_and_untagged,
    with_untagged_posts,
)


@dataclass(frozen=True)
class Paper:
    """One fold. Its vocabulary and features know nothing of its held-out posts."""

    learnt: Dataset
    views: Views
    queries: Dataset
    truth: Truth
    weights: Doubles

    @classmethod
    def of(cls, learnt: Dataset, views: Views, truth: Truth, runtime: Runtime) -> Self:
        asked = truth.posts.without("tags")
        queries = Dataset.encode(asked, learnt.vocabulary, views.compute(asked, runtime))
        counts = np.pad(learnt.tags.column_counts(), (0, truth.tags.width - len(learnt.vocabulary)))
        tagged = int(np.count_nonzero(learnt.tags.lengths())) if learnt.untagged_weight else len(learnt)
        return cls(learnt, views, queries, truth, inverse_propensities(counts, tagged))

    def sit(self, method: type[Method], settings: Settings, k: int, runtime: Runtime) -> Marks:
        learnt = self.learnt
        fitted = fit_method(method, learnt, settings, runtime)
        counts = learnt.tags.column_counts()
        model = Model(learnt.vocabulary, self.views, fitted, counts, len(learnt), runtime.seed)
        ranking = _ReadySelector(model, self.queries).select(self.queries.posts, Choice(k), runtime)
        return Marks.of(Judged.of(ranking, self.truth.tags, self.weights), numbers_of(self.truth.posts), [k])


class _ReadySelector(Selector):
    def __init__(self, model: Model, queries: Dataset) -> None:
        super().__init__(model, None)
        self._queries = queries

    def queries(self, posts: Posts, runtime: Runtime) -> Dataset:
        return self._queries


def set_papers(
    posts: Posts, entries: list[TagEntry], views: Plan, untagged: Untagged, reveal: float, runtime: Runtime
) -> list[Paper]:
    posts, others = tagged_and_untagged(posts, "tuning")

    def paper(fold: Fold) -> Paper | None:
        offered = with_untagged_posts(posts.take(fold.learnt), others)
        fitted, learnt, _ = training_data(offered, entries, views, untagged, runtime)
        truth = Truth.of(numbered(posts, fold.held), learnt.vocabulary)
        if reveal:
            several: Offsets = fold.held[truth.tags.lengths() > 1]
            if not len(several):
                return None
            truth = Truth.of(numbered(posts, several), learnt.vocabulary).revealing(reveal, runtime.random())
        return Paper.of(learnt, fitted, truth, runtime)

    papers = list(filter(None, map(paper, future_like_folds(posts, runtime))))
    if sum(len(paper.queries) for paper in papers) < 3:
        lacking = (
            "held-out posts have two tags, one to reveal and one to find"
            if reveal
            else "posts can be held out"
        )
        raise DataError(f"too few {lacking}; give more posts to tune on")
    return papers


def sit_all(
    papers: list[Paper], method: type[Method], settings: Settings, k: int, runtime: Runtime
) -> tuple[Marks, float]:
    """The folds' posts, pooled, and the seconds that it took. This happens in a worker's process."""
    started = clock.now()
    marks = [paper.sit(method, settings, k, runtime) for paper in papers]
    posts, parts = np.concatenate([of.posts for of in marks]), np.concatenate([of.parts for of in marks])
    return Marks(posts, (k,), parts), clock.now() - started
