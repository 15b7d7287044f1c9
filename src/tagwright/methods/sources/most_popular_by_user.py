"""Each user's commonest tags."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.jobs.runtime import Runtime
from tagwright.core.ranking import Ranking
from tagwright.kernels.pairs import Pairs
from tagwright.methods.base import Settings
from tagwright.methods.card import Card
from tagwright.methods.evidence import Advice, Evidence, as_table, every_pair
from tagwright.methods.grounds import Grounds
from tagwright.methods.groups import Tally
from tagwright.methods.needs import any_of
from tagwright.methods.source import Source
from tagwright.methods.sources.most_popular import Popularity


class MostPopularByUserSettings(Settings):
    pass


@dataclass(frozen=True)
class MostPopularByUser(Source):
    name = "mp-u"
    summary = "The tags that the user has used most; ties and unknown users go by popularity."
    card = Card(
        "It is the baseline that any personal method must beat.",
    )
    Settings = MostPopularByUserSettings
    needs = (any_of("user"),)

    settings: MostPopularByUserSettings
    popularity: Annotated[Popularity, Stored("popularity")]
    users: Annotated[Tally, Stored("users")]
    variety: Annotated[Floats, Stored("variety")]
    """By user: distinct tags for each use of one. A last 0 stands for an unknown user."""
    tags_a_post: Annotated[Floats, Stored("tags_a_post")]
    spread: Annotated[Floats, Stored("spread")]
    """By tag: distinct users for each use of it."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: MostPopularByUserSettings, runtime: Runtime) -> Self:
        users = Tally.of(dataset, "user")
        counts = users.counts
        uses = np.bincount(counts.row_of_entries(), counts.values, len(users.posts))
        ratios = (
            np.append(counts.lengths(), 0) / np.maximum(uses, 1),
            uses / np.maximum(users.posts, 1),
            counts.column_counts() / np.maximum(dataset.tags.column_counts(), 1),
        )
        return cls(settings, Popularity.of(dataset), users, *(each.astype(np.float32) for each in ratios))

    def consult(self, queries: Dataset, k: int, runtime: Runtime) -> Advice:
        users = self.users.index.find_all(queries.posts.strings("user"))

        def evidence(pairs: Pairs) -> Evidence:
            count, share = self.users.uses(users, pairs)
            of_pair = users[pairs.rows]
            return {
                "score": self._smoothed(count, of_pair, pairs.columns),
                "count": count,
                "share": share,
                "posts": self.users.posts[of_pair],
                "variety": self.variety[of_pair],
                "tags a post": self.tags_a_post[of_pair],
                "spread": self.spread[pairs.columns],
            }

        own = self.users.commonest(users, k)
        pairs = Pairs.distinct(np.concatenate([own, self.popularity.ranking(len(users), k).tags], axis=1))
        scores = self._smoothed(self.users.uses(users, pairs)[0], users[pairs.rows], pairs.columns)
        return Advice(Ranking.of(pairs.best(scores, k)), evidence)

    def grounds(self, query: Dataset, tags: Ids, runtime: Runtime) -> list[Grounds]:
        user = self.users.index.find_all(query.posts.strings("user"))
        counts = as_table(self.users.uses(user, every_pair(1, tags))[0], 1, tags)
        return [Grounds(user_uses=int(count)) for count in counts[0]]

    def _smoothed(self, count: Floats, users: Ids, tags: Ids) -> Floats:
        return self.users.smoothed(count, users, self.popularity.shares[tags])
