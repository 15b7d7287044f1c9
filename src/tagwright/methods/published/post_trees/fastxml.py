"""FastXML (Prabhu and Varma, 2014): trees whose hyperplanes part posts that want different rankings."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Floats, Mask
from tagwright.core.dataset import Dataset
from tagwright.core.runtime import Runtime
from tagwright.kernels.fastxml import Hyperplanes, Level, dcg_discounts, fit_hyperplanes, partition_by_ndcg
from tagwright.kernels.forests import HyperplaneForest
from tagwright.kernels.sparse import Csr
from tagwright.methods.base import Card
from tagwright.methods.published.post_trees.growth import grow
from tagwright.methods.published.post_trees.post_forest import ForestSettings, PostForest, plant
from tagwright.methods.settings import Between

_ROUNDS = 20
_NEWTON_STEPS = 5


class FastXmlSettings(ForestSettings):
    cost: Annotated[float, Between(0.5, 30.0, log=True)] = Field(
        4.0, ge=1e-2, le=1e4, description="The weight of errors against many and large weights."
    )


@dataclass(frozen=True)
class FastXml(PostForest):
    name = "fastxml"
    summary = "A forest that parts posts by sparse hyperplanes, chosen so that each side ranks its tags well."
    card = Card(
        "Choose it where posts have many tags and few features, or as a baseline. On text, `label-tree` is "
        "more accurate, smaller and much faster to train. Each node finds two groups of posts that want "
        "different rankings of the tags, and learns a sparse hyperplane between them. A tag's score is its "
        "mean share of the posts in the leaves that a post reaches.",
        "Prabhu and Varma, 2014 (FastXML)",
        (
            "Rows have unit length, for which the paper's `cost` of 1 is too low. The default is 4.",
            "Both groups weigh the same in a node's logistic loss, whatever their sizes, and the bias is not "
            "penalised.",
            "The groups alternate for at most 20 rounds, and the solver takes at most 5 Newton steps.",
            "Below the root, a node ignores the features that only one of its posts has.",
        ),
    )
    Settings = FastXmlSettings
    copies = (1.5, 2.5)

    settings: FastXmlSettings

    @classmethod
    def fit(cls, dataset: Dataset, settings: FastXmlSettings, runtime: Runtime) -> Self:
        tags = dataset.tags
        lengths = tags.lengths()
        ideal = dcg_discounts(lengths.max(initial=0)).cumsum()[lengths.repeat(lengths) - 1]
        gains = tags._replace(values=(1 / ideal).astype(np.float32))
        return cls(settings, fit_forest(dataset.views["tfidf"], gains, tags, settings, runtime))


def fit_forest(
    features: Csr, gains: Csr, worth: Csr, settings: FastXmlSettings, runtime: Runtime
) -> HyperplaneForest:
    """The splits serve the discounted `gains`, and a leaf has the mean `worth`. Both are (posts, tags)."""
    root = Level.root(features, np.flatnonzero(gains.lengths()).astype(np.int32))
    discount = dcg_discounts(gains.width)

    def split(level: Level, random: np.random.Generator) -> Hyperplanes:
        right = random.random(len(level.row_ids)) < 0.5
        partition_by_ndcg(gains.take(level.row_ids), level.row_starts, discount, _ROUNDS, right)
        return fit_hyperplanes(level, right, settings.cost * _balance(level, right), _NEWTON_STEPS)

    def grow_tree(random: np.random.Generator) -> HyperplaneForest:
        return grow(root, features.width, settings.leaf_size, lambda level: split(level, random))

    return plant(grow_tree, worth, settings, runtime)


def _balance(level: Level, right: Mask) -> Floats:
    """By place: weights of mean 1 that give both sides of a node the same total."""
    sizes = np.diff(level.row_starts)
    sides = np.arange(0, 2 * level.n_nodes, 2).repeat(sizes) + right
    weights: Floats = (sizes.repeat(sizes) / (2 * np.bincount(sides)[sides])).astype(np.float32)
    return weights
