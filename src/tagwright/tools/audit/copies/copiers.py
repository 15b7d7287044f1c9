"""The choice of how to copy the data, and the check that the copy holds what it should."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tagwright.core.posts import Posts
from tagwright.errors import DataError, SettingsError
from tagwright.io.post_files import format_for
from tagwright.io.readers import ReadOptions, read_posts
from tagwright.io.readers.formats import format_of
from tagwright.io.readers.triples import are_triples
from tagwright.tools.audit.copies import dump_copy, json_copy, parquet_copy, table_copy
from tagwright.tools.audit.copies.original import Original
from tagwright.tools.audit.copies.tag_strings import TagStrings
from tagwright.tools.audit.corrections import Change
from tagwright.tools.audit.files import Loaded

logger = logging.getLogger(__name__)


class _Way(NamedTuple):
    corrected: Callable[[Original, Mapping[int, Change], TagStrings], bytes]
    suffixes: tuple[str, ...]
    caveat: str = ""


_WAYS = {
    "JSON Lines": _Way(json_copy.corrected, (".jsonl", ".ndjson", ".json")),
    "JSON": _Way(json_copy.corrected, (".json", ".jsonl")),
    "CSV": _Way(table_copy.corrected, (".csv", ".tsv", ".tab")),
    "Parquet": _Way(parquet_copy.corrected, (".parquet",)),
    "Stack Exchange XML": _Way(dump_copy.corrected, (".xml",)),
    "xlsx": _Way(
        table_copy.sheet_as_csv,
        (".csv",),
        "The copy holds the values in the sheet's named columns: no formulas, formatting or other sheets.",
    ),
}
_SUFFIXES = {".xlsx", ".arff", *(suffix for way in _WAYS.values() for suffix in way.suffixes)}


@dataclass(frozen=True)
class Faithful:
    """Changes the tags where they stand."""

    original: Original
    way: _Way

    @property
    def posts(self) -> Posts:
        return self.original.posts

    def corrected(self, changes: Mapping[int, Change]) -> bytes:
        if "tags" not in self.original.file.account.columns:
            raise self.original.file.error("has no tags; name their column with --column tags=NAME")
        with _quiet_readers():
            strings = TagStrings(self.original)
            content = self.way.corrected(self.original, changes, strings)
            self._check(content, _changed(self.posts, changes), strings.separator)
        if self.way.caveat:
            logger.warning(self.way.caveat)
        return content

    def _check(self, content: bytes, wanted: Posts, separator: str | None) -> None:
        loaded = self.original.loaded
        copy = replace(loaded, content=content, path=Path("copy.csv") if self.way.caveat else loaded.path)
        if _holds(copy, wanted):
            return
        if not _holds(replace(copy, options=replace(copy.options, tag_separator=separator)), wanted):
            raise self.original.file.error(
                "a copy with these tags would not read back as it should; save the data as JSON Lines first"
            )
        logger.warning(f"Read the copy with --tag-separator {separator!r}.")


@dataclass(frozen=True)
class Converting:
    """Writes the posts as they were read, as `split` does."""

    posts: Posts

    def corrected(self, changes: Mapping[int, Change]) -> bytes:
        posts = _changed(self.posts, changes)
        lines = format_for([self.posts, posts])[1](posts)
        logger.warning(
            "The copy holds the posts as tagwright reads them: without other columns, rows that are not "
            "posts, or HTML. Keep the original for those."
        )
        return "".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace")


def copier_for(data: Sequence[Path], options: ReadOptions, output: Path) -> Faithful | Converting:
    if len(data) > 1 or data[0].is_dir():
        return _converting(read_posts(data, options), "a folder or of several files", output)
    loaded = Loaded.read(data[0], options)
    kind = format_of(loaded.open()).name
    if kind not in _WAYS:
        if not data[0].is_file():
            raise DataError(f"{loaded.name}: {kind} cannot be corrected from a pipe; name a file")
        return _converting(read_posts(data, options), kind, output)
    original = Original.read(loaded)
    if are_triples(original.file):
        return _converting(original.posts, "rows of a user, an item and a tag", output)
    way = _WAYS[kind]
    own = () if way.caveat else (_suffix(data[0]),)
    if _suffix(output) in _SUFFIXES - {*way.suffixes, *own}:
        raise SettingsError(f"a copy of {loaded.name} is {way.suffixes[0]}, so end -o {output} in that")
    return Faithful(original, way)


def _converting(posts: Posts, what: str, output: Path) -> Converting:
    suffix = ".jsonl" if posts.features is None or not any(posts.tag_lists()) else format_for([posts])[0]
    if _suffix(output) != suffix:
        raise SettingsError(
            f"a copy of {what} can hold only the posts' own fields; for that, end -o {output} in {suffix}"
        )
    return Converting(posts)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _changed(posts: Posts, changes: Mapping[int, Change]) -> Posts:
    tags = list(posts.tag_lists())
    for row, change in changes.items():
        tags[row] = change.made_to(tags[row])
    return replace(posts, columns={**posts.columns, "tags": tags})


def _holds(copy: Loaded, wanted: Posts) -> bool:
    with suppress(DataError):
        found = Original.read(copy).posts
        # A missing time is NaN, which equals nothing.
        return found.without("time").columns == wanted.without("time").columns
    return False


@contextmanager
def _quiet_readers() -> Iterator[None]:
    """They have already said how the data is read."""
    readers = logging.getLogger("tagwright.io.readers")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)
