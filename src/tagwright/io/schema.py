"""Which column holds which field, and the options by which a user says how to read their data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

from tagwright.errors import SettingsError
from tagwright.io.dialects import find_dialect

ColumnPath = tuple[Any, ...]
"""A column's name, and then the keys or positions that lead into its cell."""

_NAME_PUNCTUATION = re.compile(r"[\s_\-\ufeff]+")
_NUMBERED_TAGS = re.compile(r"(tag|label|keyword|subject)s?[./\[#]?\d{1,3}\]?")
_SPLIT = "split"  # Not a field: `--column split=3` picks a column of a benchmark's trSplit.txt.


@lru_cache(maxsize=1024)
def normalise_name(name: Any) -> str:
    """Return the form in which column names are compared: `User ID`, `user_id` and `UserId` are equal."""
    return _NAME_PUNCTUATION.sub("", str(name)).casefold()


@dataclass(frozen=True)
class Schema:
    """The fields that a table may have, and the column names that each goes by.

    Attributes:
        names: The normalised column names of each field. Where several are present, the first is taken.
        remedy: What to tell a user whose table has none of them.
        overrides: The columns or dotted paths that the user has named, by field. With none, the field is
            left out.
        for_people: Columns that tagwright writes for people to read, and passes over without a note.
        reads_exports: Whether to know the names in `dialects`, and numbered columns such as `tag2`.
    """

    names: Mapping[str, tuple[str, ...]]
    remedy: str
    overrides: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    for_people: tuple[str, ...] = ()
    reads_exports: bool = False

    def match(self, columns: Iterable[Any]) -> dict[str, Any]:
        """Return the column of each field that has one among `columns`. Of several, it is the first."""
        return {key: paths[0][0] for key, paths in self.locate(columns).items()}

    def locate(self, columns: Iterable[Any]) -> dict[str, list[ColumnPath]]:
        """Return where each field is among `columns`. Only `tags` may be in more than one place."""
        exact_names = {*self.names, *chain.from_iterable(self.overrides.values())}
        by_name: dict[str, Any] = {}
        for column in columns:
            # Of `Text` and `text`, the one that is spelt as it was asked for wins.
            if column in exact_names or normalise_name(column) not in by_name:
                by_name[normalise_name(column)] = column
        located = {
            key: paths for key, names in self.overrides.items() if (paths := _find_paths(names, by_name))
        }
        used = set(chain.from_iterable(located.values()))
        unused = {name: column for name, column in by_name.items() if (column,) not in used}
        dialect = find_dialect(by_name.keys()) if self.reads_exports else None
        for key, names in self.names.items():
            preferred = dialect.paths.get(key, ()) if dialect else ()
            if key not in self.overrides and (paths := _find_paths((*preferred, *names), unused)):
                located[key] = paths[:1]
        if "tags" in self.names.keys() - self.overrides.keys():
            located["tags"] = self._add_tag_columns(located.get("tags", []), unused)
        return {key: paths for key, paths in located.items() if paths}

    def _add_tag_columns(self, found: list[ColumnPath], unused: dict[str, Any]) -> list[ColumnPath]:
        # Exported feedback has both columns. Alone, `accepted` is more often a flag or a date than tags.
        if not found and unused.keys() >= {"accepted", "rejected"}:
            return [(unused["accepted"],)]
        numbered = [match for match in map(_NUMBERED_TAGS.fullmatch, unused) if match and self.reads_exports]
        if not numbered:
            return found
        stem = normalise_name(found[0][0]).removesuffix("s") if found else numbered[0][1]
        more = [match[0] for match in numbered if match[1] == stem]
        # Beside `tags`, a single `tags2` is likelier another version of it. pandas renames a repeat `tags.1`.
        is_version = found and len(more) == 1 and "." not in more[0]
        return found if is_version else found + [(unused[name],) for name in more]


def _find_paths(names: Iterable[str], by_name: Mapping[str, Any]) -> list[ColumnPath]:
    """Return the path of each name whose column exists. A column's own name may hold dots."""
    paths = []
    for steps in (name.split(".") for name in names):
        for length in range(len(steps), 0, -1):
            if (column := normalise_name(".".join(steps[:length]))) in by_name:
                paths.append((by_name[column], *steps[length:]))
                break
    return paths


POSTS = Schema(
    {
        "id": ("id", "postid", "documentid"),
        "item": ("item", "itemid", "resource", "resourceid", "movieid", "artistid", "bookmarkid"),
        "title": ("title", "headline", "posttitle"),
        "text": ("text", "body", "content", "abstract", "description", "postcontent", "abstractnote"),
        "tags": (
            *("tags", "subjecturis", "keywords", "labels", "subjects", "topics", "hashtags"),
            *("tag", "keyword", "label", "tagid", "targetind", "posttags", "authorkeywords", "manualtags"),
        ),
        "known": ("known",),
        "user": ("user", "userid", "owneruserid", "username"),
        "time": ("time", "timestamp", "date", "createdat", "creationdate"),
        "lang": ("lang", "language"),
        "category": ("category",),
        "image": ("image", "imagepath", "picture", "photo"),
        "video": ("video", "videopath"),
        "audio": ("audio", "audiopath"),
        "keyword_paths": ("keywordpaths",),
        "vector": ("vector",),
    },
    "name the columns title, text and tags, or say which is which, as in --column text=NAME",
)

VOCABULARY = Schema(
    {
        "tag": ("tag", "name", "label"),
        "text": ("text", "description"),
        "aliases": ("aliases", "synonyms"),
        "parents": ("parents", "parent", "broader"),
        "id": ("id", "uri"),
        "notation": ("notation",),
        "labels": ("labels",),
        "deprecated": ("deprecated",),
        "group": ("group",),
        "keyword_paths": ("keywordpaths",),
    },
    "head a vocabulary's column of names 'tag', and any others 'id' (a URI or code), 'text', 'aliases', "
    "'parents', 'notation', 'labels', 'deprecated' or 'group'; or give just a tag on each line",
    for_people=("count", "examples"),
)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a user's data. One set of options serves all the files of a command.

    Attributes:
        columns: The column or dotted path that holds each field of a post, where it is not found by name.
            `tags` may have several. An empty name leaves the field out. This does not apply to vocabularies.
        tag_separator: What stands between the tags of a cell. By default it is inferred from the column.
        encoding: The encoding of the files that are not Unicode.
        skip_bad_rows: Whether to count the rows that cannot be read and go on, instead of stopping.
        language: The language whose labels name a vocabulary's tags.

    Raises:
        SettingsError: An option has a wrong type or value.
    """

    columns: Mapping[str, str | Sequence[str]] | None = None
    tag_separator: str | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    language: str | None = None

    follows_old_manifest: ClassVar[bool] = False

    def __post_init__(self) -> None:
        separator, language = self.tag_separator, self.language
        if self.columns is not None:
            _check_columns(self.columns)
        if separator is not None and not (isinstance(separator, str) and separator):
            raise SettingsError("the tag separator must be one or more characters, as in --tag-separator ';'")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.skip_bad_rows not in (True, False):
            raise SettingsError(f"skip_bad_rows must be True or False, not {self.skip_bad_rows!r}")
        if language is not None and not (isinstance(language, str) and language.strip()):
            raise SettingsError("the language must be a code, as in --language en")

    @property
    def post_schema(self) -> Schema:
        """The schema of posts, with the user's `columns`."""
        if _SPLIT in (self.columns or ()):
            raise SettingsError(f"--column {_SPLIT}= is only for trSplit.txt and tstSplit.txt; leave it out")
        overrides = {key: _list_names(names) for key, names in (self.columns or {}).items()}
        if self.follows_old_manifest:
            return replace(POSTS, overrides=overrides | {"keyword_paths": (), "vector": ()})
        return replace(POSTS, overrides=overrides, reads_exports=True)

    @property
    def split(self) -> str:
        """The column to read from a benchmark's split file, counted from 1."""
        return str((self.columns or {}).get(_SPLIT, "1"))


class OldManifestOptions(ReadOptions):
    """Options for making a split again from a manifest of version 1 or 2.

    Its checksums are of posts as they were read then, misreadings included. So where a reader now gives other
    posts for a file that it read then, it keeps the earlier rule under `follows_old_manifest`.
    """

    follows_old_manifest = True


def _list_names(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, [names] if isinstance(names, str) else names)))


def _check_columns(columns: object) -> None:
    def are_names(names: object) -> bool:
        return isinstance(names, str | list | tuple) and all(isinstance(name, str) for name in names)

    if not isinstance(columns, Mapping) or not all(map(are_names, columns.values())):
        raise SettingsError("columns must map fields to column names, as in columns={'text': 'Body'}")
    for key, names in columns.items():
        if key != "tags" and len(_list_names(names)) > 1:
            raise SettingsError(f"--column gives {key} two values, as only tags may have; keep one")
        if key not in (*POSTS.names, _SPLIT):
            raise SettingsError(
                f"a post has no field {key!r}; --column takes one of {', '.join(POSTS.names)}"
            )


def _check_encoding(encoding: str) -> None:
    try:
        # Unlike `codecs.lookup`, this refuses codecs that are not for text, such as zip.
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise SettingsError(f"there is no encoding {encoding!r}; try --encoding cp1252, or latin-1") from None
