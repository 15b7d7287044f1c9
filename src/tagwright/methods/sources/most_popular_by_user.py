"""Each user's commonest tags."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.top_k import Pairs
from tagwright.methods.aggregates import TagCounts
from tagwright.methods.base import Card, Proposer, any_field
from tagwright.methods.proposals import Features, Proposal, TagEvidence, all_pairs, pairs_to_table
from tagwright.methods.settings import Settings
from tagwright.methods.sources.most_popular import Popularity


class MostPopularByUserSettings(Settings):
    pass


@dataclass(frozen=True)
class MostPopularByUser(Proposer):
    name = "mp-u"
    summary = "The tags that the user has used most; ties and unknown users go by popularity."
    card = Card(
        "It is the baseline that any personal method must beat.",
    )
    Settings = MostPopularByUserSettings
    needs = (any_field("user"),)

    settings: MostPopularByUserSettings
    popularity: Annotated[Popularity, Stored("popularity")]
    users: Annotated[TagCounts, Stored("users")]
    variety: Annotated[Floats, Stored("variety")]
    """By user: distinct tags for each use of one. A last 0 stands for an unknown user."""
    tags_a_post: Annotated[Floats, Stored("tags_a_post")]
    spread: Annotated[Floats, Stored("spread")]
    """By tag: distinct users for each use of it."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: MostPopularByUserSettings, runtime: Runtime) -> Self:
        users = TagCounts.of(dataset, "user")
        counts = users.counts
        uses = np.bincount(counts.entry_rows(), counts.values, len(users.n_posts))
        ratios = (
            np.append(counts.lengths(), 0) / np.maximum(uses, 1),
            uses / np.maximum(users.n_posts, 1),
            counts.column_counts() / np.maximum(dataset.tags.column_counts(), 1),
        )
        return cls(settings, Popularity.of(dataset), users, *(each.astype(np.float32) for each in ratios))

    def propose(self, queries: Dataset, k: int, runtime: Runtime) -> Proposal:
        users = self.users.index.find_all(queries.posts.strings("user"))

        def evidence(pairs: Pairs) -> Features:
            count, share = self.users.uses(users, pairs)
            of_pair = users[pairs.rows]
            return {
                "score": self._smoothed(count, of_pair, pairs.columns),
                "count": count,
                "share": share,
                "posts": self.users.n_posts[of_pair],
                "variety": self.variety[of_pair],
                "tags a post": self.tags_a_post[of_pair],
                "spread": self.spread[pairs.columns],
            }

        own = self.users.commonest(users, k)
        pairs = Pairs.distinct(np.concatenate([own, self.popularity.ranking(len(users), k).tags], axis=1))
        scores = self._smoothed(self.users.uses(users, pairs)[0], users[pairs.rows], pairs.columns)
        return Proposal(Ranking.of(pairs.top_k(scores, k)), evidence)

    def explain(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[TagEvidence]:
        user = self.users.index.find_all(query.posts.strings("user"))
        counts = pairs_to_table(self.users.uses(user, all_pairs(1, tags))[0], 1, tags)
        return [TagEvidence(user_uses=int(count)) for count in counts[0]]

    def _smoothed(self, count: Floats, users: Ids, tags: Ids) -> Floats:
        return self.users.smoothed_share(count, users, self.popularity.shares[tags])
