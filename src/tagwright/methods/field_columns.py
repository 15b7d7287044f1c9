"""One-hot columns for a post's user, category and item, appended to its TF-IDF features."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.strings import KeyIndex
from tagwright.kernels.sparse import Csr
from tagwright.methods.aggregates import index_field

FIELDS = ("user", "category", "item")
_FIELD_VALUE = 0.5
"""The value in each one-hot column. The TF-IDF features have unit length."""


@dataclass(frozen=True)
class FieldColumns:
    """The users, categories and items of the training posts, each of which has a column."""

    values: Annotated[tuple[KeyIndex, ...], Stored("values")]
    """An index for each of `FIELDS`."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Index the values that the dataset's posts have."""
        return cls(tuple(index_field(dataset.posts, field)[0] for field in FIELDS))

    def features(self, dataset: Dataset) -> Csr:
        """Return the dataset's TF-IDF rows with the columns appended. An unseen value has none."""
        features: Csr = dataset.views["tfidf"]
        for field, index in zip(FIELDS, self.values, strict=True):
            if len(index):
                columns = index.find_all(dataset.posts.strings(field))
                features = _append_one_hot(features, columns, len(index))
        return features


def _append_one_hot(features: Csr, columns: Ids, n_columns: int) -> Csr:
    """Append `n_columns`, of which each row has the one in `columns`, or none for -1."""
    ends = features.indptr[1:][columns >= 0]
    return Csr(
        features.indptr + to_offsets(columns >= 0),
        np.insert(features.indices, ends, columns[columns >= 0] + features.width),
        np.insert(features.values, ends, _FIELD_VALUE),
        features.width + n_columns,
    )
