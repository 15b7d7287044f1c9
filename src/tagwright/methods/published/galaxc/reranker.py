"""Corrects the network's logits by the votes of nearby posts, and by the overlap with known tags.

A sum of dense vectors blurs a neighbour's tags with those that are like them. A vote follows the same edges,
from a post to its neighbours and on to their tags, but reaches only those tags.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Mask, Stored
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.published.galaxc.search import take

_N_VOTERS, _MAX_POSTS_PER_TAG = 32, 1024
_COSINE_SCALE, _SHARED_TAG_BONUS, _LENGTH_PENALTY = 14, 5, 0.7
_GRAM_RIDGE = 0.3
_COUNT_PENALTY = 0.1
"""Votes favour common tags, which the network does already, so a tag's log count lowers its logit."""

_FIRST_WEIGHTS = np.array([[0.75, 1.5, 0, 0, 0], [0.75, 2, -10, 4, 3]])
"""The features' weights without and with known tags, before any held-out post has adjusted them."""
_FIRST_INTERCEPT = -1.0
_RIDGE = 0.5


class Links(NamedTuple):
    """Posts, and how they are joined to the graph. Each table is padded with -1."""

    vectors: Floats
    """(posts, width)"""
    nearest: Ids
    """(posts, N_NEAREST) nodes."""
    known: Ids
    """(posts, n) tag ids."""
    own_nodes: Ids
    """(posts,): the node of a held-out post, which must not vote for it, or -1."""


@dataclass(frozen=True, eq=False)
class Reranker:
    """A linear model on a few features of each (post, tag) pair."""

    post_tags: Annotated[Csr, Stored("post_tags")]
    """(training posts, tags)"""
    weights: Annotated[Doubles, Stored("weights")]
    """(2, features): for a post without known tags, and for one with some."""
    intercepts: Annotated[Doubles, Stored("intercepts")]
    """(2,)"""

    @classmethod
    def untrained(cls, post_tags: Csr) -> Self:
        return cls(post_tags, _FIRST_WEIGHTS, np.full(2, _FIRST_INTERCEPT))

    def fit(self, is_warm: bool, features: Doubles, labels: Mask, is_listed: Mask) -> Self:
        """Return it with one row of weights fitted to held-out posts.

        The weights are fitted for the order within a post, and only their scale for probabilities. A logistic
        regression on them all would spend them on telling easy posts from hard ones.

        Args:
            is_warm: Whether the posts have known tags.
            features: (posts, n, features).
            labels: (posts, n), whether a tag is true.
            is_listed: (posts, n), false for the padding and for known tags.
        """
        row, has_true = int(is_warm), labels.any(1)
        if not has_true.any():
            return self
        weights, intercepts = self.weights.copy(), self.intercepts.copy()
        weights[row] = _fit_softmax(features[has_true], labels[has_true], is_listed[has_true], weights[row])
        slope, intercepts[row] = _fit_sigmoid(features[is_listed] @ weights[row], labels[is_listed])
        weights[row] *= slope
        return replace(self, weights=weights, intercepts=intercepts)

    def votes(self, links: Links, nodes: QuantisedVectors) -> Csr:
        """Return the (posts, tags) share of the voters that has each tag.

        The voters are chosen among the nearest posts and those of the known tags. One weighs more the nearer
        it is, the more of the known tags it has, and the fewer tags it has in all.
        """
        n_posts, n_tags = len(links.vectors), self.post_tags.width
        through_known = self._sampled_posts.take(links.known[links.known >= 0])
        is_post = links.nearest >= n_tags
        rows = np.append(np.nonzero(links.known >= 0)[0][through_known.entry_rows()], np.nonzero(is_post)[0])
        posts = np.append(through_known.indices, links.nearest[is_post] - n_tags)
        is_other = n_tags + posts != links.own_nodes[rows]
        found = Csr.from_pairs(rows[is_other], posts[is_other], n_posts, self.post_tags.height)
        pairs = Pairs(found.indptr, found.entry_rows(), found.indices.view(np.int32))

        queries = QuantisedVectors.from_floats(links.vectors)
        logits = _COSINE_SCALE * nodes.dot_pairs(queries, pairs._replace(columns=pairs.columns + n_tags))
        logits += _SHARED_TAG_BONUS * pairs.lookup(self._posts_by_tag, links.known).sum(0)
        logits -= self._length_penalties[pairs.columns]
        voters, best = pairs.top_k(logits, _N_VOTERS)
        shares = np.exp(best.astype(np.float64))
        shares /= np.maximum(shares.sum(1, keepdims=True), 1e-30)

        ballots = self.post_tags.take(voters[voters >= 0])
        rows = np.nonzero(voters >= 0)[0][ballots.entry_rows()]
        _, entries = np.unique(rows * n_tags + ballots.indices, return_inverse=True)
        totals = np.bincount(entries, shares[voters >= 0][ballots.entry_rows()]).astype(np.float32)
        return Csr.from_pairs(rows, ballots.indices, n_posts, n_tags)._replace(values=totals)

    def features(self, logits: Doubles, votes: Csr, overlap: Doubles, tag_ids: Ids) -> Doubles:
        """Return the features of (posts, n) tag ids, as (posts, n, features) in the order of the weights."""
        rows = np.arange(len(tag_ids), dtype=np.int32)[:, None]
        shares = _all_pairs(tag_ids).lookup(votes, rows).reshape(tag_ids.shape)
        return np.dstack([logits - self._count_penalties[tag_ids], np.sqrt(shares), overlap])

    def logits(self, features: Doubles, is_warm: Mask) -> Doubles:
        """Return the corrected (posts, n) logits, given which posts have known tags."""
        rows = is_warm.astype(np.int64)[:, None]
        logits: Doubles = (features * self.weights[rows]).sum(2) + self.intercepts[rows]
        return logits

    @cached_property
    def _posts_by_tag(self) -> Csr:
        return self.post_tags.transpose()

    @cached_property
    def _sampled_posts(self) -> Csr:
        """Each tag's posts, or an even sample of them, so that a common known tag costs little time."""
        posts = self._posts_by_tag
        strides = -(-posts.lengths() // _MAX_POSTS_PER_TAG)
        return posts.where(np.arange(len(posts.indices)) % strides[posts.entry_rows()] == 0)

    @cached_property
    def _length_penalties(self) -> Floats:
        penalties: Floats = _LENGTH_PENALTY * np.log(self.post_tags.lengths().clip(1), dtype=np.float32)
        return penalties

    @cached_property
    def _count_penalties(self) -> Doubles:
        return _COUNT_PENALTY * np.log1p(self.post_tags.column_counts())


def overlap_features(links: Links, nodes: QuantisedVectors, tag_ids: Ids) -> Doubles:
    """Describe what (posts, n) tags have in common with the known tags, as (posts, n, 3).

    A tag that is near a post only through the words that a known tag accounts for is seldom given as well.
    With P the projection onto the known tags' vectors, the features of a tag z and a post x are z.Px, z.Pz,
    and z's mean cosine with the known tags.
    """
    n_posts, n_known = links.known.shape
    known = take(nodes, links.known.ravel())
    known = known._replace(scales=known.scales * (links.known.ravel() >= 0))

    def cosines(vectors: QuantisedVectors, rows: Ids) -> Doubles:
        """Return the (posts, n_known, n) cosines of each post's known tags with its (posts, n) rows."""
        pairs = _all_pairs(rows.repeat(n_known, 0))
        return vectors.dot_pairs(known, pairs).astype(np.float64).reshape(n_posts, n_known, rows.shape[1])

    gram = cosines(nodes, links.known) * (links.known >= 0)[:, None] + _GRAM_RIDGE * np.eye(n_known)
    of_tags = cosines(nodes, tag_ids)
    of_post = cosines(
        QuantisedVectors.from_floats(links.vectors), np.arange(n_posts, dtype=np.int32)[:, None]
    )
    projected, counts = np.linalg.inv(gram) @ of_tags, (links.known >= 0).sum(1, keepdims=True)
    return np.dstack(
        [(projected * of_post).sum(1), (projected * of_tags).sum(1), of_tags.sum(1) / counts.clip(1)]
    )


def sigmoid(logits: Doubles) -> Doubles:
    return np.exp(-np.logaddexp(0, -logits))


def _fit_softmax(features: Doubles, labels: Mask, is_listed: Mask, first: Doubles) -> Doubles:
    from scipy.special import log_softmax

    targets = labels / labels.sum(1, keepdims=True)

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        logs = log_softmax(np.where(is_listed, features @ weights, -1e4), 1)
        return -(targets * logs).sum(), np.tensordot(np.exp(logs) - targets, features)

    return _minimise(loss, first, [(None, None)] * len(first))


def _fit_sigmoid(scores: Doubles, labels: Mask) -> Doubles:
    """Return the slope and the intercept of Platt scaling."""

    def loss(line: Doubles) -> tuple[float, Doubles]:
        logits = line[0] * scores + line[1]
        errors = sigmoid(logits) - labels
        return np.logaddexp(0, logits).sum() - logits[labels].sum(), np.array([errors @ scores, errors.sum()])

    return _minimise(loss, np.array([1, _FIRST_INTERCEPT]), [(0.1, None), (None, None)])


def _minimise(loss: Callable[[Doubles], tuple[float, Doubles]], first: Doubles, bounds: Any) -> Doubles:
    """Minimise a loss, which comes with its gradient, plus a penalty for moving away from `first`."""
    from scipy.optimize import minimize

    def penalised(weights: Doubles) -> tuple[float, Doubles]:
        (value, gradient), change = loss(weights), weights - first
        return value + _RIDGE * float(change @ change) / 2, gradient + _RIDGE * change

    best: Doubles = minimize(penalised, first, jac=True, bounds=bounds, tol=1e-7).x
    return best


def _all_pairs(table: Ids) -> Pairs:
    """Pair each row with its entries as they stand, and with 0 in place of its padding."""
    n_rows, n = table.shape
    return Pairs(
        np.arange(n_rows + 1) * n, np.arange(n_rows, dtype=np.int32).repeat(n), table.clip(0).ravel()
    )
