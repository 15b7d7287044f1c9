"""`ml-jmf` (Tu, ICDM 2018): the users' answers, factorised together.

User w's answers, +1 for a chosen tag and -1 for the others, are about U_w S V', where S and V are shared.
Tags that go together are drawn to like rows of V, and users who answer alike to like U_w. The paper's
abstract gives that much; the objective and its updates are our own. In the code, `own` is all the U_w, a row
for each answer, and `basis` is S V'.

A user's weight falls with how badly the other users' factors predict their answers. The residual of their own
factors would not do: whoever gives few tags, or real tag sets to the wrong items, fits a low rank perfectly.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tagwright.arrays import Doubles, Offsets
from tagwright.core.runtime import limit_blas_threads
from tagwright.errors import SettingsError
from tagwright.memory import free_memory
from tagwright.tools.consensus.ballots import Ballots, Verdict, ratio, summed

_ROUNDS = 10
_TAG_PULL, _USER_PULL, _RIDGE = 0.1, 0.01, 0.001
_EVENNESS = 0.1
"""The larger, the less the users' weights differ."""
_RANK_SHARE, _LEAST_RANK = 0.75, 16
"""Real tag sets are far from low rank: with a third as many factors as tags, the rarer tags are lost."""
_MOST_OPERATIONS = 2e13


class _Signs:
    """The (answers, tags) matrix of +1 and -1, which is never written out."""

    def __init__(self, ballots: Ballots) -> None:
        self.chosen = ballots.chosen.to_scipy().astype(np.float64)
        self.user = ballots.user
        self.means = (_averager(ballots.user, np.ones(len(self.user))) @ self.chosen).toarray()
        """(users, tags): how often each user gives each tag."""
        self.variance = (self.means * (1 - self.means)).sum(axis=1).clip(min=0)
        """For each user, the mean squared distance of their 0/1 answers from that mean."""

    def times(self, matrix: Doubles) -> Any:
        return 2 * (self.chosen @ matrix) - matrix.sum(axis=0)

    def transposed_times(self, matrix: Doubles) -> Any:
        return 2 * (self.chosen.T @ matrix) - matrix.sum(axis=0)


def ml_jmf(ballots: Ballots, rank: int | None = None) -> Verdict:
    """Scores are the weighted reconstruction. Reliability is a user's weight over the largest weight."""
    rank = rank or min(ballots.tags, max(math.ceil(_RANK_SHARE * ballots.tags), _LEAST_RANK))
    _check_size(ballots, rank)
    with limit_blas_threads():
        weights, own, basis = _factorise(ballots, rank)
        # Where no user with any weight has answered, the factors are zero and nothing is agreed.
        merged = _averager(ballots.item, weights[ballots.user]) @ own
        item, tag, _ = ballots.candidates
        values = sum(merged[item, factor] * basis[factor, tag] for factor in range(rank))
    heard = summed(ballots.item, weights[ballots.user])[item] > 0
    return Verdict(heard * np.clip((values + 1) / 2, 0, 1), weights / weights.max())


def _factorise(ballots: Ballots, rank: int) -> tuple[Doubles, Doubles, Doubles]:
    signs, (answer, peer) = _Signs(ballots), _peers(ballots)
    peers = sparse.csr_array((np.ones(len(answer)), (answer, peer)), (len(ballots.user),) * 2)
    alike = sparse.csr_array((_USER_PULL * _likeness(signs, answer, peer), (answer, peer)), peers.shape)
    laplacian = np.linalg.eigh(_tag_laplacian(ballots))
    weights = np.full(len(signs.means), 1 / len(signs.means))
    tags = _first_tag_factors(ballots, rank)
    own, basis = signs.times(tags), tags.T
    for _ in range(_ROUNDS):
        weights = _weights(_misfit(signs, peers, weights, own, basis))
        weight = weights[ballots.user, None]
        values, vectors = np.linalg.eigh(basis @ basis.T)
        own = (weight * signs.times(basis.T) + alike @ own) @ vectors
        own /= weight * values + alike.sum(axis=1)[:, None] + _RIDGE
        own = own @ vectors.T
        core, tags = _shared_factors(signs, own, weight * own, tags, laplacian)
        basis = core @ tags.T
    return weights, own, basis


def _shared_factors(
    signs: _Signs, own: Doubles, weighted: Doubles, tags: Doubles, laplacian: Any
) -> tuple[Doubles, Doubles]:
    """S and then V. Each solves a Sylvester equation, which is a division once both sides are diagonal."""
    gram, cross = own.T @ weighted, signs.transposed_times(weighted)
    (a, left), (b, right) = np.linalg.eigh(gram), np.linalg.eigh(tags.T @ tags)
    core = left @ (left.T @ (cross.T @ tags) @ right / (np.outer(a, b).clip(min=0) + _RIDGE)) @ right.T
    (a, left), (b, right) = laplacian, np.linalg.eigh(core.T @ gram @ core)
    scales = (_TAG_PULL * a[:, None] + b).clip(min=0) + _RIDGE
    return core, left @ (left.T @ (cross @ core) @ right / scales) @ right.T


def _misfit(signs: _Signs, peers: Any, weights: Doubles, own: Doubles, basis: Doubles) -> Doubles:
    """1 - the correlation of a user's answers with their peers' reconstruction; NaN if they have no peers.

    It is per answer, and blind to a user's mean answer, so that always giving the same one earns nothing.
    """
    # Peers without weight still count a little, so that they can judge where nobody else has answered.
    # Those whose answers vary more than most count less, or their noise would drown all agreement.
    say = (weights + 1e-3 * weights.max()) / np.maximum(signs.variance, np.median(signs.variance) + 1e-3)
    judged = np.diff(peers.indptr) > 0
    centred = own - (_averager(signs.user, judged) @ own)[signs.user]
    theirs = peers @ ((say / say.max())[signs.user, None] * centred)
    theirs -= judged[:, None] * (_averager(signs.user, judged) @ theirs)[signs.user]
    product = summed(signs.user, np.einsum("ak,ak->a", signs.chosen @ basis.T, theirs))
    their_spread = summed(signs.user, np.einsum("ak,ak->a", theirs @ (basis @ basis.T), theirs))
    counts = summed(signs.user, judged)
    spreads = signs.variance * counts * their_spread
    correlation = ratio(product, np.sqrt(spreads.clip(min=0)) * (spreads > 1e-9))
    return np.where(counts > 1, 1 - correlation.clip(max=1), np.nan)


def _weights(misfit: Doubles) -> Doubles:
    """The weights that sum to 1 and minimise weights . misfit + lambda |weights|^2."""
    known = ~np.isnan(misfit)
    usual = misfit[known].mean() if known.any() else 1.0
    # Without a floor, the slightest difference among users who all agree would decide everything.
    gains = -np.where(known, misfit, usual) / (2 * _EVENNESS * len(misfit) * max(usual, 0.5))
    best_first = np.sort(gains)[::-1]
    cut = ((best_first.cumsum() - 1) / np.arange(1, len(gains) + 1)).max()
    weights: Doubles = (gains - cut).clip(min=0)
    return weights


def _peers(ballots: Ballots) -> tuple[Offsets, Offsets]:
    """Every ordered pair of answers to one item."""
    members = _averager(ballots.item, np.ones(len(ballots.item)))
    pairs = (members.T @ members).tocoo()
    return pairs.row[pairs.row != pairs.col], pairs.col[pairs.row != pairs.col]


def _likeness(signs: _Signs, answer: Offsets, peer: Offsets) -> Doubles:
    """For each pair of answers, the cosine of their users' centred answers on shared items, or 0 if less."""
    one, other = signs.user[answer], signs.user[peer]
    to_means, between = signs.chosen @ signs.means.T, signs.means @ signs.means.T
    both = signs.chosen[answer].multiply(signs.chosen[peer]).sum(axis=1)
    products = both - to_means[answer, other] - to_means[peer, one] + between[one, other]
    couple = np.unique(one << 32 | other, return_inverse=True)[1]
    mean_product = (summed(couple, products) / np.bincount(couple))[couple]
    return ratio(mean_product, np.sqrt(signs.variance[one] * signs.variance[other])).clip(0, 1)


def _tag_laplacian(ballots: Ballots) -> Doubles:
    """Of the cosines between the tags' columns in the majority vote."""
    item, tag, _ = ballots.candidates
    agreed = sparse.csr_array((1.0 * (ballots.shares() > 0.5), (item, tag)), (item[-1] + 1, ballots.tags))
    together = (agreed.T @ agreed).toarray()
    cosines = ratio(together, np.sqrt(np.outer(together.diagonal(), together.diagonal())))
    laplacian: Doubles = np.diag(cosines.sum(axis=1)) - cosines
    return laplacian


def _first_tag_factors(ballots: Ballots, rank: int) -> Doubles:
    """The top right singular vectors of the items' mean answers."""
    item, tag, _ = ballots.candidates
    doubled = sparse.csr_array((2 * ballots.shares(), (item, tag)), (item[-1] + 1, ballots.tags))
    sums = doubled.sum(axis=0)
    gram = (doubled.T @ doubled).toarray() - sums - sums[:, None] + len(ballots.answers_of_item)
    vectors: Doubles = np.linalg.eigh(gram)[1]
    return np.ascontiguousarray(vectors[:, -rank:])


def _averager(group: Offsets, weights: Any) -> Any:
    """The (groups, answers) matrix that takes each group's weighted mean."""
    shares = ratio(weights, summed(group, weights)[group])
    return sparse.csr_array((shares, (group, np.arange(len(group)))))


def _check_size(ballots: Ballots, rank: int) -> None:
    answers, users, tags = len(ballots.user), len(ballots.answers_of_user), ballots.tags
    pairs = int(np.square(ballots.answers_of_item).sum())
    paired_votes = int((ballots.chosen.lengths() * ballots.answers_of_item[ballots.item]).sum())
    size = 8 * (answers * (5 * rank + users) + 5 * tags**2 + users * (3 * tags + users))
    size += 100 * pairs + 48 * paired_votes
    operations = 20 * tags**3 + _ROUNDS * rank * (8 * answers * rank + 8 * tags**2 + 40 * pairs)
    problem = f"for {answers:,} answers by {users:,} users with {tags:,} tags"
    if size > (free := free_memory()):
        problem = f"need about {size / 1e9:,.1f} GB of memory {problem}, but {free / 1e9:,.1f} GB is free"
    elif operations > _MOST_OPERATIONS:
        problem = f"take too long {problem}"
    else:
        return
    raise SettingsError(f"ml-jmf would {problem}; use --method dawid-skene")
