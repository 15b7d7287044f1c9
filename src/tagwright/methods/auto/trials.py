"""Hearings on held-out posts, by sources that never saw them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Mask, Offsets
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.features.encoders.view import DENSE
from tagwright.features.near_duplicates import duplicate_groups, first_occurrence
from tagwright.features.views import Views
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.hearing import Hearing
from tagwright.methods.auto.panel import Panel
from tagwright.methods.auto.variations import with_known_tags, with_less_to_go_by
from tagwright.methods.folds import Fold, first_of_groups, plan_folds
from tagwright.methods.proposals import map_batches

POSTS_FOR_TREES = 200
_HELD_OUT_POSTS = 20_000
_POSTS_WITH_KNOWN_TAGS = 10_000
_EXAM_SHARE = 0.15

FitPanel = Callable[[Dataset, Runtime], Panel]


@dataclass(frozen=True)
class Rehearsal:
    """A fold's own training set, which knows nothing of the held-out posts, not even their words."""

    learnt: Dataset
    views: Views | None
    """None where the views were given ready, and so cannot be fitted again."""

    @classmethod
    def of(cls, dataset: Dataset, fold: Fold, views: Collection[str], runtime: Runtime) -> Self:
        if dataset.posts.features is not None or not dataset.posts.has_text():
            return cls(dataset.take(fold.train), None)
        learnt = replace(dataset, views={}).take(fold.train)
        fitted, matrices = Views.fit(learnt.posts, views, runtime)
        unfitted = {
            name: view.take(fold.train) for name, view in dataset.views.items() if name not in matrices
        }
        return cls(replace(learnt, views=matrices | unfitted), fitted)

    def as_seen(self, held: Dataset, runtime: Runtime) -> Dataset:
        """With views by this fold's features."""
        if not self.views:
            return held
        views = {**held.views, **self.views.compute(held.posts, runtime)}
        if DENSE in held.views:
            views[DENSE] = held.views[DENSE].reencode_changed(held.posts, runtime)
        return replace(held, views=views)


class Trial(NamedTuple):
    hearing: Hearing
    truth: Csr
    raw_truth: Csr
    """The tags as they were given, before `denoise`. Accuracy is measured by these."""
    untagged_weight: float | None

    def weights(self) -> Floats:
        """Return how many posts each pair's query stands for."""
        weights = np.where(self.raw_truth.lengths(), 1, self.untagged_weight or 1).astype(np.float32)
        return weights[self.hearing.pairs.rows]

    def right(self) -> Mask:
        return self.hearing.pairs.found_in(self.truth)


@dataclass
class Sitting:
    """The trials of one set of posts."""

    plain: list[Trial] = field(default_factory=list)
    with_less: list[Trial] = field(default_factory=list)
    with_known: list[Trial] = field(default_factory=list)
    rows: list[Offsets] = field(default_factory=list)
    """Joined, these give the training row of each post in `plain`."""


@dataclass
class Trials:
    lessons: Sitting = field(default_factory=Sitting)
    """The ranker learns from these."""
    exam: Sitting = field(default_factory=Sitting)
    """Other posts, which say when to stop and what accuracy to expect."""
    repeats: Sitting = field(default_factory=Sitting)
    """Repeats of the posts by which accuracy is measured. They count towards that alone."""


def hold_trials(dataset: Dataset, fit_panel: FitPanel, runtime: Runtime) -> Trials:
    trials, groups, folds = Trials(), duplicate_groups(dataset.posts), _folds(dataset, runtime)
    known_share = _POSTS_WITH_KNOWN_TAGS / max(sum(len(fold.held_out) for fold in folds), 1)
    with runtime.progress("Trying the sources on held-out posts", len(folds)) as advance:
        for number, fold in enumerate(folds):
            own = runtime.quiet().spawn(number)
            try_posts, random = _prepare(dataset, fold, fit_panel, own), own.random()
            in_exam = random.permutation(len(fold.held_out)) < _EXAM_SHARE * len(fold.held_out)
            in_exam = in_exam[first_occurrence(groups[fold.held_out] + 1)]  # Repeats stay on one side.
            exam, lessons = first_of_groups(groups, fold.held_out[in_exam]), fold.held_out[~in_exam]
            if len(dataset) < POSTS_FOR_TREES:  # Then accuracy is measured on these too.
                lessons = first_of_groups(groups, lessons)
            for sitting, rows in ((trials.lessons, lessons), (trials.exam, exam)):
                held = _without_known(dataset, rows)
                sitting.rows.append(rows)
                sitting.plain += try_posts([held])
                sitting.with_less += try_posts(with_less_to_go_by(held, random))
                sitting.with_known += try_posts(with_known_tags(held, known_share, random))
            repeats = np.setdiff1d(fold.held_out, np.append(lessons, exam))
            trials.repeats.rows.append(repeats)
            trials.repeats.plain += try_posts([_without_known(dataset, repeats)])
            del try_posts  # It holds the fold's sources.
            advance(1)
    return trials


def _without_known(dataset: Dataset, rows: Offsets) -> Dataset:
    return replace(dataset.take(rows), known=Csr.empty(len(rows), dataset.tags.width))


def _folds(dataset: Dataset, runtime: Runtime) -> list[Fold]:
    folds = plan_folds(dataset.posts, _HELD_OUT_POSTS, runtime)
    if dense := dataset.views.get("dense"):
        return [fold._replace(held_out=fold.held_out[~dense.finetuned_on[fold.held_out]]) for fold in folds]
    return folds


def _prepare(
    dataset: Dataset, fold: Fold, fit_panel: FitPanel, runtime: Runtime
) -> Callable[[Iterable[Dataset]], list[Trial]]:
    rehearsal = Rehearsal.of(dataset, fold, list(dataset.views), runtime)
    learnt = rehearsal.learnt.drop_emptied_posts()
    panel, eligible = fit_panel(learnt, runtime), _eligible(dataset, learnt)

    def hear(job: Dataset, alone: Runtime) -> Trial:
        hearing = panel.hear(rehearsal.as_seen(job, alone).as_queries(), alone, eligible=eligible)
        return Trial(
            hearing, job.tags, job.tags if job.raw_tags is None else job.raw_tags, job.untagged_weight
        )

    return lambda sets: [trial for posts in sets if len(posts) for trial in map_batches(hear, posts, runtime)]


def _eligible(dataset: Dataset, learnt: Dataset) -> Mask:
    """Without the tags that are in the vocabulary only because a held-out post has them.

    A list in which every tag is used was drawn from the posts, and would give the held-out ones away too.
    """
    eligible, listed = learnt.tags.column_counts() > 0, dataset.vocabulary.n_listed
    eligible[:listed] |= not dataset.tags.column_counts()[:listed].all()
    return eligible
