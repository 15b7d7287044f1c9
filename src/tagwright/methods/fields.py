"""A post's user, item and category: numbering their values, and turning them into one-hot features."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Hashes, Ids, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.strings import KeyIndex
from tagwright.kernels.sparse import Csr

FIELDS = ("user", "category", "item")
_FIELD_VALUE = 0.5
"""The value in each one-hot column. The TF-IDF features have unit length."""


def index_field(posts: Posts, field: str) -> tuple[KeyIndex, Ids]:
    """Number a field's distinct values. Return their index, and each post's number or -1 if it has none."""
    values = posts.strings(field)
    index = KeyIndex.build(sorted(set(values) - {""}))
    return index, index.find_all(values)


def find_hashes(index: KeyIndex, hashes: Hashes) -> Ids:
    """Return the numbers of the keys that have these hashes."""
    return index.numbers[np.isin(index.hashes, hashes)]


def has_shared_items(posts: Posts) -> bool:
    """Return whether an item has two posts or more on average, as when many people tag the same things."""
    items = list(filter(None, posts.strings("item")))
    return 0 < len(set(items)) <= len(items) / 2


@dataclass(frozen=True)
class FieldColumns:
    """The users, categories and items of the training posts, each of which has a column."""

    values: Annotated[tuple[KeyIndex, ...], Stored("values")]
    """An index for each of `FIELDS`."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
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
