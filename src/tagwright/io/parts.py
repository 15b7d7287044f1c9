"""Reads many posts a part at a time, on this machine or on a cluster's workers, and leaves their texts there.

A part is a file, or a piece of a large one that has a post on each line or in each row. A piece is read as if
it were a file. That could give other posts only where the reader makes a choice from what it sees, such as of
the separator of tags. So if a piece notes a choice, disagrees with another or has an error, its file is read
again whole, which also gives an error its line.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from operator import call, itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from tagwright.arrays import to_offsets
from tagwright.core.posts import TEXT_FIELDS, VECTOR, Posts
from tagwright.core.remote_texts import RemoteTexts, TextBlock, pack_texts
from tagwright.core.strings import SpilledTexts
from tagwright.errors import DataError
from tagwright.io.columns import REPETITIVE_STRING_FIELDS, UNREAD_COLUMNS, parse_posts
from tagwright.io.files import open_file
from tagwright.io.formats.parquet import ParquetReader
from tagwright.io.formats.xc import drop_paired_matrices
from tagwright.io.inputs import Input, ReadReport, Records
from tagwright.io.limits import MAX_RECORD_LENGTH
from tagwright.io.read import read
from tagwright.io.reader import Reader
from tagwright.io.registry import detect_reader
from tagwright.io.schema import ReadOptions
from tagwright.io.tag_cells import holds_triples
from tagwright.memory import SpillFile

if TYPE_CHECKING:
    from tagwright.core.cluster import Cluster

logger = logging.getLogger(__name__)

_PIECE_BYTES = 1 << 24
_MAX_BLOCKS_KEPT = 4
"""A worker that has read more blocks of text at once shares them with the others."""

_Stamp = tuple[int, int]
"""A file's size, and the second in which it was last changed."""


class _Piece(NamedTuple):
    """Some whole lines of a file, from the byte `start` up to `stop`, or those rows of a Parquet file."""

    reader: Reader
    start: int
    stop: int


class _Part(NamedTuple):
    """A `piece` of the file at `path`, or all of it. That is file `number` of those to read."""

    number: int
    path: Path
    piece: _Piece | None = None


class _Result(NamedTuple):
    """What was read from a part.

    Attributes:
        number: The number of its file.
        posts: The posts. From a worker, their titles and texts are left out.
        report: How they were read, or None if the part is a piece that cannot be read alone.
        choices: What a piece would have logged.
        n_lines: The number of lines or rows in a piece, if bad rows may be skipped.
        blocks: The handle and the number of posts of each `TextBlock` that a worker holds.
    """

    number: int
    posts: Posts
    report: ReadReport | None = None
    choices: tuple[str, ...] = ()
    n_lines: int = 0
    blocks: tuple[tuple[Any, int], ...] = ()


def read_in_parts(paths: list[Path], options: ReadOptions, cluster: "Cluster | None" = None) -> Posts:
    """Read files as `read_posts` does, but keep many texts in a temporary file, or on the cluster's workers.

    The workers read the files only if each of them sees the same files at the same paths.
    """
    paths = drop_paired_matrices(paths)
    if cluster and (stamps := _find_shared_files(paths, cluster)):
        paths = [path.absolute() for path in paths]
        results = _read_files(paths, options, partial(_read_on_workers, cluster, options, stamps))
        return _attach_texts(results, cluster)
    file = SpillFile()
    results = _read_files(paths, options, partial(map, partial(_read_part, options, file, len(paths) > 1)))
    return Posts.concatenate([result.posts for result in results], file)


def _read_files(
    paths: list[Path], options: ReadOptions, read_parts: Callable[[Iterable[_Part]], Iterator[_Result]]
) -> list[_Result]:
    """Return the result of each part, in order. `read_parts` may read several ahead."""
    uncut: set[int] = set()
    parts = (
        _Part(number, path, piece)
        for number, path in enumerate(paths)
        for piece in [*_cut_file(path, options)] or (None,)
        if number not in uncut
    )
    results: list[_Result] = []
    for number, of_file in groupby(read_parts(parts), itemgetter(0)):
        own, agreed = list[_Result](), dict[tuple[str, str], str]()
        for result in of_file:
            if not _agrees(result.report, agreed):
                uncut.add(number)
                own.clear()
                own += read_parts([_Part(number, paths[number])])
                break
            own.append(result._replace(posts=_share_strings(result.posts)))
        if len(own) > 1:
            _log_pieces(own, options)
        results += own
    return results


def _share_strings(posts: Posts) -> Posts:
    """Keep one copy of each value of the fields whose values repeat."""
    for name in filter(posts.has, REPETITIVE_STRING_FIELDS):
        posts = posts.with_column(name, list(map(sys.intern, posts.strings(name))))
    return posts


def _cut_file(path: Path, options: ReadOptions) -> list[_Piece]:
    """Return two or more pieces, or none if the file is small or cannot be cut."""
    with suppress(DataError):  # Reading it will say what is wrong.
        size = (_stamp_file(path) or (0, 0))[0]
        if size < 2 * _PIECE_BYTES or options.encoding:
            return []
        with open_file(path, options) as file, path.open("rb") as raw:
            reader, cuts = detect_reader(file), {0, size}
            if isinstance(reader, ParquetReader) and not file.report.gzipped:
                n_rows, n_pieces = reader.count_rows(file), size // _PIECE_BYTES
                cuts = {n_rows * piece // n_pieces for piece in range(n_pieces + 1)}
                return [_Piece(reader, *bounds) for bounds in pairwise(sorted(cuts))] if n_rows > 1 else []
            if file.report.gzipped or not reader.has_post_per_line or not file.encoding.startswith("utf-8"):
                return []
            for offset in range(_PIECE_BYTES, size, _PIECE_BYTES):
                raw.seek(offset)
                if not (rest := raw.readline(MAX_RECORD_LENGTH)).endswith(b"\n"):
                    break
                cuts.add(offset + len(rest))
        pieces = [_Piece(reader, *bounds) for bounds in pairwise(sorted(cuts))]
        # A piece is read into memory, so a file whose lines end in another way is left whole.
        if len(pieces) > 1 and size - pieces[-1].start <= _PIECE_BYTES + 2 * MAX_RECORD_LENGTH:
            return pieces
    return []


def _read_part(options: ReadOptions, spill_file: SpillFile, is_one_of_many: bool, part: _Part) -> _Result:
    if part.piece:
        result = _read_piece(part, part.piece, options)
    else:
        [(posts, report)] = read(part.path, options, chunk_size=None, spill_file=spill_file)
        result = _Result(part.number, posts, report)
    posts = result.posts
    for name in filter(posts.has, TEXT_FIELDS if part.piece or is_one_of_many else ()):
        posts = posts.with_column(name, SpilledTexts.concatenate([posts.columns[name]], spill_file))
    return result._replace(posts=posts)


def _read_piece(part: _Part, piece: _Piece, options: ReadOptions) -> _Result:
    with suppress(DataError), open_file(part.path, options) as whole, part.path.open("rb") as raw:
        file, whole.quiet = whole, True
        if isinstance(piece.reader, ParquetReader):
            rows = range(piece.start, piece.stop)
            records, n_lines = piece.reader.read_rows(file, rows), len(rows)
        else:
            raw.seek(piece.start)
            file = whole.with_content(content := raw.read(piece.stop - piece.start))
            file.quiet, file.encoding = True, "utf-8"
            records = cast(Records, piece.reader.read_posts(file))
            n_lines = len(content.splitlines()) if options.skip_bad_rows else 0
        [(posts, report)] = parse_posts(file, records)
        has_choices = any(not note.startswith(UNREAD_COLUMNS) for note in file.report.notes)
        # Of several columns of tags, a row in another piece may show that one outranks the other.
        if not (has_choices or len(file.tag_columns) > 1 or holds_triples(report) or posts.has(VECTOR)):
            # The garbage collector would search lists again after every piece, but it passes over tuples.
            posts = Posts(len(posts), {name: tuple(column) for name, column in posts.columns.items()})
            return _Result(part.number, posts, report, tuple(file.logged), n_lines)
    return _Result(part.number, Posts(0))


def _agrees(report: ReadReport | None, agreed: dict[tuple[str, str], str]) -> bool:
    """Return whether a part has the columns and separators of its file's others, and add its own."""
    return report is not None and all(
        agreed.setdefault((kind, field), value) == value
        for kind, found in (("column", report.columns), ("separator", report.separators))
        for field, value in found.items()
    )


def _log_pieces(pieces: list[_Result], options: ReadOptions) -> None:
    """Tell the user what reading the whole file would have."""
    reports = [piece.report for piece in pieces if piece.report]
    whole, n_lines = Input(ReadReport(reports[0].name, reports[0].unit), options), 0
    for piece, report in zip(pieces, reports, strict=True):
        for choice in piece.choices:
            whole.log(choice)
        whole.report.rows += report.rows
        whole.report.skipped += [replace(row, line=n_lines + row.line) for row in report.skipped]
        n_lines += piece.n_lines
    whole.finish()


def _stamp_file(path: Path) -> _Stamp | None:
    """Return None unless the path is a plain file."""
    with suppress(OSError):
        if path != Path("-") and path.is_file():
            return (status := path.stat()).st_size, int(status.st_mtime)
    return None


def _stamp_files(paths: list[Path]) -> list[_Stamp | None]:
    return list(map(_stamp_file, paths))


def _find_shared_files(paths: list[Path], cluster: "Cluster") -> list[_Stamp | None]:
    """Return the files' stamps if every worker can read them, and otherwise say why not and return none."""
    stamps = _stamp_files(paths)
    found = cluster.run_on_each_worker(partial(_stamp_files, [path.absolute() for path in paths]))
    for number, (path, stamp) in enumerate(zip(paths, stamps, strict=True)):
        lacking = [worker for worker, own in found.items() if tuple(own[number] or ()) != stamp]
        if not stamp:
            logger.info(f"The posts are read on this machine, since {path} is not a plain file.")
        elif lacking:
            logger.warning(
                f"The posts are read on this machine, since the worker at {lacking[0]} lacks "
                f"{path.absolute()} or has another version of it. To spread the reading, put the files on a "
                "disk that all share."
            )
        if not stamp or lacking:
            return []
    return stamps


def _read_on_workers(
    cluster: "Cluster", options: ReadOptions, stamps: list[_Stamp | None], parts: Iterable[_Part]
) -> Iterator[_Result]:
    calls = ((partial(_read_and_pack, options, stamps[part.number], part),) for part in parts)
    for held, (result, sizes) in cluster.keep(call, calls):
        handles = [cluster.submit(itemgetter(at), held) for at in range(len(sizes))]
        if len(handles) > _MAX_BLOCKS_KEPT:
            handles = cluster.spread(handles)
        posts = result.posts
        if posts.has("tags"):  # Each part arrives with its own copy of a tag.
            posts = posts.with_column(
                "tags", tuple(tuple(map(sys.intern, each)) for each in posts.tag_lists())
            )
        yield result._replace(posts=posts, blocks=tuple(zip(handles, sizes, strict=True)))


def _read_and_pack(
    options: ReadOptions, stamp: _Stamp | None, part: _Part
) -> tuple[list[TextBlock], tuple[_Result, list[int]]]:
    """Read a part on a worker. It is read again if that worker dies, and must then be the same."""
    if _stamp_file(part.path) != stamp:
        raise DataError(f"{part.path} has changed, or a worker that joined lacks it; run this again")
    result = (
        _read_piece(part, part.piece, options)
        if part.piece
        else _read_part(options, SpillFile(), False, part)
    )
    blocks, sizes = zip(*pack_texts(result.posts), strict=True)
    # An empty column says only that the part has that field.
    columns = {name: () if name in TEXT_FIELDS else column for name, column in result.posts.columns.items()}
    return list(blocks), (result._replace(posts=replace(result.posts, columns=columns)), list(sizes))


def _attach_texts(results: list[_Result], cluster: "Cluster") -> Posts:
    """Join the parts' posts, with columns that stand for the titles and texts on the workers."""
    posts = Posts.concatenate([result.posts.without(*TEXT_FIELDS) for result in results])
    blocks, sizes = zip(*(block for result in results for block in result.blocks), strict=True)
    starts, numbers = to_offsets(sizes), np.arange(len(posts))
    for name in TEXT_FIELDS:
        if any(result.posts.has(name) for result in results):
            posts = posts.with_column(name, RemoteTexts(cluster, list(blocks), starts, name, numbers))
    return posts
