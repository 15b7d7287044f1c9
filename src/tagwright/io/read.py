"""Reading posts and vocabularies from whatever a user gives: paths, dicts or a data frame."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from tagwright.core.posts import SKIPPED, TEXT_FIELDS, Posts
from tagwright.core.vocabulary import TagEntry
from tagwright.errors import DataError
from tagwright.io.columns import CHUNK_SIZE, parse_posts
from tagwright.io.files import File, open_file
from tagwright.io.formats.parquet import iter_polars_rows
from tagwright.io.formats.xc import drop_paired_matrices
from tagwright.io.inputs import BadRow, Input, ReadReport, Record, Records, quote
from tagwright.io.registry import detect_document_reader, detect_reader, detect_vocabulary_reader
from tagwright.io.schema import ReadOptions
from tagwright.io.sites.address import check_credentials_have_one_site, parse_address
from tagwright.io.vocabulary import merge_vocabularies, parse_vocabulary
from tagwright.kernels.sparse import Csr
from tagwright.memory import SpillFile

_DEFAULTS = ReadOptions()
_VOCABULARY_SUFFIX = re.compile(r"(?i)\.(csv|tsv|txt|json|jsonl|jsonld|xlsx|parquet|ttl|rdf|nt|xml|gz)$")


class Chunk(NamedTuple):
    """Consecutive posts of one input, with a report that counts only their rows."""

    posts: Posts
    report: ReadReport

    def with_placeholders(self) -> Posts:
        """Return the posts with an empty one, marked `SKIPPED`, in the place of each skipped row."""
        posts, skipped = self.posts, self.report.skipped
        if not skipped:
            return posts
        features = posts.features and Csr.empty(len(skipped), posts.features.width)
        placeholders = Posts(len(skipped), {"id": [row.id for row in skipped]}, features)
        order = self.report.row_order()
        rows = Posts.concatenate([posts, placeholders]).take(order)
        return rows.with_column(SKIPPED, [row >= len(posts) for row in order])


def read(
    data: Any,
    options: ReadOptions = _DEFAULTS,
    *,
    chunk_size: int | None = CHUNK_SIZE,
    spill_file: SpillFile | None = None,
    quiet: bool = False,
    keep_other_columns: bool = False,
) -> Iterator[Chunk]:
    """Read posts a chunk at a time, in order.

    Args:
        data: The path of a file or a folder, the address of a site, `-` for standard input, several of
            those, dicts, or a pandas or Polars frame.
        options: What the user has said about the data.
        chunk_size: The number of rows in a chunk, or None for one chunk for each file. A site, and a file
            of triples or of ready features, is always one chunk.
        spill_file: A temporary file, where a chunk of `CHUNK_SIZE` rows or more keeps its titles and texts.
        quiet: Whether to log nothing, for a caller that reads the same data twice.
        keep_other_columns: Whether to keep the cells that are not fields, in the column `OTHER_COLUMNS`.

    Returns:
        At least one chunk for each file. A file is not opened until its first chunk is asked for.

    Raises:
        DataError: A file cannot be read, or a row is bad and `options.skip_bad_rows` is off.
    """
    paths, rows = resolve_data(data)
    if paths:
        return _read_files(
            drop_paired_matrices(paths), options, chunk_size, spill_file, quiet, keep_other_columns
        )
    origin = Input(ReadReport("the posts", unit="row"), options)
    origin.quiet, origin.keeps_other_columns = quiet, keep_other_columns
    # The caller holds these texts already, so moving them to disk would save nothing.
    return starmap(Chunk, parse_posts(origin, _number_rows(origin, rows), chunk_size))


def read_posts(data: Any, options: ReadOptions = _DEFAULTS, *, spill: bool = False) -> Posts:
    """Read all the posts. With `spill`, the titles and texts of large or several files stay on disk."""
    spill_file = SpillFile() if spill else None
    chunks = read(data, options, chunk_size=None, spill_file=spill_file)
    return Posts.concatenate([chunk.posts for chunk in chunks], spill_file)


def read_posts_with_reports(
    data: Any, options: ReadOptions = _DEFAULTS, *, quiet: bool = False, keep_other_columns: bool = False
) -> tuple[Posts, list[ReadReport]]:
    """Read all the posts, and return them with a report on each file."""
    chunks = list(read(data, options, chunk_size=None, quiet=quiet, keep_other_columns=keep_other_columns))
    return Posts.concatenate([chunk.posts for chunk in chunks]), [chunk.report for chunk in chunks]


def read_document(content: bytes, name: str) -> Record:
    """Return the `text` and any `title` of a PDF, Word, HTML or text file. Messages call it `name`."""
    is_gzipped = content.startswith(b"\x1f\x8b")
    file = File(name, Path("document"), io.BytesIO(b"" if is_gzipped else content), _DEFAULTS)
    if is_gzipped or not (reader := detect_document_reader(file)):
        raise file.error("is not a PDF, Word (.docx), HTML or text file; save it as one of those")
    return {field: cell for field, cell in reader.read_document(file).items() if field in TEXT_FIELDS}


def read_vocabulary(data: Any, options: ReadOptions = _DEFAULTS) -> list[TagEntry]:
    """Read a vocabulary from the same kinds of data as `read`, or from the tags' names. Files are merged."""
    items = _to_list(data)
    if not isinstance(data, str) and not all(map(_names_file, items)):
        items = sorted(items, key=str) if isinstance(data, Set) else items
        items = [{"tag": item} if isinstance(item, str) else item for item in items]
    paths, rows = resolve_data(items)
    if not paths:
        origin = Input(ReadReport("the vocabulary", unit="row"), options)
        return parse_vocabulary(origin, _number_rows(origin, rows))
    vocabularies = []
    for path in paths:
        with open_file(path, options) as file:
            vocabularies.append(parse_vocabulary(file, detect_vocabulary_reader(file).read_vocabulary(file)))
    return merge_vocabularies(vocabularies)


def _read_files(
    paths: list[Path],
    options: ReadOptions,
    chunk_size: int | None,
    spill_file: SpillFile | None,
    quiet: bool,
    keep_other_columns: bool,
) -> Iterator[Chunk]:
    for path in paths:
        if address := parse_address(path):
            # Not at the top, because a single suggestion never needs an HTTP client.
            from tagwright.io.places.site import SitePlace
            from tagwright.io.sites.registry import open_mirror

            place = SitePlace(open_mirror(address), options, quiet)
            yield Chunk(place.posts, place.report)
            continue
        with open_file(path, options) as file:
            file.quiet, file.keeps_other_columns = quiet, keep_other_columns
            content = detect_reader(file).read_posts(file)
            if isinstance(content, Posts):
                yield Chunk(content, file.report)
            else:
                yield from starmap(Chunk, parse_posts(file, content, chunk_size, spill_file))


def resolve_data(data: Any) -> tuple[list[Path], list[Any]]:
    """Return the paths that `data` names and the rows that it holds. One of the two is empty."""
    items = _to_list(data)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        check_credentials_have_one_site(paths := list(map(_to_path, items)))
        return paths, []
    return [], items


def _names_file(item: Any) -> bool:
    """Tell a vocabulary's path from a tag. A mistyped path must not pass for a tag, nor `docs` for a path."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    is_file = os.path.exists(item) and not os.path.isdir(item)  # noqa: PTH110, PTH112
    return is_file or item == "-" or bool(_VOCABULARY_SUFFIX.search(item))


def _to_list(data: Any) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, Mapping):
        raise DataError("expected a list of dicts but got one dict; put it in a list")
    # Frames are told by their methods, so that only someone who has one imports its library.
    if hasattr(data, "collect_schema"):
        return list(iter_polars_rows(data.lazy().collect()))
    if hasattr(data, "itertuples"):
        return _list_pandas_rows(data)
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise DataError(f"cannot read {quote(data)}; give a path, a list of dicts, or a frame")
    return list(data)


def _to_path(name: Any) -> Path:
    text = os.fsdecode(name)
    looks_like_prose = re.search(r"\s", text) and not Path(text).suffix[1:].isalnum()
    if not text or "\0" in text or (looks_like_prose and not os.path.lexists(text)):
        raise DataError(f"there is no file {quote(text)}; give a path, or dicts such as {{'text': ...}}")
    return Path(text)


def _list_pandas_rows(frame: Any) -> list[Any]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)  # As after read_csv(index_col="id").
    if frame.columns.has_duplicates:
        duplicate = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f"the frame has two columns named {quote(duplicate)}; rename or drop one")
    # Widening through text keeps the 32-bit 1.1 from becoming 1.100000023841858.
    narrow = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(narrow, str)).astype(dict.fromkeys(narrow, float))
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _number_rows(origin: Input, rows: list[Any]) -> Records:
    def check(row: Any) -> Record:
        if not isinstance(row, Mapping):
            raise BadRow(f"{quote(row)} is not a dict; give dicts such as {{'text': ..., 'tags': [...]}}")
        return row

    return origin.parse(enumerate(rows, 1), check)
