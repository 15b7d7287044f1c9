"""The multi-label random forest (Agrawal and others, 2013), which learns from the given tags alone."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from pydantic import Field

from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.mlrf import grow_gini_tree
from tagwright.methods.base import Card
from tagwright.methods.published.post_trees.post_forest import ForestSettings, PostForest, Trees, plant
from tagwright.methods.settings import Between


class MlrfSettings(ForestSettings):
    trees: Trees = 100
    features: Annotated[int | None, Between(10, 1000, log=True)] = Field(
        None, ge=1, le=10**9, description="How many features a node tries. Unset: the square root of all."
    )


@dataclass(frozen=True)
class Mlrf(PostForest):
    name = "mlrf"
    summary = "A random forest that parts posts by one feature at a time, so that each side has few tags."
    card = Card(
        "Choose it as a baseline, or where tags depend on thresholds of a few features. Splits on single "
        "words make very deep trees, so on a large corpus it trains more slowly than `fastxml`. A node takes "
        "the split with the lowest Gini index of the tags that are given; a missing tag is not counted "
        "against a post.",
        "Agrawal and others, 2013 (MLRF)",
        (
            "A side's Gini index is weighted by its occurrences of tags, not by its posts, and a leaf keeps "
            "each tag's share of its posts, not of those occurrences. Both are more accurate on bibtex.",
            "Every tree learns from all the posts, with no bootstrap.",
            "A node draws its features from those that two or more of its posts have. It tries two "
            "thresholds for each: 0, and its value in a random post.",
            "The defaults of `trees`, `leaf_size`, `leaf_tags` and `features` are our own.",
        ),
    )
    Settings = MlrfSettings
    copies = (0, 1.2)

    settings: MlrfSettings

    @classmethod
    def fit(cls, dataset: Dataset, settings: MlrfSettings, runtime: Runtime) -> Self:
        features, tags = dataset.views["tfidf"], dataset.tags
        tries = settings.features or math.ceil(math.sqrt(features.width))
        grow = partial(grow_gini_tree, features, tags, settings.leaf_size, tries)
        return cls(settings, plant(grow, tags, settings, runtime))
