"""ML-JMF (Tu and others, ICDM 2018): factorise all the users' answers jointly.

User w's answers, +1 for a chosen tag and -1 for the others, are about U_w S V', where S and V are shared.
Tags that go together are drawn to similar rows of V, and users who answer alike to similar U_w. The paper's
abstract gives that much; the objective and its updates are our own. In the code, `factors` is all the U_w,
with a row for each answer, and `basis` is S V'.

A user's weight falls with how badly the other users' factors predict their answers, and may reach 0. The
residual of their own factors would not do: whoever gives few tags, or real tag sets to the wrong items, fits
a low rank perfectly.

An item's tags are not read off the sign of its reconstruction, which loses a tag that half of the good users
missed. The reconstructions say how the tags go together, and so what an item's other tags predict of each
one. `calibration.py` weighs that against the tag's own weighted votes. That step is our own too, and it is
what puts the method ahead of Dawid and Skene's. The low rank is not: up to 16 tags the rank is full, and
above that it is three quarters of the tags. The method suits up to some hundreds of tags.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tagwright.arrays import Doubles, Offsets
from tagwright.core.metrics import safe_divide
from tagwright.core.runtime import limit_blas_threads
from tagwright.errors import SettingsError
from tagwright.memory import free_memory
from tagwright.tools.consensus.calibration import Cells, calibrate
from tagwright.tools.consensus.votes import Estimate, Votes, sum_by

_N_ROUNDS = 10
_TAG_SMOOTHING, _USER_SMOOTHING, _RIDGE = 0.1, 0.01, 0.001
_WEIGHT_CUT = 0.25
"""A user whose correlation is under this share of a typical good user's gets no weight."""
_RANK_SHARE, _MIN_RANK = 0.75, 16
"""Real tag sets are far from low rank: with a third as many factors as tags, the rarer tags are lost."""
_NOISE = 7.0
"""The ridge in predicting a tag from others. Tags must meet on about this many items to say much."""
_MIN_LIFT = 0.2
"""A linear prediction can leave [0, 1], so it may cut a tag's chance to this share and no further."""
_MIN_ITEM_WEIGHT = 0.1
_MIN_SAMPLE = 5000
_MAX_OPERATIONS = 2e13


def fit_ml_jmf(votes: Votes, rank: int | None = None) -> Estimate:
    """Weigh the users, and reconstruct each item's tags from their factors.

    Returns:
        As scores, the probability that each candidate is true. As reliability, each user's weight over the
        largest.

    Raises:
        SettingsError: It would lack memory or take too long.
    """
    rank = rank or min(votes.n_tags, max(math.ceil(_RANK_SHARE * votes.n_tags), _MIN_RANK))
    _check_cost(votes, rank)
    with limit_blas_threads():
        weights, factors, basis = _factorise(votes, rank)
        return Estimate(_score_candidates(votes, weights, factors, basis), weights / weights.max())


def _score_candidates(votes: Votes, weights: Doubles, factors: Doubles, basis: Doubles) -> Doubles:
    """Return the probability of each candidate, from its weighted votes and from the item's other tags."""
    item_ids, tag_ids, of_vote = votes.candidates
    # At this scale, a typical answer of those that count at all is one observation.
    weights = weights * (weights @ votes.answers_per_user) / (weights**2 @ votes.answers_per_user)
    totals = sum_by(votes.item_ids, weights[votes.user_ids])[:, None]
    sums = _to_item_matrix(votes, sum_by(of_vote, weights[votes.voter_ids])).toarray()
    popularity = (sums.sum(axis=0) - sums + 0.5).clip(min=0.5) / (totals.sum() - totals + 1)

    item_factors = _averaging_matrix(votes.item_ids, weights[votes.user_ids]) @ factors
    item_factors -= totals.T @ item_factors / totals.sum()
    trust = totals / (totals + _MIN_ITEM_WEIGHT)
    centred = trust * (safe_divide(sums, totals) - sums.sum(axis=0) / totals.sum())
    predicted = popularity + _predict_from_other_tags(centred, trust * item_factors @ basis / 2)
    predicted = predicted.clip(_MIN_LIFT * popularity, 1 - _MIN_LIFT * (1 - popularity))

    # Cells without a vote show how rare true tags are. There are many, so a sample stands for them.
    voted = item_ids * votes.n_tags + tag_ids
    unvoted = np.delete(np.arange(sums.size), voted)
    sample = np.random.default_rng(0).permutation(unvoted)[: max(len(voted), _MIN_SAMPLE)]
    counts = np.repeat([1, len(unvoted) / max(len(sample), 1)], [len(voted), len(sample)])
    rows, columns = np.divmod(np.append(voted, sample), votes.n_tags)
    cells = Cells(sums[rows, columns], totals[rows, 0], popularity[rows, columns], predicted[rows, columns])
    # What only users without weight have chosen is never agreed.
    scores: Doubles = (calibrate(cells, counts) * (cells.votes > 0))[: len(voted)]
    return scores


def _predict_from_other_tags(answers: Doubles, reconstruction: Doubles) -> Doubles:
    """Regress each tag on the item's others, by the covariance of the other items' reconstructions.

    Both arguments are (n_items, n_tags) and centred. One inverse gives every tag's regression, and the
    Sherman-Morrison formula takes each item out of it, or two tags that meet once would confirm each other.
    """
    precision = np.linalg.inv(reconstruction.T @ reconstruction + _NOISE * np.eye(answers.shape[1]))
    solved = reconstruction @ precision
    gains = solved / (1 - (solved * reconstruction).sum(axis=1, keepdims=True))
    residuals = answers @ precision + gains * (solved * answers).sum(axis=1, keepdims=True)
    predicted: Doubles = answers - residuals / (precision.diagonal() + gains * solved)
    return predicted


class _SignMatrix:
    """The (n_answers, n_tags) matrix of +1 and -1, which is never made dense.

    Attributes:
        chosen: The same matrix as sparse 0 and 1.
        means: (n_users, n_tags) How often each user gives each tag.
        variances: (n_users,) The mean squared distance of a user's 0/1 answers from their mean.
    """

    def __init__(self, votes: Votes) -> None:
        self.chosen = votes.tags.to_scipy().astype(np.float64)
        self.user_ids = votes.user_ids
        self.means = (_averaging_matrix(self.user_ids, np.ones(len(self.user_ids))) @ self.chosen).toarray()
        self.variances = (self.means * (1 - self.means)).sum(axis=1).clip(min=0)

    def dot(self, matrix: Doubles) -> Any:
        return 2 * (self.chosen @ matrix) - matrix.sum(axis=0)

    def transpose_dot(self, matrix: Doubles) -> Any:
        return 2 * (self.chosen.T @ matrix) - matrix.sum(axis=0)


def _factorise(votes: Votes, rank: int) -> tuple[Doubles, Doubles, Doubles]:
    """Return the (n_users,) weights, the (n_answers, rank) factors and the (rank, n_tags) basis."""
    signs, pairs = _SignMatrix(votes), _pair_answers(votes)
    peers = sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(votes.user_ids),) * 2)
    similarities = _USER_SMOOTHING * _compute_user_similarity(signs, *pairs)
    similar = sparse.csr_array((similarities, pairs), peers.shape)
    laplacian = np.linalg.eigh(_build_tag_laplacian(votes))
    weights = np.full(len(signs.means), 1 / len(signs.means))
    tag_factors = _initialise_tag_factors(votes, rank)
    factors, basis = signs.dot(tag_factors), tag_factors.T
    for _ in range(_N_ROUNDS):
        weights = _solve_weights(_compute_user_losses(signs, peers, weights, factors, basis))
        answer_weights = weights[votes.user_ids, None]
        values, vectors = np.linalg.eigh(basis @ basis.T)
        factors = (answer_weights * signs.dot(basis.T) + similar @ factors) @ vectors
        factors /= answer_weights * values + similar.sum(axis=1)[:, None] + _RIDGE
        factors = factors @ vectors.T
        core, tag_factors = _solve_shared(signs, factors, answer_weights * factors, tag_factors, laplacian)
        basis = core @ tag_factors.T
    return weights, factors, basis


def _solve_shared(
    signs: _SignMatrix, factors: Doubles, weighted: Doubles, tag_factors: Doubles, laplacian: Any
) -> tuple[Doubles, Doubles]:
    """Solve for S and then V. Each is a Sylvester equation: a division, once both sides are diagonal."""
    gram, cross = factors.T @ weighted, signs.transpose_dot(weighted)
    (a, left), (b, right) = np.linalg.eigh(gram), np.linalg.eigh(tag_factors.T @ tag_factors)
    core = left @ (left.T @ (cross.T @ tag_factors) @ right / (np.outer(a, b).clip(min=0) + _RIDGE)) @ right.T
    (a, left), (b, right) = laplacian, np.linalg.eigh(core.T @ gram @ core)
    scales = (_TAG_SMOOTHING * a[:, None] + b).clip(min=0) + _RIDGE
    return core, left @ (left.T @ (cross @ core) @ right / scales) @ right.T


def _compute_user_losses(
    signs: _SignMatrix, peers: Any, weights: Doubles, factors: Doubles, basis: Doubles
) -> Doubles:
    """Return 1 - the correlation of each user's answers with their peers' reconstruction, or NaN without any.

    A user's mean answer is taken out first, so that always giving the same one earns nothing.
    """
    user_ids, has_peers = signs.user_ids, np.diff(peers.indptr) > 0
    # Peers without weight still count a little, so that they can judge where nobody else has answered.
    # Those whose answers vary more than most count less, or their noise would drown all agreement.
    noise = np.maximum(signs.variances, np.median(signs.variances) + 1e-3)
    influence = (weights + 1e-3 * weights.max()) / noise
    average = _averaging_matrix(user_ids, has_peers)
    centred = factors - (average @ factors)[user_ids]
    predicted = peers @ ((influence / influence.max())[user_ids, None] * centred)
    predicted -= has_peers[:, None] * (average @ predicted)[user_ids]
    products = sum_by(user_ids, np.einsum("ak,ak->a", signs.chosen @ basis.T, predicted))
    predicted_squares = sum_by(user_ids, np.einsum("ak,ak->a", predicted @ (basis @ basis.T), predicted))
    n_compared = sum_by(user_ids, has_peers)
    squares = signs.variances * n_compared * predicted_squares
    correlations = safe_divide(products, np.sqrt(squares.clip(min=0)) * (squares > 1e-9))
    return np.where(n_compared > 1, 1 - correlations.clip(max=1), np.nan)


def _solve_weights(losses: Doubles) -> Doubles:
    """Return the weights on the simplex that minimise weights . losses + lambda |weights|^2.

    For any lambda they are in proportion to how far a user's correlation passes some cut, so we set the cut.
    """
    is_known = ~np.isnan(losses)
    mean_loss = losses[is_known].mean() if is_known.any() else 1.0
    correlations = (1 - np.where(is_known, losses, mean_loss)).clip(min=1e-9)
    typical = np.average(correlations, weights=correlations)
    weights: Doubles = (correlations - _WEIGHT_CUT * typical).clip(min=0)
    weights /= weights.sum()
    return weights


def _pair_answers(votes: Votes) -> tuple[Offsets, Offsets]:
    """Return every ordered pair of two answers to one item."""
    members = _averaging_matrix(votes.item_ids, np.ones(len(votes.item_ids)))
    pairs = (members.T @ members).tocoo()
    return pairs.row[pairs.row != pairs.col], pairs.col[pairs.row != pairs.col]


def _compute_user_similarity(signs: _SignMatrix, answers: Offsets, peers: Offsets) -> Doubles:
    """Return, for each pair of answers, the cosine of their users' centred answers on shared items, or 0."""
    a, b = signs.user_ids[answers], signs.user_ids[peers]
    with_means, between_means = signs.chosen @ signs.means.T, signs.means @ signs.means.T
    n_common = signs.chosen[answers].multiply(signs.chosen[peers]).sum(axis=1)
    products = n_common - with_means[answers, b] - with_means[peers, a] + between_means[a, b]
    user_pair_ids = np.unique(a << 32 | b, return_inverse=True)[1]
    covariances = (sum_by(user_pair_ids, products) / np.bincount(user_pair_ids))[user_pair_ids]
    return safe_divide(covariances, np.sqrt(signs.variances[a] * signs.variances[b])).clip(0, 1)


def _build_tag_laplacian(votes: Votes) -> Doubles:
    """Return the Laplacian of the cosines between the tags' columns in the majority vote."""
    agreed = _to_item_matrix(votes, (votes.vote_shares > 0.5).astype(np.float64))
    together = (agreed.T @ agreed).toarray()
    cosines = safe_divide(together, np.sqrt(np.outer(together.diagonal(), together.diagonal())))
    laplacian: Doubles = np.diag(cosines.sum(axis=1)) - cosines
    return laplacian


def _initialise_tag_factors(votes: Votes, rank: int) -> Doubles:
    """Return the top right singular vectors of the items' mean answers."""
    doubled = _to_item_matrix(votes, 2 * votes.vote_shares)
    sums = doubled.sum(axis=0)
    gram = (doubled.T @ doubled).toarray() - sums - sums[:, None] + len(votes.answers_per_item)
    vectors: Doubles = np.linalg.eigh(gram)[1]
    return np.ascontiguousarray(vectors[:, -rank:])


def _to_item_matrix(votes: Votes, of_candidates: Doubles) -> Any:
    item_ids, tag_ids, _ = votes.candidates
    return sparse.csr_array((of_candidates, (item_ids, tag_ids)), (len(votes.answers_per_item), votes.n_tags))


def _averaging_matrix(group_ids: Offsets, weights: Any) -> Any:
    """Return the (n_groups, n_answers) matrix that takes each group's weighted mean."""
    shares = safe_divide(weights, sum_by(group_ids, weights)[group_ids])
    return sparse.csr_array((shares, (group_ids, np.arange(len(group_ids)))))


def _check_cost(votes: Votes, rank: int) -> None:
    n_answers, n_users, n_tags = len(votes.user_ids), len(votes.answers_per_user), votes.n_tags
    n_pairs = int(np.square(votes.answers_per_item).sum())
    n_paired_votes = int((votes.tags.lengths() * votes.answers_per_item[votes.item_ids]).sum())
    n_bytes = 8 * (n_answers * (5 * rank + n_users) + 5 * n_tags**2 + n_users * (3 * n_tags + n_users))
    n_bytes += 100 * n_pairs + 48 * n_paired_votes + 80 * len(votes.answers_per_item) * n_tags
    n_operations = 20 * n_tags**3 + _N_ROUNDS * rank * (8 * n_answers * rank + 8 * n_tags**2 + 40 * n_pairs)
    size = f"for {n_answers:,} answers by {n_users:,} users with {n_tags:,} tags"
    if n_bytes > (n_free := free_memory()):
        raise SettingsError(
            f"ml-jmf would need about {n_bytes / 1e9:,.1f} GB of memory {size}, "
            f"but {n_free / 1e9:,.1f} GB is free; use --method dawid-skene"
        )
    if n_operations > _MAX_OPERATIONS:
        raise SettingsError(f"ml-jmf would take too long {size}; use --method dawid-skene")
