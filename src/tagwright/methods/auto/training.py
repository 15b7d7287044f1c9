"""How much of a ranker the posts allow, and how well it does."""

import logging
from dataclasses import replace

import numpy as np

from tagwright.arrays import Floats
from tagwright.core.calibration import HELD_OUT_K, HeldOut
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.features.near_duplicates import N_COPIES, add_duplicate_groups, duplicate_groups
from tagwright.kernels.sparse import Csr
from tagwright.methods.auto.ranker import Ranker
from tagwright.methods.auto.teaching import add_stages, calibrate_blend
from tagwright.methods.auto.trials import POSTS_FOR_TREES, FitPanel, Trials, hold_trials

logger = logging.getLogger(__name__)

_POSTS_FOR_CALIBRATION = 20


def train_ranker(
    dataset: Dataset, fit_panel: FitPanel, favour: Floats | None, runtime: Runtime
) -> tuple[Ranker, HeldOut | None]:
    trials = Trials()
    if len(dataset) >= _POSTS_FOR_CALIBRATION:
        dataset = replace(dataset, posts=add_duplicate_groups(dataset.posts, duplicate_groups(dataset.posts)))
        trials = hold_trials(dataset, fit_panel, runtime)
    lessons, measured = trials.lessons.plain, [trials.exam, trials.repeats]
    ranker = calibrate_blend(lessons) if lessons else Ranker()
    if len(dataset) >= POSTS_FOR_TREES:
        ranker = add_stages(ranker, trials, runtime)
    if not ranker.stages:
        measured.insert(0, trials.lessons)  # Two numbers were fitted to these, which hardly flatters them.
        caveat = "" if ranker != Ranker() else " Its scores rank the tags, but are not probabilities."
        lacking = "tagged posts" if len(dataset) < POSTS_FOR_TREES else "posts with a tag in common"
        logger.warning(f"Too few {lacking} to learn a ranker from, so auto uses a fixed blend.{caveat}")
    ranker = replace(ranker, favour=favour)
    exam = [trial for sitting in measured for trial in sitting.plain]
    if not exam:
        return ranker, None
    truth = Csr.stack([trial.raw_truth for trial in exam])
    if dataset.untagged_weight and not len(truth.indices):
        return ranker, None
    rankings = runtime.map(lambda trial: ranker.rank(trial.hearing, HELD_OUT_K), exam)
    rows = np.concatenate([rows for sitting in measured for rows in sitting.rows])
    copies = np.array(dataset.posts.columns.get(N_COPIES, np.ones(len(dataset))))
    held_out = HeldOut.of(Ranking.stack(rankings), truth, dataset.untagged_weight)
    return ranker, held_out.weight_duplicates(duplicate_groups(dataset.posts)[rows], copies[rows])
