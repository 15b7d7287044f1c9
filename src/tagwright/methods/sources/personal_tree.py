"""A label tree that also sees who is tagging, and in which category."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.ranking import Ranking
from tagwright.core.runtime import Runtime
from tagwright.kernels.beam_search import ClassifierTree
from tagwright.methods.base import CONTENT, Card, Method, any_field
from tagwright.methods.field_columns import FIELDS, FieldColumns
from tagwright.methods.sources.label_tree.label_tree import LabelTree, LabelTreeSettings


@dataclass(frozen=True)
class PersonalTree(Method):
    name = "personal-tree"
    summary = "A label tree with a feature for each user, category and item, beside the words."
    card = Card(
        "Choose it in place of `label-tree` where the same words get different tags from different users "
        "or in different categories.",
    )
    Settings = LabelTreeSettings
    views = ("tfidf",)
    needs = (CONTENT, any_field(*FIELDS))
    supports_cluster = True

    settings: LabelTreeSettings
    columns: Annotated[FieldColumns, Stored("columns")]
    trees: Annotated[tuple[ClassifierTree, ...], Stored("trees")]

    @classmethod
    def fit(cls, dataset: Dataset, settings: LabelTreeSettings, runtime: Runtime) -> Self:
        columns = FieldColumns.of(dataset)
        return cls(settings, columns, LabelTree.fit(_widened(dataset, columns), settings, runtime).trees)

    def rank(self, queries: Dataset, k: int, runtime: Runtime) -> Ranking:
        return LabelTree(self.settings, self.trees).rank(_widened(queries, self.columns), k, runtime)

    def score(self, queries: Dataset, tags: Ids, runtime: Runtime) -> Floats:
        return LabelTree(self.settings, self.trees).score(_widened(queries, self.columns), tags, runtime)


def _widened(dataset: Dataset, columns: FieldColumns) -> Dataset:
    return replace(dataset, views={"tfidf": columns.features(dataset)})
