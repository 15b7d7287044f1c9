"""Finding the posts on which most tags are wrong, such as those stuffed with popular tags, or misfiled.

Alone, a wrong tag looks much like a right one that its post hardly mentions. Several on one post are far
stronger evidence. So the posts are fitted as a mixture of careful ones, whose tags are right, and careless
ones, on which a share of the tags score as decoys do. Expectation-maximisation finds that share, the scores
of right tags, and how common careless posts are among those with each number of tags.

Posts whose tags are right but all hard to see can pass for careless, so use this only where noise is heavy.
"""

import numpy as np
from scipy.special import expit, logit

from tagwright.arrays import Doubles, Floats, Offsets

_N_BINS = 20
_N_ROUNDS = 100
_MAX_COUNT = 20
"""Posts with this many tags or more count as one group."""
_WRONG_SHARE_BOUNDS = (0.6, 0.99)
"""A lower share would also describe posts that have many right tags, some of them hard to see."""
_MIN_GAIN, _MIN_GAIN_PER_POST = 20.0, 0.03
"""The log-likelihood by which the mixture must beat a model in which all posts are alike."""


def score_careless_tags(rows: Offsets, given: Floats, decoys: Floats) -> Doubles | None:
    """Return the probability that each given tag is a wrong one on a careless post.

    Args:
        rows: (n_given,), the post of each given tag.
        given: (n_given,), how much each is like a decoy. This must not rest on the post's other tags.
        decoys: (n_decoys,), the same score for tags that were drawn at random.

    Returns:
        (n_given,), or `None` if the posts do not clearly differ in how many wrong tags they have.
    """
    edges = np.quantile(given, np.arange(1, _N_BINS) / _N_BINS)
    bins = edges.searchsorted(given)
    if_wrong, overall = _to_histogram(edges.searchsorted(decoys))[bins], _to_histogram(bins)[bins]
    _, posts, counts = np.unique(rows, return_inverse=True, return_counts=True)
    groups = counts.clip(max=_MAX_COUNT)

    if_right, wrong_share, priors = overall, 0.8, np.full(len(counts), 0.2)
    for _ in range(_N_ROUNDS):
        if_careless = wrong_share * if_wrong + (1 - wrong_share) * if_right
        log_odds = logit(priors) + np.bincount(posts, np.log(if_careless / if_right))
        gain = np.log(if_right / overall).sum() + (np.log1p(-priors) + np.logaddexp(0, log_odds)).sum()
        careless = expit(log_odds)
        wrong: Doubles = careless[posts] * wrong_share * if_wrong / if_careless

        if_right = _to_histogram(bins, 1 - wrong)[bins]
        wrong_share = np.clip(wrong.sum() / (careless @ counts + 1e-9), *_WRONG_SHARE_BOUNDS)
        priors = (np.bincount(groups, careless)[groups] + 0.2) / (np.bincount(groups)[groups] + 1)
    return wrong if gain > max(_MIN_GAIN, _MIN_GAIN_PER_POST * len(counts)) else None


def _to_histogram(bins: Offsets, weights: Doubles | None = None) -> Doubles:
    totals = np.bincount(bins, weights, _N_BINS) + 1.0
    shares: Doubles = totals / totals.sum()
    return shares
