"""PfastreXML (Jain, Prabhu and Varma, 2016), which is FastXML made to favour rare tags.

Each tag counts by its inverse propensity, both in the splits and in the leaves. The trees' candidates are
then reranked by the query's distance to the mean of each tag's posts. Here those means are truncated, and
the paper's logarithmic score is mapped to [0, 1].
"""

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
from tagwright.methods.published.post_trees.base import ForestSettings, LeafTags, PostForest, sums_to_means
from tagwright.methods.published.post_trees.fastxml import FastXml, FastXmlSettings, fit_fastxml
from tagwright.methods.settings import Between

_GAMMA = 30
"""How fast a score falls with distance. It is no setting, as `tree_weight` has much the same effect."""
_MIN_LOG_SCORE = -64
"""Queries of unit length score above this. Lower scores are compressed, or they would all round to 0."""


class PfastreXmlSettings(FastXmlSettings):
    leaf_tags: LeafTags = 100
    propensity_a: float = Field(
        DEFAULT_PROPENSITY[0],
        ge=0,
        le=10,
        description="The propensity model's A. At 0, rare tags weigh no more than common ones.",
    )
    propensity_b: float = Field(
        DEFAULT_PROPENSITY[1],
        gt=0,
        le=1e6,
        description="The propensity model's B, which is added to each tag's count.",
    )
    tree_weight: Annotated[float, Between(0.5, 1.0)] = Field(
        0.8,
        ge=0,
        le=1,
        description="The trees' share of a score. The rest comes from the distance to the tag's posts.",
    )


@dataclass(frozen=True)
class PfastreXml(PostForest):
    name = "pfastrexml"
    summary = "Runs fastxml with more weight on rare tags, and reranks by the distance to each tag's posts."
    card = Card(
        when_to_use="Choose it over `fastxml` for text, and where rare tags matter. Each tag counts by its "
        "inverse propensity, and the trees' candidates are reranked by the distance to the mean of each "
        "tag's posts. Where posts have many tags and few features, that reranking costs precision: raise "
        "`tree_weight` to 0.95. Its scores are low, and are not probabilities.",
        paper="Jain, Prabhu and Varma, 2016 (PfastreXML)",
        departures=(
            "The trees differ from their paper in the same ways as those of `fastxml`.",
            f"A tag's mean keeps only its {FEATURES_PER_TAG} largest features.",
            "The paper's score is a logarithm. This method returns its sigmoid, which keeps the order.",
        ),
    )
    Settings = PfastreXmlSettings
    feature_copies = FastXml.feature_copies

    settings: PfastreXmlSettings
    tag_means: Annotated[Csr, Stored("centres")]
    """(n_tags, n_features), the mean of each tag's posts."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: PfastreXmlSettings, runtime: Runtime) -> Self:
        features, tags = dataset.views["tfidf"], dataset.tags
        propensity = settings.propensity_a, settings.propensity_b
        weights = inverse_propensities(tags.column_counts(), len(dataset), propensity)
        weighted = tags._replace(values=weights.astype(np.float32)[tags.indices])
        forest = fit_fastxml(features, weighted, weighted, settings, runtime)
        posts_by_tag = tags.transpose()
        sums = group_sums(features, posts_by_tag, FEATURES_PER_TAG, runtime, "Summarising tags")
        return cls(settings, forest, sums_to_means(sums, posts_by_tag))

    def predict(self, features: Csr) -> Csr:
        candidates, tree_weight = super().predict(features), self.settings.tree_weight
        distances = squared_distances(features, self.tag_means, candidates).astype(np.float64)
        log_nearness = -np.logaddexp(0, _GAMMA / 2 * distances)
        logs = tree_weight * np.log(candidates.values.astype(np.float64)) + (1 - tree_weight) * log_nearness
        odds = np.exp(np.maximum(logs, _MIN_LOG_SCORE)) / (1 + np.maximum(_MIN_LOG_SCORE - logs, 0))
        return candidates._replace(values=(odds / (1 + odds)).astype(np.float32))

    @classmethod
    def footprint(cls, dataset: Dataset, settings: ForestSettings, runtime: Runtime) -> Footprint:
        trees, features = super().footprint(dataset, settings, runtime), dataset.views["tfidf"]
        n_pairs = float((features.lengths() * dataset.tags.lengths()).sum())
        n_entries = min(n_pairs, dataset.tags.width * min(FEATURES_PER_TAG, features.width))
        # The tags' sums are held beside their means.
        return trees._replace(bytes=trees.bytes + 2 * 8 * n_entries)
