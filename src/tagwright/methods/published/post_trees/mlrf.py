"""The multi-label random forest (MLRF; Agrawal and others, 2013).

Each node splits on the one feature that gives the lowest Gini index of the tags on either side. Only the tags
that posts have are counted, so a missing tag is not taken for a negative. Here there is no bootstrap, and a
side is weighted by its occurrences of tags.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from pydantic import Field

from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.mlrf import grow_gini_tree
from tagwright.methods.base import Card
from tagwright.methods.published.post_trees.base import ForestSettings, PostForest, Trees, grow_forest
from tagwright.methods.settings import Between


class MlrfSettings(ForestSettings):
    trees: Trees = 100
    features: Annotated[int | None, Between(10, 1000, log=True)] = Field(
        None,
        ge=1,
        le=10**9,
        description="How many features a node tries. By default, the square root of their number.",
    )


@dataclass(frozen=True)
class Mlrf(PostForest):
    name = "mlrf"
    summary = "Grows a random forest that splits on one feature at a time, so that each side has few tags."
    card = Card(
        when_to_use="Choose it as a baseline, or where tags depend on thresholds of a few features. Splits "
        "on single words make very deep trees, so on a large corpus it trains more slowly than `fastxml`. A "
        "node takes the split with the lowest Gini index of the tags that posts have; a missing tag is not "
        "counted against a post.",
        paper="Agrawal and others, 2013 (MLRF)",
        departures=(
            "A side's Gini index is weighted by its occurrences of tags, not by its posts. A leaf keeps each "
            "tag's share of its posts, not of those occurrences.",
            "Every tree learns from all the posts, with no bootstrap.",
            "A node draws its features from those that two or more of its posts have. It tries two "
            "thresholds for each: 0, and its value in a random post.",
            "The defaults of `trees`, `leaf_size`, `leaf_tags` and `features` are our own.",
        ),
    )
    Settings = MlrfSettings
    feature_copies = (0, 1.2)

    settings: MlrfSettings

    @classmethod
    def fit(cls, dataset: Dataset, settings: MlrfSettings, runtime: Runtime) -> Self:
        features, tags = dataset.views["tfidf"], dataset.tags
        n_tries = settings.features or math.ceil(math.sqrt(features.width))
        grow_tree = partial(grow_gini_tree, features, tags, settings.leaf_size, n_tries)
        return cls(settings, grow_forest(grow_tree, tags, settings, runtime))
