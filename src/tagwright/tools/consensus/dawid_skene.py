"""Dawid and Skene (1979): expectation-maximisation over the true tags and each user's error rates.

A user notices a true tag with a probability that is their `skill`, and apart from that gives any tag with a
probability that is their `guess`. So specificity is 1 - guess, and sensitivity is skill + (1 - skill) guess.

Unlike in the usual multi-label form, `guess` varies with the tag's popularity and with the user's own habits.
With one rate for all tags, a user who names popular tags blindly, or always the same ones, would look
skilled, and a vote for a rare tag would count no more than for a common one. Time and memory grow with the
number of votes.
"""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles
from tagwright.tools.consensus.votes import Estimate, TagPairs, Votes, sum_by

_MAX_ROUNDS = 100
_TOLERANCE = 1e-3
_EPSILON = 1e-6
_HABIT_PRIOR = 2.0
"""After about this many guesses of a tag, a user's own rate for it counts as much as the expected one."""
_USER_PRIOR = 4.0
"""Each user is credited with this many tags at everyone's rates, which steadies those who answer little."""
_MIN_SHARED_ITEMS = 20
"""From fewer shared items the rates are mostly noise, so the scores lean towards the plain vote."""


class _Responsibilities(NamedTuple):
    """For each vote, the probability of each of its possible causes."""

    noticed: Doubles
    guessed: Doubles
    guessed_by_popularity: Doubles
    """A guess is drawn either by the tags' popularity or uniformly."""


class _Posterior(NamedTuple):
    """The expected numbers of true tags. The sums by item and by tag include tags that got no vote."""

    by_candidate: Doubles
    by_item: Doubles
    by_tag: Doubles


def fit_dawid_skene(votes: Votes) -> Estimate:
    """Estimate the true tags and the users' error rates.

    Returns:
        As scores, the probability that each candidate is true, if users err independently. As reliability,
        each user's sensitivity + specificity - 1, which is near 0 for one who guesses.
    """
    candidates, user_tags = votes.candidates, votes.pair_tags_with(votes.voter_ids)
    initial = _initialise_posterior(votes)
    by_tag = sum_by(candidates.tag_ids, initial, votes.n_tags)
    posterior = _Posterior(initial, votes.sum_by_item(initial), by_tag)
    p_true = initial[candidates.of_vote]
    causes = _Responsibilities(p_true, 1 - p_true, (1 - p_true) / 2)
    for _ in range(_MAX_ROUNDS):
        # No candidate is evidence for its own prior, or a tag that is chosen once would confirm itself.
        n_elsewhere = posterior.by_tag[candidates.tag_ids] - posterior.by_candidate
        n_true_seen = sum_by(votes.user_ids, posterior.by_item[votes.item_ids])
        skill = _smooth_rates(votes.sum_by_user(causes.noticed), n_true_seen)
        guess, popular_part = _estimate_guesses(votes, user_tags, causes, n_elsewhere, posterior.by_tag.sum())
        sensitivity = skill[votes.voter_ids] * (1 - guess) + guess

        previous = posterior
        posterior = _update_posterior(votes, previous.by_tag, n_elsewhere, skill, sensitivity / guess)
        p_true = posterior.by_candidate[candidates.of_vote]
        noticed = p_true * skill[votes.voter_ids] / sensitivity
        guessed = 1 - p_true + p_true * guess / sensitivity
        causes = _Responsibilities(noticed, guessed, guessed * popular_part)
        if np.abs(posterior.by_candidate - previous.by_candidate).max() < _TOLERANCE:
            break
    # A user who gives a tag every time tells nothing by giving it, whatever their skill.
    n_informative, n_true = votes.sum_by_user(p_true * (1 - guess)), votes.sum_by_user(p_true)
    specificity = (n_informative + _EPSILON) / (n_true + _EPSILON)
    trust = min(1.0, votes.n_shared_items / _MIN_SHARED_ITEMS)
    return Estimate(trust * posterior.by_candidate + (1 - trust) * votes.vote_shares, skill * specificity)


def _initialise_posterior(votes: Votes) -> Doubles:
    """Take the vote, with less weight for users who give more tags than most, or they would set the truth."""
    tags_per_answer = sum_by(votes.user_ids, votes.tags.lengths()) / votes.answers_per_user
    median = np.median(tags_per_answer[tags_per_answer > 0])
    weights = np.minimum(1, median / tags_per_answer[votes.voter_ids])
    return sum_by(votes.candidates.of_vote, weights) / votes.answers_per_item[votes.candidates.owner_ids]


def _estimate_guesses(
    votes: Votes, user_tags: TagPairs, causes: _Responsibilities, n_elsewhere: Doubles, n_true: float
) -> tuple[Doubles, Doubles]:
    """Return, for each vote, the probability of guessing its tag, and the part of that due to popularity."""
    n_guesses, n_answers = votes.sum_by_user(causes.guessed), votes.answers_per_user
    guess_rate = (n_guesses + (n_guesses.sum() + 1) / n_answers.sum()) / (n_answers + 1)
    mixture = _smooth_rates(votes.sum_by_user(causes.guessed_by_popularity), n_guesses)[votes.voter_ids]
    p_popular = mixture * (n_elsewhere[votes.candidates.of_vote] + 1) / (n_true + votes.n_tags)
    p_tag = p_popular + (1 - mixture) / votes.n_tags
    expected = guess_rate[votes.voter_ids] * p_tag
    n_own_guesses = sum_by(user_tags.of_vote, causes.guessed)[user_tags.of_vote] - causes.guessed
    guess = (n_own_guesses + _HABIT_PRIOR) / (n_answers[votes.voter_ids] - 1 + _HABIT_PRIOR / expected)
    return guess.clip(max=1 - _EPSILON), p_popular / p_tag


def _update_posterior(
    votes: Votes, n_true_by_tag: Doubles, n_elsewhere: Doubles, skill: Doubles, likelihood_ratios: Doubles
) -> _Posterior:
    """Run the E step. Each answer first counts against every tag, and each vote then takes that back."""
    (item_ids, tag_ids, of_vote), n_items = votes.candidates, len(votes.answers_per_item)
    log_miss = np.log1p(-skill)
    log_all_miss = sum_by(votes.item_ids, log_miss[votes.user_ids])
    evidence = sum_by(of_vote, np.log(likelihood_ratios) - log_miss[votes.voter_ids])
    p_true = _sigmoid(_prior_logit(n_elsewhere, n_items - 1) + log_all_miss[item_ids] + evidence)
    # Tags without a vote differ only in their prior and in `log_all_miss`, so a few bins cover all items.
    bins, bin_ids = np.unique(np.round(4 * log_all_miss.clip(min=-16)) / 4, return_inverse=True)
    p_unvoted = _sigmoid(bins[:, None] + _prior_logit(n_true_by_tag, n_items))
    gain = p_true - p_unvoted[bin_ids[item_ids], tag_ids]
    return _Posterior(
        p_true,
        p_unvoted.sum(axis=1)[bin_ids] + votes.sum_by_item(gain),
        (np.bincount(bin_ids)[:, None] * p_unvoted).sum(axis=0) + sum_by(tag_ids, gain, votes.n_tags),
    )


def _smooth_rates(counts: Doubles, totals: Doubles) -> Doubles:
    overall = (counts.sum() + 1) / (totals.sum() + 2)
    rates: Doubles = (counts + _USER_PRIOR * overall) / (totals + _USER_PRIOR)
    return rates.clip(_EPSILON, 1 - _EPSILON)


def _prior_logit(counts: Doubles, total: int) -> Doubles:
    return np.log((counts + 0.5) / (total - counts + 0.5))


def _sigmoid(logits: Doubles) -> Doubles:
    probabilities: Doubles = (1 + np.tanh(logits / 2)) / 2
    return probabilities
