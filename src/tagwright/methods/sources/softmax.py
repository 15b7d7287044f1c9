"""A shallow network, in which the tags share what they learn and compete for each post."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.mlp import Mlp, train_mlp
from tagwright.methods.base import CONTENT, Card, Method
from tagwright.methods.field_columns import FieldColumns
from tagwright.methods.settings import Between, Settings
from tagwright.methods.sources.most_popular import Popularity

TAGS = 1024


class SoftmaxSettings(Settings):
    width: Annotated[int, Between(32, 512, log=True)] = Field(
        128, ge=1, le=1024, description="How many hidden units there are."
    )
    passes: Annotated[int, Between(2, 20, log=True)] = Field(
        4, ge=1, le=200, description="How often training visits each post."
    )
    tags: int = Field(TAGS, ge=1, description="It learns the commonest so many tags. Time grows with them.")


@dataclass(frozen=True)
class Softmax(Method):
    name = "softmax"
    summary = "A network of one hidden layer on the words, user, category and item, for the commonest tags."
    card = Card(
        "Choose it for up to about a thousand tags that depend on each other or on the user. It trains on "
        "one thread.",
    )
    Settings = SoftmaxSettings
    views = ("tfidf",)
    needs = (CONTENT,)

    settings: SoftmaxSettings
    columns: Annotated[FieldColumns, Stored("columns")]
    network: Annotated[Mlp, Stored("network")]
    tags: Annotated[Ids, Stored("tags")]
    """The tag of each of the network's classes."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: SoftmaxSettings, runtime: Runtime) -> Self:
        columns, popularity, random = FieldColumns.of(dataset), Popularity.of(dataset), runtime.random()
        features, tags = columns.features(dataset), popularity.commonest[: settings.tags].copy()
        classes = dataset.tags.transpose().take(tags).transpose()
        rows = np.flatnonzero(classes.lengths()).astype(np.int32)
        order = random.permuted(np.tile(rows, (settings.passes, 1)), axis=1).ravel()
        network = Mlp.initialise(features.width, settings.width, popularity.shares[tags], random)
        with runtime.progress("Training the network", None):
            train_mlp(
                network, features, classes, order, random.integers(2**64, size=len(order), dtype=np.uint64)
            )
        return cls(settings, columns, network.quantise(), tags)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        features = self.columns.features(queries)

        def run(rows: range) -> Ranking:
            return Ranking.of(self.network.top_k(features.slice(rows), self.tags, k))

        return Ranking.stack(runtime.map(run, runtime.chunks(len(queries), 2048)))
