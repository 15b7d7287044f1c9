"""Asks a model what it would have said of one post, had the post been a little different."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.engine.selection import Selector

Change = Mapping[str, Any]
"""New values for some of the fields that the post has."""

_NEAREST_TO_CERTAIN = 1e-7


@dataclass(frozen=True)
class Probe:
    selector: Selector
    post: Posts
    tags: Ids
    scores: Floats
    """Of the `tags`, for the post as it is."""
    runtime: Runtime

    @classmethod
    def of(cls, selector: Selector, post: Posts, tags: Ids, runtime: Runtime) -> "Probe":
        runtime = replace(runtime, use_cache=False)  # Nobody will send the variants again.
        # Not the ranking's scores, which a pruned search may leave lower than those compared with them.
        ((_, scores),) = selector.scored(post, tags, runtime)
        return cls(selector, post, tags, scores[0], runtime)

    def narrowed(self, place: int) -> "Probe":
        """For one of the tags."""
        return replace(self, tags=self.tags[place : place + 1], scores=self.scores[place : place + 1])

    def scores_after(self, changes: Sequence[Change]) -> Floats:
        """(changes, tags)."""
        if not changes:
            return np.empty((0, len(self.tags)), np.float32)
        columns = {
            field: [change.get(field, column[0]) for change in changes]
            for field, column in self.post.columns.items()
        }
        variants = replace(self.post.take([0] * len(changes)), columns=columns)
        runs = self.selector.scored(variants, self.tags, self.runtime)
        return np.concatenate([scores for _, scores in runs])

    def drops(self, scores: Floats) -> Doubles:
        """In log-odds, since scores crowd together near 1."""
        return log_odds(self.scores) - log_odds(scores)


def log_odds(scores: Any) -> Doubles:
    chances = np.asarray(scores, np.float64).clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    odds: Doubles = np.log(chances / (1 - chances))
    return odds
