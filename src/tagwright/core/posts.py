"""Posts as they are read: columns of plain values, with tags still as strings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tagwright.arrays import Array, Doubles
from tagwright.core.media import MediaFile
from tagwright.core.strings import SpilledTexts
from tagwright.errors import DataError
from tagwright.kernels.sparse import Csr
from tagwright.memory import SpillFile

STRING_FIELDS = ("id", "item", "title", "text", "user", "lang", "category")
TEXT_FIELDS = ("title", "text")
TAG_FIELDS = ("tags", "known")
MEDIA_FIELDS = ("image", "video", "audio")
RECORDING_FIELDS = ("audio", "video")
"""The fields that may hold speech."""
KEYWORD_PATHS = "keyword_paths"
"""The field that lists a photo's tags with their ancestors, as in `Animals|Birds|heron`."""
VECTOR = "vector"
"""The field of a post's own embedding, and the view of its features."""
FIELDS = (*STRING_FIELDS, *TAG_FIELDS, "time", *MEDIA_FIELDS, KEYWORD_PATHS, VECTOR)

EXCLUDED = "excluded"
"""The column of tags that must not be suggested for each post. Only a benchmark's filter file fills it."""
SKIPPED = "skipped"
"""The column that is true where a post is only a placeholder for a row that could not be read."""
ROW = "row"
"""The column of each post's row among the tagged training posts. It is added before any is left out."""
TAG_IDS = "tag_ids"
"""The column of the URI or code of each post's tags, by name, where a format such as MARC gives them."""
TRANSCRIPT = "transcript"
"""The column of what is said in each post's recording, once that has been added to the end of its text."""
OTHER_COLUMNS = "other_columns"
"""The column of each post's cells that are not fields, by name. It is read only on request."""

MAX_FEATURE_VALUE = 1e15
"""Methods sum the squares of ready features in 32 bits, which overflow from values of about 1e18."""


@dataclass(frozen=True)
class Posts:
    """A table of posts, with a column for each field that any of them has.

    Attributes:
        size: The number of posts.
        columns: The values of each field. A missing string is `""`, and missing tags are `()`. `time` is in
            seconds since 1970 in UTC, or NaN. A media field holds a full path or a file's bytes, or `""`.
            A `vector` is a string from `pack_vector`.
        features: (posts, features). Ready features, which the benchmark formats give in place of text.
        feature_names: The names of the ready features, if the format has them.
    """

    size: int
    columns: Mapping[str, Any] = field(default_factory=dict)
    features: Csr | None = None
    feature_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.size

    def has(self, name: str) -> bool:
        return name in self.columns

    def has_text(self) -> bool:
        return any(self.strings("title")) or any(self.strings("text"))

    def has_media(self) -> bool:
        return any(any(self.media(field)) for field in MEDIA_FIELDS if self.has(field))

    def strings(self, name: str) -> Sequence[str]:
        """Return a string column, which is all empty if no post has the field."""
        return self.columns.get(name) or [""] * self.size

    def media(self, name: str) -> Sequence[MediaFile]:
        return self.strings(name)

    def recordings(self) -> list[MediaFile]:
        """Return each post's audio, or else its video."""
        return [audio or video for audio, video in zip(*map(self.media, RECORDING_FIELDS), strict=True)]

    def tag_lists(self, name: str = "tags") -> Sequence[Sequence[str]]:
        return self.columns.get(name) or [()] * self.size

    def times(self) -> Doubles:
        return np.array(self.columns["time"], np.float64) if self.has("time") else np.full(self.size, np.nan)

    def take(self, rows: Any) -> "Posts":
        """Return the posts at the given row numbers, in that order."""
        picked = np.asarray(rows, np.int64)
        columns = {
            # Arrays, and texts that are kept on disk or on a cluster, take their own rows.
            name: column.take(picked) if hasattr(column, "take") else [column[row] for row in picked.data]
            for name, column in self.columns.items()
        }
        features = None if self.features is None else self.features.take(picked)
        return Posts(len(picked), columns, features, self.feature_names)

    def sample(self, size: int, random: np.random.Generator) -> "Posts":
        """Return at most `size` of the posts, drawn at random, in their order."""
        return self if len(self) <= size else self.take(np.sort(random.permutation(len(self))[:size]))

    def with_column(self, name: str, values: Sequence[Any] | Array) -> "Posts":
        """Return the same posts with a column added or replaced."""
        return replace(self, columns={**self.columns, name: values})

    def with_transcripts(self, transcripts: Sequence[str]) -> "Posts":
        """Return the same posts with the column `TRANSCRIPT`, whose words also end their texts."""
        posts = self.with_column(TRANSCRIPT, transcripts)
        if not any(transcripts):
            return posts
        pairs = zip(self.strings("text"), transcripts, strict=True)
        return posts.with_column("text", ["\n".join(filter(None, pair)) for pair in pairs])

    def without(self, *names: str) -> "Posts":
        """Return the same posts without the named columns."""
        if self.columns.keys().isdisjoint(names):
            return self
        kept = {name: column for name, column in self.columns.items() if name not in names}
        return replace(self, columns=kept)

    @staticmethod
    def concatenate(parts: Sequence["Posts"], spill_file: SpillFile | None = None) -> "Posts":
        """Join tables end to end, and fill in the columns that only some of them have.

        Args:
            parts: The tables. A single one is returned as it is.
            spill_file: If given, the titles and texts are kept there instead of in memory.

        Raises:
            DataError: If only some parts have ready features, or their features have different names.
        """
        if len(parts) == 1:
            return parts[0]
        names = max((part.feature_names for part in parts), key=len, default=())
        features = [
            align_features(part.features, part.feature_names, names, "one file")
            for part in parts
            if part.features is not None
        ]
        if features and len(features) < len(parts):
            raise DataError("some files hold ready features and others hold text; give files of one kind")
        present = {name for part in parts for name in part.columns}
        columns = {
            name: SpilledTexts.concatenate((part.strings(name) for part in parts), spill_file)
            if spill_file and name in TEXT_FIELDS
            else [value for part in parts for value in part._column(name)]
            for name in (*FIELDS, EXCLUDED, TAG_IDS, OTHER_COLUMNS)
            if name in present
        }
        stacked = Csr.stack(features) if features else None
        # A file without names may be wider, and then some columns have none.
        is_named = stacked is not None and stacked.width == len(names)
        return Posts(sum(map(len, parts)), columns, stacked, names if is_named else ())

    def _column(self, name: str) -> Sequence[Any]:
        if name == "time":
            return list(self.times())
        return self.tag_lists(name) if name in (*TAG_FIELDS, EXCLUDED, KEYWORD_PATHS) else self.strings(name)


def add_row_numbers(posts: Posts) -> Posts:
    """Add the `ROW` column, unless the posts have it already."""
    return replace(posts, columns={ROW: range(len(posts)), **posts.columns})


def missing_tags_hint(has_media: bool) -> str:
    """Return the remedy to give when no post has tags."""
    if has_media:
        return "a folder's media need XMP or IPTC keywords, and a table needs --column tags=NAME"
    return "if they are in another column, name it with --column tags=NAME"


def placeholder_feature_names(n_features: int) -> tuple[str, ...]:
    """Return what an ARFF file calls features that have no names."""
    return tuple(f"feature:{column}" for column in range(n_features))


def align_features(features: Csr, names: Sequence[str], wanted: Sequence[str], source: str) -> Csr:
    """Select and order ready features by name, so that their order in a file does not matter.

    Args:
        features: (rows, features).
        names: The names of its columns.
        wanted: The names of the result's columns.
        source: Where the wanted names come from, for the error if one is missing.

    Returns:
        (rows, wanted), or `features` itself if either list of names is empty.
    """
    if not names or not wanted or tuple(names) == tuple(wanted):
        return features
    old_columns = {key: column for column, key in enumerate(_number_equal_names(names))}
    new_columns = np.full(features.width, -1)
    for column, key in enumerate(_number_equal_names(wanted)):
        if key not in old_columns:
            raise DataError(
                f"the feature {key[0]!r} is in {source}, but another file lacks it; "
                "give the files the same @attribute lines, in any order"
            )
        new_columns[old_columns[key]] = column
    kept = features.where(new_columns[features.indices] >= 0)
    indices = new_columns[kept.indices]
    order = np.lexsort((indices, kept.entry_rows()))
    return Csr(kept.indptr, indices[order].astype(np.uint32), kept.values[order], len(wanted))


def _number_equal_names(names: Sequence[str]) -> list[tuple[str, int]]:
    """Pair each name with its count so far, which tells apart the columns that share it."""
    counts: Counter[str] = Counter()
    keys = []
    for name in names:
        counts[name] += 1
        keys.append((name, counts[name]))
    return keys
