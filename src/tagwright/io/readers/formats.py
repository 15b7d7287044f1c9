"""The formats, and the choice among them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from tagwright.core.posts import Posts
from tagwright.io.readers import (
    annif,
    arff,
    bare_triples,
    delimited,
    fasttext,
    hetrec,
    json_array,
    jsonl,
    markdown_notes,
    media_folder,
    parquet,
    rdf,
    skos,
    stack_exchange,
    xc,
    xc_layouts,
    xlsx,
)
from tagwright.io.readers.fields import Schema
from tagwright.io.readers.file import File
from tagwright.io.readers.source import Records

# Old or encrypted Excel, xz, Zstandard, bzip2, 7-Zip, PDF and MATLAB, which no --encoding would help.
_BINARY = re.compile(
    rb"\xd0\xcf\x11\xe0|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|7z\xbc\xaf|%PDF-|MATLAB \d\.\d MAT"
)


@dataclass(frozen=True)
class Format:
    name: str
    records: Callable[[File, Schema], Records] | None = None
    """For a format of named cells, which can hold posts or a vocabulary."""
    post_records: Callable[[File], Records] | None = None
    """For a format of posts."""
    posts: Callable[[File], Posts] | None = None
    """For a format of posts that can only be read whole."""
    vocabulary: Callable[[File], Records] | None = None
    """For a format of vocabularies."""
    claims: Callable[[File], bool] | None = None
    """Whether a file or a folder is surely in this format, whatever its name."""
    suffixes: tuple[str, ...] = ()
    """These decide where no format claims the file."""
    start: str | None = None
    """A pattern for the text's start, which decides where the suffix is no format's."""


MEDIA = "media"
_XC = "Extreme Classification"

FORMATS = (
    Format("xlsx", xlsx.records, claims=xlsx.claims),
    Format("Parquet", parquet.records, claims=parquet.claims),
    Format("Annif folder", post_records=annif.folder, claims=annif.claims_folder),
    Format("Markdown notes", post_records=markdown_notes.records, claims=markdown_notes.claims),
    Format(MEDIA, post_records=media_folder.records, claims=media_folder.claims),
    Format("SKOS", vocabulary=skos.vocabulary, claims=rdf.claims),
    Format(f"{_XC} matrices", posts=xc_layouts.matrix_posts, claims=xc_layouts.claims_matrix),
    Format(f"{_XC} split", posts=xc_layouts.split_posts, claims=xc_layouts.claims_split),
    Format(f"{_XC} labels", vocabulary=xc_layouts.named_labels, claims=xc_layouts.claims_names),
    Format(
        f"{_XC} JSON",
        posts=xc_layouts.json_posts,
        vocabulary=xc_layouts.json_labels,
        claims=xc_layouts.claims_json,
    ),
    Format("JSON", json_array.records, claims=json_array.claims, start=json_array.START),
    Format("JSON Lines", jsonl.records, suffixes=(".jsonl", ".ndjson", ".json"), start=jsonl.START),
    Format(
        "Stack Exchange XML",
        post_records=stack_exchange.records,
        suffixes=(".xml",),
        start=stack_exchange.START,
    ),
    Format("ARFF", posts=arff.posts, suffixes=(".arff",), start=arff.START),
    Format(_XC, posts=xc.posts, start=xc.START),
    Format("fastText", post_records=fasttext.records, claims=fasttext.claims, start=fasttext.START),
    Format("HetRec", post_records=hetrec.records, claims=hetrec.claims),
    Format("Annif TSV", post_records=annif.corpus, claims=annif.claims_corpus),
    Format("Annif vocabulary", vocabulary=annif.vocabulary, claims=annif.claims_vocabulary),
    Format("triples", post_records=bare_triples.records, claims=bare_triples.claims),
    Format("CSV", delimited.records, suffixes=(".csv", ".tsv", ".tab"), start=""),
)


def format_of(file: File) -> Format:
    kind = next((kind for kind in FORMATS if kind.claims and kind.claims(file)), None) or _of_text(file)
    file.account.format = kind.name
    return kind


def _of_text(file: File) -> Format:
    if file.path.is_dir():
        raise file.error(
            "is a folder, but not of media, Markdown notes or Annif's documents; name the files in it"
        )
    if _BINARY.match(file.head):
        raise file.error("is not in a known format; unpack it, or save it as xlsx, CSV or JSONL")
    by_name = (kind for kind in FORMATS if file.plain_name.endswith(kind.suffixes))
    by_start = (kind for kind in FORMATS if kind.start is not None and re.match(kind.start, file.opening()))
    return next(chain(by_name, by_start))
