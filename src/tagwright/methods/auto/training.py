"""How much of a ranker the posts allow, and how well it does."""

import logging
from dataclasses import replace

from tagwright.arrays import Floats
from tagwright.data.dataset import Dataset
from tagwright.data.ranking import Ranking
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.auto.teaching import add_stages, calibrate_blend
from tagwright.methods.auto.trials import POSTS_FOR_TREES, FitPanel, Trials, hold_trials
from tagwright.metrics.held_out import DEPTH, HeldOut

logger = logging.getLogger(__name__)

_POSTS_FOR_CALIBRATION = 20


def train_ranker(
    dataset: Dataset, fit_panel: FitPanel, favour: Floats | None, runtime: Runtime
) -> tuple[Ranker, HeldOut | None]:
    enough = len(dataset) >= _POSTS_FOR_CALIBRATION
    trials = hold_trials(dataset, fit_panel, runtime) if enough else Trials()
    lessons, exam = trials.lessons.plain, trials.exam.plain
    ranker = calibrate_blend(lessons) if lessons else Ranker()
    if len(dataset) >= POSTS_FOR_TREES:
        ranker = add_stages(ranker, trials, runtime)
    if not ranker.stages:
        exam = lessons + exam  # Two numbers were fitted to the lessons, which hardly flatters them.
        caveat = "" if ranker != Ranker() else " Its scores rank the tags, but are not probabilities."
        lacking = "tagged posts" if len(dataset) < POSTS_FOR_TREES else "posts with a tag in common"
        logger.warning(f"Too few {lacking} to learn a ranker from, so auto uses a fixed blend.{caveat}")
    ranker = replace(ranker, favour=favour)
    if not exam:
        return ranker, None
    truth = Csr.stack([trial.raw_truth for trial in exam])
    if dataset.untagged_weight and not len(truth.indices):
        return ranker, None
    rankings = runtime.map(lambda trial: ranker.rank(trial.hearing, DEPTH), exam)
    return ranker, HeldOut.of(Ranking.stack(rankings), truth, dataset.untagged_weight)
