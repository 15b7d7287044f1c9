"""What a user can say about how their data is to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tagwright.errors import SettingsError
from tagwright.io.readers.fields import POSTS, Schema

_SPLIT = "split"


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] | None = None
    """The column that holds a post's field. An empty name leaves the field out."""
    tag_separator: str | None = None
    """What stands between the tags of a cell; by default it is told from the column."""
    encoding: str | None = None
    """By default UTF-8, UTF-16 or UTF-32, whichever the file is."""
    skip_bad_rows: bool = False
    """Count the rows that cannot be read, and go on."""
    language: str | None = None
    """Which of a vocabulary's labels name the tags."""

    def __post_init__(self) -> None:
        if self.columns is not None:
            _check_columns(self.columns)
        if self.tag_separator is not None and not (
            isinstance(self.tag_separator, str) and self.tag_separator
        ):
            raise SettingsError("the tag separator must be one or more characters, as in --tag-separator ';'")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.skip_bad_rows not in (True, False):
            raise SettingsError(f"skip_bad_rows must be True or False, not {self.skip_bad_rows!r}")
        if self.language is not None and not (isinstance(self.language, str) and self.language.strip()):
            raise SettingsError("the language must be a code, as in --language en")

    @property
    def post_schema(self) -> Schema:
        if _SPLIT in (self.columns or ()):
            raise SettingsError(f"--column {_SPLIT}= is only for trSplit.txt and tstSplit.txt; leave it out")
        return replace(POSTS, chosen=self.columns) if self.columns else POSTS

    @property
    def split(self) -> str:
        """Which column of a benchmark's file of splits is read, from 1."""
        return (self.columns or {}).get(_SPLIT, "1")


def _check_columns(columns: object) -> None:
    if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns.values()):
        raise SettingsError("columns must map fields to column names, as in columns={'text': 'Body'}")
    for field in columns:
        if field not in (*POSTS.names, _SPLIT):
            raise SettingsError(
                f"a post has no field {field!r}; --column takes one of {', '.join(POSTS.names)}"
            )


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)  # Unlike a look-up, this refuses codecs that are not for text, such as zip.
    except (LookupError, TypeError, ValueError):
        raise SettingsError(f"there is no encoding {encoding!r}; try --encoding cp1252, or latin-1") from None
