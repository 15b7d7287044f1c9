"""One linear classifier for each tag, trained on every post (DiSMEC; Babbar and Schölkopf, 2017)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from tagwright.data.dataset import Dataset
from tagwright.data.ranking import Ranking
from tagwright.jobs.runtime import Runtime
from tagwright.kernels.beam import Tree
from tagwright.methods.extreme.tree_search import search_forest
from tagwright.methods.extreme.tree_shape import Node
from tagwright.methods.extreme.tree_training import Solving, fit_tree
from tagwright.methods.protocol import Method, Settings


class OneVsAllSettings(Settings):
    cost: float = Field(
        1.0, ge=1e-4, le=1e4, description="The weight of errors against that of large weights."
    )
    passes: int = Field(10, ge=1, le=200, description="How often the solver visits each post.")
    prune: float = Field(0.01, ge=0, description="Weights smaller than this are dropped.")


@dataclass(frozen=True)
class OneVsAll(Method):
    name = "one-vs-all"
    summary = "A linear classifier for each tag. Time and size grow with posts times tags."
    Settings = OneVsAllSettings
    views = ("tfidf",)

    settings: OneVsAllSettings
    tree: Tree
    """A tree whose root is its only leaf."""

    @classmethod
    def fit(cls, dataset: Dataset, settings: OneVsAllSettings, runtime: Runtime) -> Self:
        posts_of_tag = dataset.tags.transpose()
        root = Node(np.flatnonzero(posts_of_tag.lengths()).astype(np.int32))
        solving = Solving(settings.cost, settings.passes, settings.prune)
        return cls(settings, fit_tree(root, dataset.views["tfidf"], posts_of_tag, solving, runtime))

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return search_forest([self.tree], queries.views["tfidf"], 1, k, len(queries.vocabulary), runtime)
