"""The pairs of tags that may be synonyms, and the clues that their use gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Ids
from tagwright.core.runtime import Runtime
from tagwright.tools.synonyms.spelling import PLURAL, PUNCTUATION, Likeness, alike_names
from tagwright.tools.synonyms.usage import Measures, Usage, distinct_pairs

_LOGGED = (
    *("agreement", "best_agreement", "dissent", "worst_dissent"),
    *("worst_gap", "mean_gap", "name_gap", "name_agreement"),
)
_AS_THEY_ARE = ("overlap", "lead_rate", "lead_cover", "same_users", "same_items")
_FREE_SHARING = 0.1
"""Where a tag's other spellings are on this share of its posts, sharing a post is no sign of a difference."""
_FEW_TAGS = 5
_PRIOR_PAIRS = 10


@dataclass(frozen=True)
class Candidates:
    usage: Usage
    pairs: Ids
    measures: Measures
    likenesses: list[Likeness | None]

    @classmethod
    def of(cls, usage: Usage, runtime: Runtime) -> Self:
        with runtime.progress("Comparing names", None):
            alike = alike_names(usage.traits.tags, usage.posts.tolist())
        by_name = np.array(list(alike), np.int32).reshape(-1, 2)
        pairs = distinct_pairs(np.concatenate([usage.neighbours(runtime), by_name]))
        return cls(
            usage, pairs, usage.measures(pairs, runtime), [alike.get((a, b)) for a, b in pairs.tolist()]
        )

    def respelt(self) -> Doubles:
        """1 for the pairs that are almost surely synonyms, whatever their use."""
        return np.array([likeness in (PUNCTUATION, PLURAL) for likeness in self.likenesses], np.float64)

    def unshared(self) -> Doubles:
        """(pairs, 2): the posts that have one tag and not the other, the fewer first."""
        return np.sort(self.usage.posts[self.pairs] - self.measures["shared"][:, None], axis=1)

    @cached_property
    def balance(self) -> Doubles:
        """From -1, where the two tags' posts only differ, to 1, where they only agree."""
        agreement, dissent = self.measures["agreement"], self.measures["dissent"]
        return (agreement - dissent) / (agreement + dissent + 3)

    def sharing(self) -> float:
        """0 where one author picks a post's tags and so never repeats a meaning; 1 where many add to them.

        Respelt pairs show which it is. Where they are few, long lists of tags suggest the second.
        """
        posts, respelt = self.usage.posts, self.respelt()
        shares = self.measures["shared"] / posts[self.pairs].min(axis=1)
        prior = np.clip(posts.sum() / self.usage.sets.rows.height / _FEW_TAGS - 1, 0, 1)
        seen = (shares * respelt).sum() / _FREE_SHARING
        return min(1.0, float((seen + _PRIOR_PAIRS * prior) / (respelt.sum() + _PRIOR_PAIRS)))

    def clues(self) -> Measures:
        usage, measures, pairs, sharing = self.usage, self.measures, self.pairs, self.sharing()
        clues = {name: np.log1p(measures[name]) for name in _LOGGED}
        clues |= {name: measures[name] for name in _AS_THEY_ARE}
        shared, (fewer, more) = measures["shared"], self.unshared().clip(min=1).T
        margin = clues["agreement"] - clues["dissent"]
        return clues | {
            "balance": self.balance,
            "fewer": np.log1p(fewer),
            "more": np.log1p(more),
            "fewer_inverse": 1 / fewer,
            "more_inverse": 1 / more,
            "overlap_by_posts": measures["overlap"] * np.log1p(fewer),
            "gap_by_posts": clues["mean_gap"] * np.log1p(fewer),
            "agreement_a_post": np.log1p(measures["best_agreement"] / fewer),
            "any_shared": (1 - sharing) * (shared > 0),
            "shared": (1 - sharing) * np.log1p(shared),
            "freely_shared": sharing * np.log1p(shared),
            "users_a_post": np.log(usage.distinct(usage.users) / usage.posts)[pairs].min(axis=1),
            "items_a_post": np.log(usage.distinct(usage.items) / usage.posts)[pairs].min(axis=1),
            "rival_overlap": self.rivals(measures["overlap"], 0).max(axis=1),
            "rival_margin": self.rivals(margin, 0).max(axis=1),
        }

    def rivals(self, values: Doubles, floor: float) -> Doubles:
        """(pairs, 2): the highest value that each of a pair's tags has with any other tag."""
        tags, values = self.pairs.ravel(), values.repeat(2)
        best, second = np.full((2, len(self.usage.posts)), floor, np.float64)
        np.maximum.at(best, tags, values)
        leads = values == best[tags]
        np.maximum.at(second, tags[~leads], values[~leads])
        alone = np.bincount(tags[leads], minlength=len(best)) == 1
        rivals: Doubles = np.where(leads & alone[tags], second[tags], best[tags])
        return rivals.reshape(-1, 2)
