"""Posts grouped by the value of a field, such as their user."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from tagwright.arrays import Floats, Ids, Stored
from tagwright.core.dataset import Dataset
from tagwright.core.posts import Posts
from tagwright.core.strings import KeyIndex
from tagwright.kernels.pairs import Pairs
from tagwright.kernels.sparse import Csr
from tagwright.methods.evidence import MISSING


def number_values(posts: Posts, field: str) -> tuple[KeyIndex, Ids]:
    """Number the field's distinct values. Each post's number is -1 where it has none."""
    values = posts.strings(field)
    index = KeyIndex.build(sorted(set(values) - {""}))
    return index, index.find_all(values)


def shares_items(posts: Posts) -> bool:
    """Whether an item has two posts or more on average, as where many people tag the same things."""
    items = list(filter(None, posts.strings("item")))
    return 0 < len(set(items)) <= len(items) / 2


@dataclass(frozen=True)
class Tally:
    """How often each tag goes with each value of a field."""

    index: Annotated[KeyIndex, Stored("index")]
    posts: Annotated[Floats, Stored("posts")]
    """By value: how many posts have it. A last 0 stands for any unknown value."""
    counts: Annotated[Csr, Stored("counts")]
    """(values, tags)"""
    favourites: Annotated[Ids, Stored("favourites")]
    """The tags of `counts`, with each value's commonest first and ties by popularity; then a -1."""

    @classmethod
    def of(cls, dataset: Dataset, field: str) -> Self:
        index, numbers = number_values(dataset.posts, field)
        owners = numbers[dataset.tags.row_of_entries()]
        tags = dataset.tags.indices[owners >= 0]
        counts = Csr.counting(owners[owners >= 0], tags, len(index), dataset.tags.width)
        posts = np.bincount(numbers[numbers >= 0], minlength=len(index) + 1).astype(np.float32)
        popularity = dataset.tags.column_counts()[counts.indices]
        order = np.lexsort((-popularity, -counts.values, counts.row_of_entries()))
        return cls(index, posts, counts, np.append(counts.indices[order].view(np.int32), np.int32(-1)))

    def commonest(self, values: Ids, k: int) -> Ids:
        """(values, k), padded with -1."""
        # For an unknown value, the start is the end of all and the stop is 0.
        places = self.counts.indptr[values][:, None] + np.arange(k)
        return self.favourites[np.where(places < self.counts.indptr[values + 1][:, None], places, -1)]

    def smoothed(self, count: Floats, values: Ids, prior: Floats) -> Floats:
        """A share, as if each value had one more post, with `prior` of the tag."""
        return (count + prior) / (self.posts[values] + 1)

    def uses(self, values: Ids, pairs: Pairs) -> tuple[Floats, Floats]:
        """For each pair: how many posts with its query's value have its tag, and what share of them."""
        count, posts = pairs.cells(self.counts, values[:, None])[0], self.posts[values][pairs.rows]
        return count, np.where(posts > 0, count / np.maximum(posts, 1), MISSING)
