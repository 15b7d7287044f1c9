"""Hearings on held-out posts, by sources that never saw them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tagwright.arrays import Mask
from tagwright.data.dataset import Dataset
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.hearing import Hearing
from tagwright.methods.auto.panel import Panel
from tagwright.methods.auto.roles import Role
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.auto.variations import variations
from tagwright.methods.out_of_fold import Fold, Rehearsal, plan_folds
from tagwright.methods.source import in_jobs

_HELD_OUT_POSTS = 20_000
_EXAM_SHARE = 0.15


class Trial(NamedTuple):
    hearing: Hearing
    truth: Csr

    def right(self) -> Mask:
        return self.hearing.pairs.found_in(self.truth)


@dataclass
class Trials:
    lessons: list[Trial] = field(default_factory=list)
    """The ranker learns from these."""
    exam: list[Trial] = field(default_factory=list)
    """Other posts, which say when to stop and what accuracy to expect."""
    varied_exam: list[Trial] = field(default_factory=list)

    def posts(self) -> int:
        return sum(trial.truth.height for trial in self.lessons)


def hold_trials(
    dataset: Dataset, roles: Mapping[str, Role], settings: AutoSettings, runtime: Runtime
) -> Trials:
    trials, folds = Trials(), plan_folds(dataset.posts, _HELD_OUT_POSTS, runtime)
    with runtime.progress("Trying the sources on held-out posts", len(folds)) as advance:
        for number, fold in enumerate(folds):
            _try_fold(trials, dataset, fold, roles, settings, runtime.quiet().branch(number))
            advance(1)
    return trials


def _try_fold(
    trials: Trials,
    dataset: Dataset,
    fold: Fold,
    roles: Mapping[str, Role],
    settings: AutoSettings,
    runtime: Runtime,
) -> None:
    rehearsal, random = Rehearsal.of(dataset, fold, list(dataset.views), runtime), runtime.random()
    panel = Panel.fit(rehearsal.learnt, roles, settings, runtime)
    # A tag that is neither listed nor learnt is in the vocabulary only because a held-out post has it.
    eligible = rehearsal.learnt.tags.column_counts() > 0
    eligible[: dataset.vocabulary.listed] = True

    def hear(job: Dataset, alone: Runtime) -> Trial:
        queries = rehearsal.as_seen(job, alone).as_queries()
        return Trial(panel.hear(queries, alone, eligible=eligible), job.tags)

    in_exam = random.permutation(len(fold.held)) < _EXAM_SHARE * len(fold.held)
    for rows, plain, varied in (
        (fold.held[~in_exam], trials.lessons, trials.lessons),
        (fold.held[in_exam], trials.exam, trials.varied_exam),
    ):
        if len(rows):
            held = replace(dataset.take(rows), known=Csr.empty(len(rows), dataset.tags.width))
            plain += in_jobs(hear, held, runtime)
            for each in variations(held, random):
                varied += in_jobs(hear, each, runtime)
