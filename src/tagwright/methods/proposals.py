"""What a method returns besides its ranking, and helpers for building it.

A `Proposal` goes to `auto`'s ranker, and `TagEvidence` into explanations. Values for candidates are kept
flat, one for each (query, tag) pair of a `Pairs`, so that nothing allocates queries x vocabulary.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self, TypeVar

import numpy as np

from tagwright.arrays import Array, Floats, Ids
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs, TopK

Result = TypeVar("Result")

BATCH_SIZE = 256
"""The most queries in one call of `propose`."""
MAX_KNOWN_TAGS = 32
"""The most known tags of a query that a method looks at."""
MISSING = np.float32(-1)
"""The value of a feature that a query cannot have, because it lacks a field."""

Features = dict[str | tuple[str, ...], Array]
"""Named features, each with a number for every (query, tag) pair. "score" is the method's own, in [0, 1].

A tuple of names stands for the rows of a (names, pairs) table, which saves taking a kernel's result apart.
A feature that would be all zeros may be left out. Stored rankers refer to features by name, so a released
feature must keep its name and its meaning.
"""
PlainFeatures = dict[str, Array]
"""Features with an entry for each name."""
RANK_FEATURES = ("score", "place", "best", "share of best")

TagAffinity = Callable[[Ids, Floats, Pairs], Features]
"""Takes (queries, n) tags, their (queries, n) weights and pairs; measures how each pair goes with them."""

UserHistory = Callable[[Sequence[str], Pairs], tuple[Floats, Floats]]
"""Takes each query's user, and pairs; counts the user's training posts with each pair's tag, and in all."""


class Proposal(NamedTuple):
    """One source's candidates and features for a batch of queries."""

    ranking: Ranking
    features: Callable[[Pairs], Features]
    """Computes the features of any pairs, including those that only other sources proposed."""
    affinity: TagAffinity | None = None
    """Compares pairs with other tags of their queries, such as the likeliest ones or the known ones."""

    @classmethod
    def without_tags(cls, queries: Dataset, features: Callable[[Pairs], Features]) -> Self:
        """Offer features for other sources' candidates, and skip the search for one's own."""
        return cls(_rank_nothing(len(queries)), features)

    @classmethod
    def from_ranking(cls, ranking: Ranking) -> Self:
        """Offer just the features that any ranking gives."""
        return cls(ranking, lambda pairs: {RANK_FEATURES: pairs.find_ranks(ranking.tags, ranking.scores)})


@lru_cache(maxsize=BATCH_SIZE)
def _rank_nothing(n_queries: int) -> Ranking:
    return Ranking.empty(n_queries, 0)


class Neighbour(NamedTuple):
    """A training post that resembles a query."""

    id: str
    """Empty if the post had no id."""
    row: int
    """Its position among the tagged training posts, from 0."""
    similarity: float


@dataclass(frozen=True)
class TagEvidence:
    """The training posts behind one suggested tag."""

    similar_posts: tuple[Neighbour, ...] = ()
    """The posts that voted for the tag, most similar first."""
    user_uses: int = 0
    """How many of the user's earlier posts have the tag."""
    item_uses: int = 0
    """How many of the item's earlier posts have the tag."""

    def merge(self, other: "TagEvidence") -> "TagEvidence":
        """Combine two sources' evidence, preferring this one's similar posts."""
        return TagEvidence(
            self.similar_posts or other.similar_posts,
            max(self.user_uses, other.user_uses),
            max(self.item_uses, other.item_uses),
        )


def split_tables(features: Features | PlainFeatures) -> PlainFeatures:
    """Take apart any tables among the features."""
    named: PlainFeatures = {}
    for names, values in features.items():
        named |= {names: values} if isinstance(names, str) else zip(names, values, strict=True)
    return named


def rank_features(ranking: Ranking, pairs: Pairs) -> Features:
    """Return the features that any ranking gives: each pair's score and rank, and its query's best score."""
    return dict(zip(RANK_FEATURES, pairs.find_ranks(ranking.tags, ranking.scores), strict=True))


def lookup_scores(ranking: Ranking, tags: Ids) -> Floats:
    """Return the (queries, tags) scores of some distinct tags in a ranking, with 0 for those not ranked."""
    pairs = all_pairs(len(ranking), tags)
    return pairs_to_table(rank_features(ranking, pairs)["score"], len(ranking), tags)


def all_pairs(n_queries: int, tags: Ids) -> Pairs:
    """Pair every query with every one of the tags."""
    return Pairs.distinct(np.tile(tags, (n_queries, 1)))


def pairs_to_table(values: Array, n_queries: int, tags: Ids) -> Floats:
    """Reshape the values of `all_pairs` to (queries, tags), with the tags in their given order."""
    return values.reshape(n_queries, len(tags))[:, np.sort(tags).searchsorted(tags)].astype(np.float32)


def rank_in_chunks(top_k: Callable[[Csr], TopK], features: Csr, max_rows: int, runtime: Runtime) -> Ranking:
    """Run a search kernel on chunks of the queries' features in parallel, and join its results."""
    chunks = runtime.chunks(features.height, max_rows)
    return Ranking.stack(runtime.map(lambda rows: Ranking.from_top_k(top_k(features.slice(rows))), chunks))


def map_batches(
    run: Callable[[Dataset, Runtime], Result], dataset: Dataset, runtime: Runtime, stage: str | None = None
) -> list[Result]:
    """Call `run` on consecutive batches of the posts in parallel, each with a runtime of one thread.

    The batches are the same for any number of threads. `stage` is the title of a progress bar.
    """
    if len(dataset) == 1:
        return [run(dataset, runtime)]
    serial = replace(runtime.quiet(), threads=1)
    batches = serial.chunks(len(dataset), BATCH_SIZE)
    return runtime.map(lambda rows: run(dataset.slice(rows), serial), batches, stage)
