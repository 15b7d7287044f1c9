"""PfastreXML (Jain and others, 2016): FastXML for rare tags, reranked by the distance to each tag's posts."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from tagwright.arrays import Stored
from tagwright.core.dataset import Dataset
from tagwright.core.metrics import DEFAULT_PROPENSITY, inverse_propensities
from tagwright.core.runtime import Runtime
from tagwright.kernels.centroids import squared_distances
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import FEATURES_PER_TAG, group_sums
from tagwright.methods.base import Card, Footprint
from tagwright.methods.published.content.counting import meetings
from tagwright.methods.published.post_trees.fastxml import FastXml, FastXmlSettings, fit_forest
from tagwright.methods.published.post_trees.post_forest import ForestSettings, LeafTags, PostForest, means
from tagwright.methods.settings import Between

_SHARPNESS = 30
"""The paper's gamma. It is no setting, because `tree_weight` has almost the same effect."""
_FAINTEST = -64
"""Rows of unit length score above this logarithm. Longer ones are squeezed in below it, or all would be 0."""


class PfastreXmlSettings(FastXmlSettings):
    leaf_tags: LeafTags = 100
    propensity_a: float = Field(
        DEFAULT_PROPENSITY[0],
        ge=0,
        le=10,
        description="A of the propensity model. At 0, rare tags get no favour.",
    )
    propensity_b: float = Field(
        DEFAULT_PROPENSITY[1],
        gt=0,
        le=1e6,
        description="B of the propensity model, added to each tag's count.",
    )
    tree_weight: Annotated[float, Between(0.5, 1.0)] = Field(
        0.8, ge=0, le=1, description="The trees' share in a score. The rest is the nearness to a tag's posts."
    )


@dataclass(frozen=True)
class PfastreXml(PostForest):
    name = "pfastrexml"
    summary = "fastxml with more weight on rare tags, reranked by the nearness to each tag's posts."
    card = Card(
        "Choose it over `fastxml` for text, and where rare tags matter. Each tag counts by its inverse "
        "propensity, and the trees' candidates are reranked by the distance to the mean of each tag's posts. "
        "Where posts have many tags and few features, that reranking costs precision: raise `tree_weight` "
        "to 0.95. Its scores are low, and are not chances.",
        "Jain, Prabhu and Varma, 2016 (PfastreXML)",
        (
            "The trees depart from their paper as those of `fastxml` do.",
            "A tag's mean keeps its 256 strongest features.",
            "The paper's score `s` is a logarithm. We give its sigmoid, which keeps the order.",
        ),
    )
    Settings = PfastreXmlSettings
    copies = FastXml.copies

    settings: PfastreXmlSettings
    centres: Annotated[Csr, Stored("centres")]
    """(tags, features): the mean of each tag's posts."""

    @classmethod
    def footprint(cls, dataset: Dataset, settings: ForestSettings, runtime: Runtime) -> Footprint:
        trees, features = super().footprint(dataset, settings, runtime), dataset.views["tfidf"]
        kept = min(
            meetings(features, dataset.tags), dataset.tags.width * min(FEATURES_PER_TAG, features.width)
        )
        # The tags' sums are held beside their means.
        return trees._replace(bytes=trees.bytes + 2 * 8 * kept)

    @classmethod
    def fit(cls, dataset: Dataset, settings: PfastreXmlSettings, runtime: Runtime) -> Self:
        tags, propensity = dataset.tags, (settings.propensity_a, settings.propensity_b)
        weights = inverse_propensities(tags.column_counts(), len(dataset), propensity)
        worth = tags._replace(values=weights.astype(np.float32)[tags.indices])
        forest = fit_forest(dataset.views["tfidf"], worth, worth, settings, runtime)
        posts_of_tag = tags.transpose()
        totals = group_sums(
            dataset.views["tfidf"], posts_of_tag, FEATURES_PER_TAG, runtime, "Summarising tags"
        )
        return cls(settings, forest, means(totals, posts_of_tag))

    def candidates(self, features: Csr) -> Csr:
        found, share = super().candidates(features), self.settings.tree_weight
        distances = squared_distances(features, self.centres, found).astype(np.float64)
        nearness = -np.logaddexp(0, _SHARPNESS / 2 * distances)
        logs = share * np.log(found.values.astype(np.float64)) + (1 - share) * nearness
        blend = np.exp(np.maximum(logs, _FAINTEST)) / (1 + np.maximum(_FAINTEST - logs, 0))
        return found._replace(values=(blend / (1 + blend)).astype(np.float32))
