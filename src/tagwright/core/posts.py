"""Posts as they are read: columns of plain values, with tags still as strings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tagwright.arrays import Doubles
from tagwright.core.feature_names import in_order
from tagwright.core.media import Medium
from tagwright.core.shelved import ShelvedTexts
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr
from tagwright.memory import Shelf

STRING_FIELDS = ("id", "item", "title", "text", "user", "lang", "category")
PROSE_FIELDS = ("title", "text")
TAG_FIELDS = ("tags", "known")
MEDIA_FIELDS = ("image", "video", "audio")
FIELDS = (*STRING_FIELDS, *TAG_FIELDS, "time", *MEDIA_FIELDS)
EXCLUDED = "excluded"
"""A tag column that only a benchmark's filter file fills: what must not be suggested for each post."""
SKIPPED = "skipped"
"""A column that is true where a post only keeps the place of a row that could not be read."""
ROW = "row"
"""A column of the posts' rows among the tagged training posts. It is there once some have been left out."""
LARGEST_FEATURE = 1e15
"""Of ready features. Methods sum their squares in 32 bits, which overflow from about 1e18."""


def how_to_give_tags(of_media: bool) -> str:
    """The remedy where no post has tags."""
    if of_media:
        return "a folder's media need XMP or IPTC keywords, and a table needs --column tags=NAME"
    return "if they are in another column, name it with --column tags=NAME"


@dataclass(frozen=True)
class Posts:
    """A column for each field that any post has.

    In a string column a missing value is `""`; in a tag column it is `()`; `time` holds seconds since 1970
    in UTC, or NaN. A medium is a full path or a file's bytes, or `""`.
    """

    size: int
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    features: Csr | None = None
    """Ready sparse features, as the benchmark formats give them in place of text."""
    feature_names: tuple[str, ...] = ()
    """The names of those columns, where the format has them."""

    def __len__(self) -> int:
        return self.size

    def has(self, name: str) -> bool:
        return name in self.columns

    def has_text(self) -> bool:
        return any(self.strings("title")) or any(self.strings("text"))

    def strings(self, name: str) -> Sequence[str]:
        return self.columns.get(name) or [""] * self.size

    def has_media(self) -> bool:
        return any(any(self.media(field)) for field in MEDIA_FIELDS if self.has(field))

    def media(self, name: str) -> Sequence[Medium]:
        return self.strings(name)

    def tag_lists(self, name: str = "tags") -> Sequence[Sequence[str]]:
        return self.columns.get(name) or [()] * self.size

    def times(self) -> Doubles:
        return np.array(self.columns["time"], np.float64) if self.has("time") else np.full(self.size, np.nan)

    def take(self, rows: Any) -> "Posts":
        """The posts at the given row numbers, in that order."""
        picked = np.asarray(rows, np.int64).tolist()
        columns = {
            name: column.take(picked) if isinstance(column, ShelvedTexts) else [column[row] for row in picked]
            for name, column in self.columns.items()
        }
        features = None if self.features is None else self.features.take(picked)
        return Posts(len(picked), columns, features, self.feature_names)

    def without(self, *names: str) -> "Posts":
        kept = {name: column for name, column in self.columns.items() if name not in names}
        return replace(self, columns=kept)

    @staticmethod
    def concatenate(parts: Sequence["Posts"], shelf: Shelf | None = None) -> "Posts":
        """With a `shelf`, the titles and texts of several parts go on it."""
        if len(parts) == 1:
            return parts[0]
        names = max((part.feature_names for part in parts), key=len, default=())
        features = [
            in_order(part.features, part.feature_names, names, "one file")
            for part in parts
            if part.features is not None
        ]
        if features and len(features) < len(parts):
            raise DataError("some files hold ready features and others hold text; give files of one kind")
        columns = {
            name: ShelvedTexts.joined((part.strings(name) for part in parts), shelf)
            if shelf and name in PROSE_FIELDS
            else [value for part in parts for value in part._column(name)]
            for name in (*FIELDS, EXCLUDED)
            if any(part.has(name) for part in parts)
        }
        stacked = Csr.stack(features) if features else None
        # A file without names may be wider, and then some columns have none.
        named = stacked is not None and stacked.width == len(names)
        return Posts(sum(map(len, parts)), columns, stacked, names if named else ())

    def _column(self, name: str) -> Sequence[Any]:
        if name == "time":
            return list(self.times())
        return self.tag_lists(name) if name in (*TAG_FIELDS, EXCLUDED) else self.strings(name)


def numbered_rows(posts: Posts) -> Posts:
    """Add the `ROW` column, unless the posts have it already."""
    return replace(posts, columns={ROW: range(len(posts)), **posts.columns})
