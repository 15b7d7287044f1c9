"""A post's user, category and item as features, beside its words."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.strings import KeyIndex
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import index_field

FIELDS = ("user", "category", "item")
_WEIGHT = 0.5
"""Of each field, beside words of length 1."""


@dataclass(frozen=True)
class FieldColumns:
    values: Annotated[tuple[KeyIndex, ...], Stored("values")]
    """For each of the fields."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(tuple(index_field(dataset.posts, field)[0] for field in FIELDS))

    def features(self, dataset: Dataset) -> Csr:
        features: Csr = dataset.views["tfidf"]
        for field, index in zip(FIELDS, self.values, strict=True):
            if len(index):
                features = _with_one_of(features, index.find_all(dataset.posts.strings(field)), len(index))
        return features


def _with_one_of(features: Csr, columns: Ids, count: int) -> Csr:
    """With `count` more columns, of which each row has the given one, or none for -1."""
    ends = features.indptr[1:][columns >= 0]
    return Csr(
        features.indptr + to_offsets(columns >= 0),
        np.insert(features.indices, ends, columns[columns >= 0] + features.width),
        np.insert(features.values, ends, _WEIGHT),
        features.width + count,
    )
