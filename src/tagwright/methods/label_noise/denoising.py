"""Training without the tags that are probably wrong."""

import logging
from dataclasses import replace

import numpy as np

from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.methods.auto.settings import AutoSettings
from tagwright.methods.label_noise.scrutiny import FEWEST_POSTS, doubt_given_tags, gather_cases

logger = logging.getLogger(__name__)


def denoised(dataset: Dataset, most_doubt: float, runtime: Runtime) -> Dataset:
    """Take out the doubtful tags, but keep every post. A method learns from the result's `learnable()`."""
    if np.count_nonzero(dataset.tags.lengths()) < FEWEST_POSTS:
        logger.warning(f"denoise has no effect on fewer than {FEWEST_POSTS} tagged posts.")
        return dataset
    doubts = doubt_given_tags(gather_cases(dataset, AutoSettings.parse({}), runtime), runtime)[0].scores
    kept = doubts <= most_doubt
    if kept.mean() < 0.5:
        logger.warning("denoise has no effect, because the posts say too little to judge their tags by.")
        return dataset
    logger.info(f"Left out as doubtful: {np.count_nonzero(~kept):,} of {len(kept):,} given tags.")
    return replace(dataset, tags=dataset.tags.where(kept), raw_tags=dataset.tags)
