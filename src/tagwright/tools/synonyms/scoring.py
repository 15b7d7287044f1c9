"""From a pair's clues and names to the log odds that it is a pair of synonyms."""

from collections.abc import Mapping

import numpy as np

from tagwright.arrays import Doubles
from tagwright.tools.synonyms import weights
from tagwright.tools.synonyms.candidates import Candidates
from tagwright.tools.synonyms.spelling import PUNCTUATION, Distinctions
from tagwright.tools.synonyms.usage import Measures

_NO_SIGN = -9.0
"""The log odds from use where two tags' posts have nothing in common."""
_NARROWER = -3.0
_CHANCE_DISSENT = 5.0
_DISSENT_A_POST = 0.05
"""Given enough posts, even true synonyms differ a little."""
_CONTRADICTION = 6.0
"""How far posts that wholly disagree can outweigh a spelling, as with `glass` and `glasses`."""
_HALF_TRUSTED = 5
"""With so many posts, their disagreement counts half."""


def pair_logits(candidates: Candidates) -> Doubles:
    alone = weighed(candidates, candidates.clues(), weights.CLUES)
    use = weighed(candidates, contest(candidates, alone), weights.CONTEST) - _clear_difference(candidates)
    support, against = _for_and_against_spellings(candidates, alone)
    logits = use.copy()
    for pair, likeness in enumerate(candidates.likenesses):
        if likeness and likeness.suffices:
            doubt = against[pair] / 2 if likeness is PUNCTUATION else against[pair]
            logits[pair] = max(use[pair], likeness.logit + support[pair] - doubt)
        elif likeness:
            logits[pair] += likeness.logit
    distinctions = Distinctions(candidates.usage.traits.tags)
    for pair in np.flatnonzero(logits > _NO_SIGN).tolist():
        a, b = candidates.pairs[pair].tolist()
        if distinctions.are_versions(a, b):
            logits[pair] = -np.inf
        elif not candidates.likenesses[pair] and distinctions.one_narrows(a, b):
            logits[pair] += _NARROWER
    return logits


def _clear_difference(candidates: Candidates) -> Doubles:
    """A narrower kind has all the broader tag's traits and one more, which the sums would let pass."""
    allowed = _CHANCE_DISSENT + _DISSENT_A_POST * candidates.unshared()[:, 0]
    return (candidates.measures["worst_dissent"] - allowed).clip(min=0)


def _for_and_against_spellings(candidates: Candidates, alone: Doubles) -> tuple[Doubles, Doubles]:
    """Where many people tag, each spelling keeps the company of its own users, so differences count less."""
    fewer, shared, sharing = candidates.unshared()[:, 0], candidates.measures["shared"], candidates.sharing()
    trust = (1 - sharing / 2) * fewer / (fewer + _HALF_TRUSTED * (1 + sharing * shared))
    support = 0.25 * (alone - _NO_SIGN).clip(min=0) + 0.5 * sharing * np.log1p(shared)
    return support, _CONTRADICTION * trust * np.minimum(candidates.balance, 0) ** 2


def contest(candidates: Candidates, alone: Doubles) -> Measures:
    """A tag that fits several others equally well is more likely their sibling than their synonym."""
    weaker, stronger = np.sort(np.logaddexp(0, candidates.rivals(alone, _NO_SIGN) + 2), axis=1).T
    return {"alone": alone, "weaker_rival": weaker, "stronger_rival": stronger}


def weighed(candidates: Candidates, clues: Measures, weight_of: Mapping[str, float]) -> Doubles:
    total = weight_of["bias"] + sum(weight_of[name] * clue for name, clue in clues.items())
    return np.where(candidates.measures["agreement"] > 0, total, _NO_SIGN)
