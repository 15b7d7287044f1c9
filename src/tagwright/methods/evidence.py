"""What a method tells `auto`: the tags that it proposes, and what it knows of any candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.ranking import Ranking
from tagwright.kernels.pairs import Pairs

Evidence = dict[str, Array]
"""Columns by name, with a number for each (query, tag) pair. `score` is the method's own, in [0, 1].

A column that would be all 0 may be left out. A stored ranker refers to columns by name, so a released column
keeps its name and its meaning.
"""

MISSING = np.float32(-1)
"""In place of a number that a query cannot have, for want of a field."""


class Advice(NamedTuple):
    ranking: Ranking
    evidence: Callable[[Pairs], Evidence]


def every_pair(queries: int, tags: Ids) -> Pairs:
    return Pairs.distinct(np.tile(tags, (queries, 1)))


def as_table(values: Array, queries: int, tags: Ids) -> Floats:
    """The values of `every_pair`, with the tags in their given order again."""
    return values.reshape(queries, len(tags))[:, np.sort(tags).searchsorted(tags)].astype(np.float32)


def scores_in(ranking: Ranking, pairs: Pairs) -> Floats:
    """0 for the tags that are not ranked."""
    return _scores_at(ranking, pairs, pairs.places_in(ranking.tags))


def standing_in(ranking: Ranking, pairs: Pairs) -> Evidence:
    places = pairs.places_in(ranking.tags)
    score, best = _scores_at(ranking, pairs, places), ranking.scores[:, 0][pairs.rows]
    place = np.where(places < 0, ranking.tags.shape[1], places)
    return {"score": score, "place": place, "best": best, "share of best": score / (best + np.float32(1e-12))}


def _scores_at(ranking: Ranking, pairs: Pairs, places: Ids) -> Floats:
    scores: Floats = ranking.scores[pairs.rows, places] * (places >= 0)
    return scores
