"""`dawid-skene` (1979): expectation-maximisation over the true tags and each user's error rates.

A user notices a true tag with a chance that is their `skill`, and apart from that gives any tag with a
chance that is their `guess`. So specificity is 1 - guess, and sensitivity is skill + (1 - skill) guess.

Unlike the usual multi-label form, specificity varies with the tag. With one for all tags, a user who names
popular tags blindly would look skilled, and a vote for a rare tag would count no more than for a common one.
"""

from typing import NamedTuple

import numpy as np

from tagwright.arrays import Doubles
from tagwright.tools.consensus.ballots import Ballots, Pairs, Verdict, summed

_ROUNDS = 100
_SETTLED = 1e-3
_HABIT = 2.0
"""After about this many guesses of a tag, a user's own rate for it counts as much as the expected one."""
_CROWD = 4.0
"""Each user is credited with this many tags at everyone's rates, which steadies those who answer little."""
_ENOUGH_ITEMS = 20
"""From fewer shared items the rates are mostly noise, so the scores lean towards the plain vote."""
_SURE = 1e-6


class _Causes(NamedTuple):
    """The chances of what lies behind each vote."""

    noticed: Doubles
    guessed: Doubles
    guessed_as_popular: Doubles
    """Guesses are drawn either by the tags' popularity or evenly."""


class _Truths(NamedTuple):
    """How many tags are expected to be true, those that nobody chose included."""

    of_candidate: Doubles
    of_item: Doubles
    of_tag: Doubles


def dawid_skene(ballots: Ballots) -> Verdict:
    """Scores are posteriors. Reliability is sensitivity + specificity - 1, over the true tags."""
    candidates, habits = ballots.candidates, ballots.paired_with(ballots.voter)
    shares = _first_shares(ballots)
    truths = _Truths(shares, ballots.per_item(shares), summed(candidates.tag, shares, ballots.tags))
    true = shares[candidates.of_vote]
    causes = _Causes(true, 1 - true, (1 - true) / 2)
    for _ in range(_ROUNDS):
        # No candidate is evidence for its own prior, or a tag that is chosen once would confirm itself.
        elsewhere = truths.of_tag[candidates.tag] - truths.of_candidate
        skill = _skill(ballots, causes, truths)
        guess, as_popular = _guess(ballots, habits, causes, elsewhere, truths.of_tag.sum())
        sensitivity = skill[ballots.voter] * (1 - guess) + guess
        before, truths = truths, _truths(ballots, truths.of_tag, elsewhere, skill, sensitivity / guess)
        true = truths.of_candidate[candidates.of_vote]
        guessed = 1 - true + true * guess / sensitivity
        causes = _Causes(true * skill[ballots.voter] / sensitivity, guessed, guessed * as_popular)
        if np.abs(truths.of_candidate - before.of_candidate).max() < _SETTLED:
            break
    # A user who gives a tag every time tells nothing by giving it, whatever their skill.
    telling = (ballots.per_user(true * (1 - guess)) + _SURE) / (ballots.per_user(true) + _SURE)
    trust = min(1.0, (ballots.answers_of_item > 1).sum() / _ENOUGH_ITEMS)
    return Verdict(trust * truths.of_candidate + (1 - trust) * ballots.shares(), skill * telling)


def _first_shares(ballots: Ballots) -> Doubles:
    """The vote, with less say for users who give more tags than most: a flood would pass for the truth."""
    given = summed(ballots.user, ballots.chosen.lengths()) / ballots.answers_of_user
    say = np.minimum(1, np.median(given[given > 0]) / given[ballots.voter])
    return summed(ballots.candidates.of_vote, say) / ballots.answers_of_item[ballots.candidates.owner]


def _skill(ballots: Ballots, causes: _Causes, truths: _Truths) -> Doubles:
    return _smoothed(ballots.per_user(causes.noticed), summed(ballots.user, truths.of_item[ballots.item]))


def _guess(
    ballots: Ballots, habits: Pairs, causes: _Causes, elsewhere: Doubles, all_true: float
) -> tuple[Doubles, Doubles]:
    """For each vote, the chance of guessing its tag, and the part of that which is owed to popularity."""
    guesses, answers = ballots.per_user(causes.guessed), ballots.answers_of_user
    rate = (guesses + (guesses.sum() + 1) / answers.sum()) / (answers + 1)
    leaning = _smoothed(ballots.per_user(causes.guessed_as_popular), guesses)[ballots.voter]
    popular = leaning * (elsewhere[ballots.candidates.of_vote] + 1) / (all_true + ballots.tags)
    share = popular + (1 - leaning) / ballots.tags
    expected = rate[ballots.voter] * share
    habit = summed(habits.of_vote, causes.guessed)[habits.of_vote] - causes.guessed
    guess = (habit + _HABIT) / (answers[ballots.voter] - 1 + _HABIT / expected)
    return guess.clip(max=1 - _SURE), popular / share


def _truths(ballots: Ballots, of_tag: Doubles, elsewhere: Doubles, skill: Doubles, lift: Doubles) -> _Truths:
    """Every answer is first counted as silent on every tag, and each vote then takes that back."""
    candidates, items = ballots.candidates, len(ballots.answers_of_item)
    missed = np.log1p(-skill)
    silence = summed(ballots.item, missed[ballots.user])
    support = summed(candidates.of_vote, np.log(lift) - missed[ballots.voter])
    true = _posterior(_log_odds(elsewhere, items - 1) + silence[candidates.owner] + support)
    # The tags that nobody chose differ only by prior and silence, so a few levels of silence cover all items.
    levels, level = np.unique(np.round(4 * silence.clip(min=-16)) / 4, return_inverse=True)
    unchosen = _posterior(levels[:, None] + _log_odds(of_tag, items))
    extra = true - unchosen[level[candidates.owner], candidates.tag]
    return _Truths(
        true,
        unchosen.sum(axis=1)[level] + ballots.per_item(extra),
        (np.bincount(level)[:, None] * unchosen).sum(axis=0) + summed(candidates.tag, extra, ballots.tags),
    )


def _smoothed(count: Doubles, out_of: Doubles) -> Doubles:
    everyone = (count.sum() + 1) / (out_of.sum() + 2)
    rates: Doubles = (count + _CROWD * everyone) / (out_of + _CROWD)
    return rates.clip(_SURE, 1 - _SURE)


def _log_odds(count: Doubles, out_of: int) -> Doubles:
    return np.log((count + 0.5) / (out_of - count + 0.5))


def _posterior(log_odds: Doubles) -> Doubles:
    chances: Doubles = (1 + np.tanh(log_odds / 2)) / 2
    return chances
