"""Choose the pairs of tags that may be synonyms, and give each its log odds.

Two logistic regressions with fixed weights judge a pair's use. The first sees the pair's own features. The
second adds each tag's best rival, since a tag that fits several others equally well is more likely their
sibling than their synonym. So three unrelated names for one thing score lower than two. Rules about the
tags' names then adjust the result.

Where one author tags a post, a post with both tags counts strongly against the pair, which keeps `bread`
from `yeast`. It counts less in a folksonomy, where even spellings of one name often share a post.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagwright.arrays import Doubles, Ids
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.errors import DataError
from tagwright.tools.synonyms.names import (
    PLURAL,
    PUNCTUATION,
    NameRelation,
    VersionDetector,
    are_nested,
    match_names,
)
from tagwright.tools.synonyms.usage import Columns, TagUsage, deduplicate_pairs

# `python -m benchmarks synonyms --fit` prints both tables; run it again after changing any feature.
# The features are correlated, so no weight means much alone.
_PAIR_WEIGHTS = {
    "bias": -0.95,
    "agreement": 1.63,
    "best_agreement": 0.23,
    "dissent": -0.77,
    "worst_dissent": -0.3,
    "worst_gap": -1.25,
    "mean_gap": 1.73,
    "name_gap": -2.6,
    "name_agreement": 0.59,
    "overlap": -0.36,
    "lead_rate": 1.32,
    "lead_cover": 1.29,
    "same_users": 3.25,
    "same_items": -0.63,
    "balance": 0.55,
    "fewer": 1.37,
    "more": -0.21,
    "fewer_inverse": -0.55,
    "more_inverse": -2.91,
    "overlap_by_posts": 0.93,
    "gap_by_posts": -0.96,
    "agreement_per_post": -0.23,
    "any_shared": -3.18,
    "shared": -2.4,
    "folksonomy_shared": -1.12,
    "users_per_post": 0.95,
    "items_per_post": -0.29,
    "rival_overlap": -3.15,
    "rival_margin": -2.44,
}
_RIVAL_WEIGHTS = {"bias": 0.48, "pair_logit": 1.03, "weaker_rival": -0.25, "stronger_rival": -0.42}

_LOG_MEASURES = (
    *("agreement", "best_agreement", "dissent", "worst_dissent"),
    *("worst_gap", "mean_gap", "name_gap", "name_agreement"),
)
_LINEAR_MEASURES = ("overlap", "lead_rate", "lead_cover", "same_users", "same_items")

_NO_EVIDENCE_LOGIT = -9.0  # Where two tags' posts have nothing in common.
_NESTED_NAME_LOGIT = -3.0
_CHANCE_DISSENT, _DISSENT_PER_POST = 5.0, 0.05  # Given enough posts, even true synonyms differ a little.
_MAX_CONTRADICTION = 6.0  # How far posts that wholly disagree outweigh a spelling: `glass` and `glasses`.
_HALF_TRUST_POSTS = 5  # With this many posts, their disagreement counts half.
_FOLKSONOMY_SHARE = 0.1  # In a folksonomy, a tag's other spellings are on at least this share of its posts.
_FOLKSONOMY_TAGS_PER_POST = 5
_N_PRIOR_PAIRS = 10


@dataclass(frozen=True)
class CandidatePairs:
    """The pairs of tags whose names or profiles are alike, with what was measured of each."""

    usage: TagUsage
    pairs: Ids
    """(n_pairs, 2) tag ids."""
    measures: Columns
    name_matches: list[NameRelation | None]

    @cached_property
    def is_respelling(self) -> Doubles:
        """1 for the pairs that are almost surely synonyms, whatever their use."""
        return np.array([match in (PUNCTUATION, PLURAL) for match in self.name_matches], np.float64)

    @cached_property
    def n_unshared(self) -> Doubles:
        """(n_pairs, 2) The numbers of posts that have one tag and not the other, the smaller first."""
        return np.sort(self.usage.n_posts[self.pairs] - self.measures["shared"][:, None], axis=1)

    @cached_property
    def balance(self) -> Doubles:
        """From -1, where the two tags' posts only differ, to 1, where they only agree."""
        agreement, dissent = self.measures["agreement"], self.measures["dissent"]
        return (agreement - dissent) / (agreement + dissent + 3)

    @cached_property
    def folksonomy(self) -> float:
        """From 0, where one author tags a post and never repeats a meaning, to 1, where many people do.

        How often respellings share a post shows which it is. Where they are few, the prior goes by how many
        tags a post has.
        """
        shares = self.measures["shared"] / self.usage.n_posts[self.pairs].min(axis=1)
        prior = np.clip(self.usage.tags_per_post / _FOLKSONOMY_TAGS_PER_POST - 1, 0, 1)
        observed = (shares * self.is_respelling).sum() / _FOLKSONOMY_SHARE
        estimate = (observed + _N_PRIOR_PAIRS * prior) / (self.is_respelling.sum() + _N_PRIOR_PAIRS)
        return min(1.0, float(estimate))


def find_candidate_pairs(posts: Posts, runtime: Runtime) -> CandidatePairs:
    """Pair each tag with those that have a similar name or profile, and compare each pair's posts."""
    if not (tagged := [row for row, tags in enumerate(posts.tag_lists()) if tags]):
        raise DataError("no post has tags; say which column holds them, as in --column tags=NAME")
    usage = TagUsage(posts.take(tagged), runtime)
    with runtime.progress("Comparing names", None):
        matches = match_names(usage.tags, usage.n_posts.tolist())
    by_name = np.array(list(matches), np.int32).reshape(-1, 2)
    pairs = deduplicate_pairs(np.concatenate([usage.find_neighbours(runtime), by_name]))
    measures = usage.compare_pairs(pairs, runtime)
    return CandidatePairs(usage, pairs, measures, [matches.get((a, b)) for a, b in pairs.tolist()])


def score_pairs(candidates: CandidatePairs) -> Doubles:
    """Return the log odds that each pair are synonyms."""
    pair_logits = predict_logits(candidates, build_pair_features(candidates), _PAIR_WEIGHTS)
    logits = predict_logits(candidates, build_rival_features(candidates, pair_logits), _RIVAL_WEIGHTS)
    # A narrower kind has all the broader tag's features and one more, which the sums would let pass.
    allowed_dissent = _CHANCE_DISSENT + _DISSENT_PER_POST * candidates.n_unshared[:, 0]
    logits -= (candidates.measures["worst_dissent"] - allowed_dissent).clip(min=0)
    _reward_similar_names(logits, candidates, pair_logits)
    _penalise_distinct_names(logits, candidates)
    return logits


def build_pair_features(candidates: CandidatePairs) -> Columns:
    """Return the inputs of the first regression."""
    usage, pairs, measures = candidates.usage, candidates.pairs, candidates.measures
    features = {name: np.log1p(measures[name]) for name in _LOG_MEASURES}
    features |= {name: measures[name] for name in _LINEAR_MEASURES}
    n_shared, (fewer, more) = measures["shared"], candidates.n_unshared.clip(min=1).T
    return features | {
        "balance": candidates.balance,
        "fewer": np.log1p(fewer),
        "more": np.log1p(more),
        "fewer_inverse": 1 / fewer,
        "more_inverse": 1 / more,
        "overlap_by_posts": measures["overlap"] * np.log1p(fewer),
        "gap_by_posts": features["mean_gap"] * np.log1p(fewer),
        "agreement_per_post": np.log1p(measures["best_agreement"] / fewer),
        "any_shared": (1 - candidates.folksonomy) * (n_shared > 0),
        "shared": (1 - candidates.folksonomy) * np.log1p(n_shared),
        "folksonomy_shared": candidates.folksonomy * np.log1p(n_shared),
        "users_per_post": np.log(usage.count_distinct(usage.users) / usage.n_posts)[pairs].min(axis=1),
        "items_per_post": np.log(usage.count_distinct(usage.items) / usage.n_posts)[pairs].min(axis=1),
        "rival_overlap": _find_rivals(candidates, measures["overlap"], 0).max(axis=1),
        "rival_margin": _find_rivals(candidates, features["agreement"] - features["dissent"], 0).max(axis=1),
    }


def build_rival_features(candidates: CandidatePairs, pair_logits: Doubles) -> Columns:
    """Return the inputs of the second regression, given the outputs of the first."""
    rivals = _find_rivals(candidates, pair_logits, _NO_EVIDENCE_LOGIT)
    weaker, stronger = np.sort(np.logaddexp(0, rivals + 2), axis=1).T
    return {"pair_logit": pair_logits, "weaker_rival": weaker, "stronger_rival": stronger}


def predict_logits(candidates: CandidatePairs, features: Columns, weights: Mapping[str, float]) -> Doubles:
    logits = weights["bias"] + sum(weights[name] * values for name, values in features.items())
    return np.where(candidates.measures["agreement"] > 0, logits, _NO_EVIDENCE_LOGIT)


def _find_rivals(candidates: CandidatePairs, values: Doubles, floor: float) -> Doubles:
    """Return (n_pairs, 2): the highest value that each of a pair's tags has in any other pair."""
    tag_ids, values = candidates.pairs.ravel(), values.repeat(2)
    best, second = np.full((2, len(candidates.usage.tags)), floor, np.float64)
    np.maximum.at(best, tag_ids, values)
    is_best = values == best[tag_ids]
    np.maximum.at(second, tag_ids[~is_best], values[~is_best])
    has_one_best = np.bincount(tag_ids[is_best], minlength=len(best)) == 1
    rivals: Doubles = np.where(is_best & has_one_best[tag_ids], second[tag_ids], best[tag_ids])
    return rivals.reshape(-1, 2)


def _reward_similar_names(logits: Doubles, candidates: CandidatePairs, pair_logits: Doubles) -> None:
    fewer, n_shared = candidates.n_unshared[:, 0], candidates.measures["shared"]
    folksonomy = candidates.folksonomy
    support = 0.25 * (pair_logits - _NO_EVIDENCE_LOGIT).clip(min=0) + 0.5 * folksonomy * np.log1p(n_shared)
    # In a folksonomy each spelling has users of its own, with their own topics, so differences count less.
    trust = (1 - folksonomy / 2) * fewer / (fewer + _HALF_TRUST_POSTS * (1 + folksonomy * n_shared))
    contradiction = _MAX_CONTRADICTION * trust * np.minimum(candidates.balance, 0) ** 2
    for pair, match in enumerate(candidates.name_matches):
        if match and match.is_sufficient:
            penalty = contradiction[pair] / 2 if match is PUNCTUATION else contradiction[pair]
            logits[pair] = max(logits[pair], match.logit + support[pair] - penalty)
        elif match:
            logits[pair] += match.logit


def _penalise_distinct_names(logits: Doubles, candidates: CandidatePairs) -> None:
    tags = candidates.usage.tags
    detector = VersionDetector(tags)
    for pair in np.flatnonzero(logits > _NO_EVIDENCE_LOGIT).tolist():
        a, b = (tags[tag] for tag in candidates.pairs[pair].tolist())
        if detector.are_versions(a, b):
            logits[pair] = -np.inf
        elif not candidates.name_matches[pair] and are_nested(a, b):
            logits[pair] += _NESTED_NAME_LOGIT
