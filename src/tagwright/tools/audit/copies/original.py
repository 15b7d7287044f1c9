"""A file of named cells, with the place of each post in it."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from tagwright.core.posts import Posts
from tagwright.io.readers import stack_exchange
from tagwright.io.readers.file import File
from tagwright.io.readers.formats import format_of
from tagwright.io.readers.records import posts_from
from tagwright.io.readers.source import Records
from tagwright.tools.audit.files import Loaded

Splice = tuple[int, int, str]
"""Where a piece of text starts and stops, and what takes its place."""

# Unlike `utf-16`, these keep the byte order, and leave the mark in the text.
_CODECS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class Original:
    loaded: Loaded
    file: File
    """After it has been read, for its account."""
    posts: Posts
    places: list[int]
    """By post, in the account's unit."""
    cells: list[Any]
    """By post: its tags as the file has them."""

    @classmethod
    def read(cls, loaded: Loaded) -> Self:
        file, schema = loaded.open(), loaded.options.post_schema
        named = format_of(file).records
        records = named(file, schema) if named else stack_exchange.records(file)
        cells: list[tuple[int, Any]] = []
        columns: dict[tuple[Any, ...], Any] = {}

        def noting(numbered: Records) -> Iterator[tuple[int, Mapping[Any, Any]]]:
            for place, record in numbered:
                if (keys := tuple(record)) not in columns:
                    columns[keys] = schema.match(keys).get("tags")
                cells.append((place, record.get(columns[keys])))
                yield place, record

        posts = posts_from(file, noting(records))
        skipped = {row.line for row in file.account.skipped}
        kept = [(place, cell) for place, cell in cells if place not in skipped]
        return cls(loaded, file, posts, [place for place, _ in kept], [cell for _, cell in kept])

    @property
    def tag_column(self) -> str:
        return self.file.account.columns["tags"]

    @property
    def codec(self) -> str:
        marked = (codec for mark, codec in _CODECS.items() if self.loaded.content.startswith(mark))
        return next(marked, self.file.encoding.removesuffix("-sig"))

    def text(self) -> str:
        return self.loaded.content.decode(self.codec)

    def spliced(self, text: str, splices: Iterable[Splice]) -> bytes:
        pieces: list[str] = []
        done = 0
        for start, stop, piece in sorted(splices):
            pieces += text[done:start], piece
            done = stop
        try:
            return "".join([*pieces, text[done:]]).encode(self.codec)
        except UnicodeEncodeError as error:
            sign = error.object[error.start]
            raise self.file.error(f"{self.codec} has no {sign!r} for a new tag; save it as UTF-8") from None


def line_starts(text: str) -> list[int]:
    """Lines end as they do for the readers, and a byte-order mark is no part of one."""
    return [found.end() for found in re.finditer(r"(?:\A|(?<=\n)|(?<=\r)(?!\n))\ufeff?+", text)]
