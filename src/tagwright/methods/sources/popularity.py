"""Methods that count tags: overall, for each user, in each category, and beside the known tags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Doubles, Floats, Hashes, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.core.strings import KeyIndex
from tagwright.kernels.quantised import QuantisedVectors
from tagwright.kernels.retrieval import (
    CO_OCCURRENCE_FEATURES,
    co_occurrence_features,
    normalise_weights,
    top_voted,
)
from tagwright.kernels.sparse import Csr
from tagwright.kernels.top_k import Pairs
from tagwright.methods.algebra import group_sums, sort_indices
from tagwright.methods.base import Card, Proposer, Role, any_field, is_small
from tagwright.methods.fields import find_hashes, index_field
from tagwright.methods.proposals import (
    MAX_KNOWN_TAGS,
    MISSING,
    Features,
    Proposal,
    TagEvidence,
    UserHistory,
    all_pairs,
    pairs_to_table,
    split_tables,
)
from tagwright.methods.settings import Between, Settings

_TREND_WINDOW = 0.1
"""Going back from the newest post, a post's weight in a trend falls to 1/e over this share of the posts."""
_MAX_PERIODS, _PERIOD_WINDOW = 32, 0.05


@dataclass(frozen=True)
class Popularity:
    """How common each tag is over all posts."""

    shares: Annotated[Floats, Stored("shares")]
    """(tags,): the share of the posts that have each tag."""
    commonest: Annotated[Ids, Stored("commonest")]
    """The tags that any post has, commonest first."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        counts = dataset.tags.column_counts()
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return cls((counts / max(len(dataset), 1)).astype(np.float32), order.astype(np.int32))

    def rank(self, n_queries: int, k: int) -> Ranking:
        """Return the `k` commonest tags, repeated for each query."""
        tags = self.commonest[None, :k]
        return Ranking(tags.repeat(n_queries, 0), self.shares.take(tags).repeat(n_queries, 0)).cut(k)


@dataclass(frozen=True)
class TagCounts:
    """How often each tag goes with each value of a field, such as each user.

    Its methods take values by their numbers in `index`, with -1 for an unknown value.
    """

    index: Annotated[KeyIndex, Stored("index")]
    n_posts: Annotated[Floats, Stored("posts")]
    """How many posts have each value, followed by a 0 for an unknown value."""
    counts: Annotated[Csr, Stored("counts")]
    """(values, tags)"""
    sorted_tags: Annotated[Ids, Stored("favourites")]
    """The tags of each row of `counts`, commonest first and ties by overall popularity, followed by a -1."""

    @classmethod
    def fit(cls, dataset: Dataset, field: str) -> Self:
        """Count the tags of the dataset's posts by their value in `field`."""
        index, value_of_post = index_field(dataset.posts, field)
        values = value_of_post[dataset.tags.entry_rows()]
        tags = dataset.tags.indices[values >= 0]
        counts = Csr.from_pairs(values[values >= 0], tags, len(index), dataset.tags.width)
        n_posts = np.bincount(value_of_post[value_of_post >= 0], minlength=len(index) + 1).astype(np.float32)
        popularity = dataset.tags.column_counts()[counts.indices]
        order = np.lexsort((-popularity, -counts.values, counts.entry_rows()))
        return cls(index, n_posts, counts, np.append(counts.indices[order].view(np.int32), np.int32(-1)))

    def commonest(self, values: Ids, k: int) -> Ids:
        """Return the (values, k) commonest tags of each value, padded with -1."""
        # For an unknown value, the start is the end of all rows and the stop is 0.
        places = self.counts.indptr[values][:, None] + np.arange(k)
        return self.sorted_tags[np.where(places < self.counts.indptr[values + 1][:, None], places, -1)]

    def uses(self, values: Ids, pairs: Pairs) -> tuple[Floats, Floats]:
        """Return, for each pair, the number and the share of its query's value's posts that have its tag."""
        count, n_posts = pairs.lookup(self.counts, values[:, None])[0], self.n_posts[values][pairs.rows]
        return count, np.where(n_posts > 0, count / np.maximum(n_posts, 1), MISSING)

    def count_uses(self, query: Dataset, field: str, tags: Ids) -> list[int]:
        """Return how many of the posts that share a single query's value of `field` have each of the tags."""
        counts, _ = self.uses(self.index.find_all(query.posts.strings(field)), all_pairs(1, tags))
        return list(map(int, pairs_to_table(counts, 1, tags)[0]))

    def smoothed_share(self, count: Floats, values: Ids, prior: Floats) -> Floats:
        """Turn counts into shares, as if each value had one more post that has `prior` of the tag."""
        return (count + prior) / (self.n_posts[values] + 1)

    def without(self, hashes: Hashes) -> Self:
        """Return a copy that has forgotten the values with these hashes, and their counts."""
        kept = ~np.isin(self.counts.entry_rows(), find_hashes(self.index, hashes))
        return replace(
            self,
            index=self.index.without(hashes),
            counts=self.counts.where(kept),
            sorted_tags=self.sorted_tags[[*kept, True]],
        )


@dataclass(frozen=True)
class Periods:
    """How common each tag was at each time, for a collection whose new posts may be old, as a library's."""

    starts: Annotated[Doubles, Stored("starts")]
    """(periods - 1,): when each period but the first starts."""
    lifts: Annotated[QuantisedVectors, Stored("lifts")]
    """(periods, tags): the log of how many times as common a tag is around the period as overall."""

    @classmethod
    def fit(cls, dataset: Dataset, counts: Floats) -> Self | None:
        """Return `None` if the posts are few, or if the newest are held out, which lie in no period."""
        from tagwright.methods.folds import has_enough_dates  # A suggestion does not need that module.

        times = dataset.posts.times()
        dated = np.sort(times[~np.isnan(times)])
        if is_small(dataset) or not len(dated) or has_enough_dates(times):
            return None
        starts = np.unique(dated[:: -(-len(dated) // _MAX_PERIODS)])[1:]
        sizes = np.bincount(starts.searchsorted(dated, "right"))
        middles, periods = (sizes.cumsum() - sizes / 2) / len(dated), starts.searchsorted(times, "right")
        lifts = np.empty((len(middles), len(counts)), np.float32)
        for period, middle in enumerate(middles):
            weights = np.exp(-np.abs(middles - middle) / _PERIOD_WINDOW)[periods] * ~np.isnan(times)
            lifts[period] = np.log(_measure_lifts(dataset.tags, weights, counts))
        return cls(starts, QuantisedVectors.from_floats(lifts))

    def look_up(self, times: Doubles, pairs: Pairs) -> Floats:
        """Return each pair's entry of `lifts`, or 0 if its query has no time."""
        periods = self.starts.searchsorted(times, "right")
        scales = self.lifts.scales[periods] * ~np.isnan(times)
        lifts: Floats = self.lifts.codes[periods[pairs.rows], pairs.columns] * scales[pairs.rows]
        return lifts


@dataclass(frozen=True)
class MostPopular(Proposer):
    """The commonest tags. It also tells `auto` which tags are unused or trending."""

    name = "mp"
    summary = "Suggests the most popular tags, the same for every post."
    card = Card("It is the baseline that any method must beat.")
    role = Role(n_candidates=10, weight=0.2)

    settings: Settings
    popularity: Annotated[Popularity, Stored("popularity")]
    counts: Annotated[Floats, Stored("counts")]
    trends: Annotated[Floats | None, Stored("trends")]
    """(tags,): how many times as common each tag is lately as overall, if the posts are dated."""
    periods: Annotated[Periods | None, Stored("periods")] = None

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        counts = dataset.tags.column_counts().astype(np.float32)
        trends, periods = _measure_trends(dataset, counts), Periods.fit(dataset, counts)
        return cls(settings, Popularity.fit(dataset), counts, trends, periods)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        def features(pairs: Pairs) -> Features:
            tags = pairs.columns
            found: Features = {
                "score": self.popularity.shares.take(tags),
                "unused": self.counts.take(tags) == 0,
            }
            if self.trends is not None:
                found["trend"] = self.trends.take(tags)
            if self.periods and queries.posts.has("time"):
                found["lift at the time"] = self.periods.look_up(queries.posts.times(), pairs)
            return found

        if not k:
            return Proposal.without_tags(queries, features)
        return Proposal(self.popularity.rank(len(queries), k), features)


def _measure_trends(dataset: Dataset, counts: Floats) -> Floats | None:
    times = dataset.posts.times()
    dated = np.sort(times[~np.isnan(times)])
    if not len(dated):
        return None
    age = 1 - dated.searchsorted(times, side="right") / len(dated)
    weights = np.where(np.isnan(times), 0, np.exp(-age / _TREND_WINDOW))
    return _measure_lifts(dataset.tags, weights, counts)


def _measure_lifts(tags: Csr, weights: Doubles, counts: Floats) -> Floats:
    """Return how many times as common each tag is among the weighted posts as overall, smoothed."""
    weighted = np.bincount(tags.indices, weights[tags.entry_rows()], len(counts))
    lifts: Floats = ((weighted + 0.5) / (counts * weights.mean() + 0.5)).astype(np.float32)
    return lifts


@dataclass(frozen=True)
class MostPopularByUser(Proposer):
    """Each user's commonest tags, smoothed towards everyone's."""

    name = "mp-u"
    summary = "Suggests the tags that the user has used most. Ties and unknown users go by popularity."
    card = Card("It is the baseline that any personal method must beat.")
    role = Role(n_candidates=15, weight=0.1)
    needs = (any_field("user"),)

    settings: Settings
    popularity: Annotated[Popularity, Stored("popularity")]
    users: Annotated[TagCounts, Stored("users")]
    variety: Annotated[Floats, Stored("variety")]
    """(users + 1,): each user's distinct tags divided by their uses of tags. Unknown users come last."""
    tags_per_post: Annotated[Floats, Stored("tags_a_post")]
    """(users + 1,)"""
    spread: Annotated[Floats, Stored("spread")]
    """(tags,): each tag's distinct users divided by its uses."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        users = TagCounts.fit(dataset, "user")
        counts = users.counts
        uses = np.bincount(counts.entry_rows(), counts.values, len(users.n_posts))
        return cls(
            settings,
            Popularity.fit(dataset),
            users,
            variety=(np.append(counts.lengths(), 0) / np.maximum(uses, 1)).astype(np.float32),
            tags_per_post=(uses / np.maximum(users.n_posts, 1)).astype(np.float32),
            spread=(counts.column_counts() / np.maximum(dataset.tags.column_counts(), 1)).astype(np.float32),
        )

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        users = self.users.index.find_all(queries.posts.strings("user"))

        def score(count: Floats, pairs: Pairs) -> Floats:
            return self.users.smoothed_share(count, users[pairs.rows], self.popularity.shares[pairs.columns])

        def features(pairs: Pairs) -> Features:
            (count, share), user = self.users.uses(users, pairs), users[pairs.rows]
            return {
                "score": score(count, pairs),
                "count": count,
                "share": share,
                "posts": self.users.n_posts[user],
                "variety": self.variety[user],
                "tags a post": self.tags_per_post[user],
                "spread": self.spread[pairs.columns],
            }

        shortlists = [self.users.commonest(users, k), self.popularity.rank(len(queries), k).tags]
        pairs = Pairs.distinct(np.concatenate(shortlists, axis=1))
        counts, _ = self.users.uses(users, pairs)
        return Proposal(Ranking.from_top_k(pairs.top_k(score(counts, pairs), k)), features)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        return [TagEvidence(user_uses=count) for count in self.users.count_uses(query, "user", tags)]

    def user_history(self) -> UserHistory:
        def count(names: Sequence[str], pairs: Pairs) -> tuple[Floats, Floats]:
            users = self.users.index.find_all(names)
            return self.users.uses(users, pairs)[0], self.users.n_posts[users][pairs.rows]

        return count


@dataclass(frozen=True)
class MostPopularByCategory(Proposer):
    """Each category's commonest tags, smoothed towards the language's and then towards everyone's."""

    name = "mp-c"
    summary = "Suggests the most popular tags in the post's category, then in its language, then overall."
    card = Card("It is the baseline where each category or language has tags of its own.")
    role = Role(n_candidates=8, weight=0.05, suits=is_small)
    needs = (any_field("category", "lang"),)

    settings: Settings
    popularity: Annotated[Popularity, Stored("popularity")]
    lang: Annotated[TagCounts, Stored("lang")]
    category: Annotated[TagCounts, Stored("category")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, runtime: Runtime) -> Self:
        lang, category = TagCounts.fit(dataset, "lang"), TagCounts.fit(dataset, "category")
        return cls(settings, Popularity.fit(dataset), lang, category)

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        fields = [
            (field, counts, counts.index.find_all(queries.posts.strings(field)))
            for field, counts in (("lang", self.lang), ("category", self.category))
            if len(counts.index)
        ]

        def features(pairs: Pairs) -> Features:
            overall = self.popularity.shares[pairs.columns]
            found: Features = {"score": overall}
            for field, counts, values in fields:
                count, share = counts.uses(values, pairs)
                # The score so far is the prior for the next, narrower field.
                found["score"] = counts.smoothed_share(count, values[pairs.rows], found["score"])
                found[f"in {field}"] = share
                found[f"lift in {field}"] = np.where(share > 0, share / (overall + np.float32(1e-9)), share)
            return found

        shortlists = [counts.commonest(values, k) for _, counts, values in fields]
        shortlists.append(self.popularity.rank(len(queries), k).tags)
        pairs = Pairs.distinct(np.concatenate(shortlists, axis=1))
        return Proposal(Ranking.from_top_k(pairs.top_k(features(pairs)["score"], k)), features)


class CoOccurrenceSettings(Settings):
    partners: Annotated[int, Between(5, 500, log=True)] = Field(
        25, ge=1, le=10_000, description="How many co-occurring tags are kept for each tag."
    )


@dataclass(frozen=True)
class CoOccurrence(Proposer):
    """Conditional probabilities between tags. `auto` also uses them to compare its candidates."""

    name = "co-occurrence"
    summary = "Suggests the tags most often seen with the known ones, or the commonest if none is known."
    card = Card(
        "Choose it to complete the tags already typed, where a post has no usable content.",
        "Sigurbjörnsson and van Zwol, 2008",
        ("A tag's score is the mean of `P(tag | known tag)` over the known tags, with no other weighting.",),
    )
    Settings = CoOccurrenceSettings
    # It stays out of the blend, from which the ranker's stages that know nothing of known tags start.
    role = Role(n_candidates=10, weight=0.0, settings={"partners": 1000})
    reads_known_tags = True
    needs_known_tags = True

    settings: CoOccurrenceSettings
    partners: Annotated[Csr, Stored("partners")]
    """(tags, tags): the share of the row tag's posts that also have the column tag."""
    popularity: Annotated[Popularity, Stored("popularity")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: CoOccurrenceSettings, runtime: Runtime) -> Self:
        tags = dataset.tags
        counts = sort_indices(group_sums(tags, tags.transpose(), settings.partners + 1, runtime))
        rows, n_posts = counts.entry_rows(), tags.column_counts().astype(np.float32)
        partners = counts._replace(values=counts.values / n_posts[rows]).where(counts.indices != rows)
        return cls(settings, partners, Popularity.fit(dataset))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        popular = self.popularity.rank(len(queries), k)
        if not len(queries.known.indices):
            shares = self.popularity.shares
            return Proposal(
                popular, lambda pairs: {"score": shares.take(pairs.columns)}, self.measure_affinity
            )
        known = queries.known.padded(MAX_KNOWN_TAGS)
        weights = (known >= 0).astype(np.float32)

        def features(pairs: Pairs) -> Features:
            found, n_known = self.measure_affinity(known, weights, pairs), weights.sum(1)[pairs.rows]
            mean = split_tables(found)["sum"] / np.maximum(n_known, 1)
            return found | {"score": np.where(n_known > 0, mean, self.popularity.shares[pairs.columns])}

        voted = Ranking.from_top_k(
            top_voted(known, normalise_weights(weights), self.partners, k + known.shape[1])
        )
        voted = voted.drop(voted.found_in(queries.known)).cut(k)
        none_known = known[:, :1] < 0
        tags = np.where(none_known, popular.tags, voted.tags)
        ranking = Ranking(tags, np.where(none_known, popular.scores, voted.scores))
        return Proposal(ranking, features, self.measure_affinity)

    def measure_affinity(self, tags: Ids, weights: Floats, pairs: Pairs) -> Features:
        """Return how often each pair's tag goes with its query's (queries, n) weighted tags."""
        shares = self.popularity.shares
        return {CO_OCCURRENCE_FEATURES: co_occurrence_features(self.partners, shares, tags, weights, pairs)}
