"""The formats, and the choice among them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from tagwright.data.posts import Posts
from tagwright.data.readers import delimited, json_array, jsonl, parquet, xc, xlsx
from tagwright.data.readers.fields import Schema
from tagwright.data.readers.file import File
from tagwright.data.readers.source import Records

# Old or encrypted Excel, xz, Zstandard, bzip2, 7-Zip and PDF, which no --encoding would help.
_BINARY = re.compile(rb"\xd0\xcf\x11\xe0|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|7z\xbc\xaf|%PDF-")


@dataclass(frozen=True)
class Format:
    name: str
    records: Callable[[File, Schema], Records] | None = None
    """For a format of named cells, which can hold posts or a vocabulary."""
    posts: Callable[[File], Posts] | None = None
    """For any other."""
    claims: Callable[[File], bool] | None = None
    """Whether a file or a folder is surely in this format, whatever its name."""
    suffixes: tuple[str, ...] = ()
    """These decide where no format claims the file."""
    start: str | None = None
    """A pattern for the text's start, which decides where the suffix is no format's."""


FORMATS = (
    Format("xlsx", xlsx.records, claims=xlsx.claims),
    Format("Parquet", parquet.records, claims=parquet.claims),
    Format("JSON", json_array.records, claims=json_array.claims, start=json_array.START),
    Format("JSON Lines", jsonl.records, suffixes=(".jsonl", ".ndjson", ".json"), start=jsonl.START),
    Format("Extreme Classification", posts=xc.posts, start=xc.START),
    Format("CSV", delimited.records, suffixes=(".csv", ".tsv", ".tab"), start=""),
)


def format_of(file: File) -> Format:
    kind = next((kind for kind in FORMATS if kind.claims and kind.claims(file)), None) or _of_text(file)
    file.account.format = kind.name
    return kind


def _of_text(file: File) -> Format:
    if file.path.is_dir():
        raise file.error("is a folder; name the files in it")
    if _BINARY.match(file.head):
        raise file.error("is not in a known format; unpack it, or save it as xlsx, CSV or JSONL")
    name = file.name.lower().removesuffix(".gz")
    by_name = (kind for kind in FORMATS if name.endswith(kind.suffixes))
    by_start = (kind for kind in FORMATS if kind.start is not None and re.match(kind.start, file.opening()))
    return next(chain(by_name, by_start))
