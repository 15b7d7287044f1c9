"""What every input shares, be it a file or a list of dicts: errors with a place, bad rows, and a report."""

import logging
import reprlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tagwright.errors import DataError
from tagwright.io.schema import ColumnPath, ReadOptions

logger = logging.getLogger(__name__)

Record = Mapping[Any, Any]
"""One row's cells, under the input's own column names."""
Records = Iterator[tuple[int, Record]]
"""Each record with its line, or with its number in whichever unit the report names."""

_Raw = TypeVar("_Raw")
_Parsed = TypeVar("_Parsed")


class BadRow(Exception):
    """A row that cannot be read. Its message gives the problem and the remedy; `Input` adds the place."""

    def __init__(self, problem: str, post_id: str = "") -> None:
        super().__init__(problem)
        self.post_id = post_id


def quote(value: Any) -> str:
    """Return a user's value for a message: quoted, short and on one line."""
    return repr(value[:60] + "..." * (len(value) > 60)) if isinstance(value, str) else reprlib.repr(value)


@dataclass(slots=True)
class SkippedRow:
    """A bad row that was left out.

    Attributes:
        line: Its place, in the report's unit.
        reason: The problem and the remedy.
        after: The number of posts before it.
        id: The post's id, if the row could be read that far.
    """

    line: int
    reason: str
    after: int = 0
    id: str = ""


@dataclass
class ReadReport:
    """How one input was read. The fields of this and of `SkippedRow` are keys of `tagwright inspect --json`.

    Attributes:
        name: What messages call the input.
        unit: What places are counted in, from 1: "line", "row", "item", "record", "file", "document"
            or "concept".
        format: The name of its reader.
        gzipped: Whether it was compressed.
        encoding: The encoding of a text file.
        delimiter: What stands between the cells of a CSV file.
        columns: The column that each field was read from.
        ignored_columns: The columns that hold no field.
        separators: How each field of several tags was split, as in `';'` or `printed lists`.
        notes: Any other choices that were made, in words.
        rows: The number of rows that were read, without the skipped ones.
        skipped: The bad rows, in order.
    """

    name: str
    unit: str = "line"
    format: str = ""
    gzipped: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    ignored_columns: list[str] = field(default_factory=list)
    separators: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rows: int = 0
    skipped: list[SkippedRow] = field(default_factory=list)

    def row_order(self) -> list[int]:
        """Return the index of each row of the input, in a list of its posts followed by its skipped rows."""
        posts, skipped = np.split(np.arange(self.rows + len(self.skipped)), [self.rows])
        order: list[int] = np.insert(posts, [row.after for row in self.skipped], skipped).tolist()
        return order


class Input:
    """Something that records are read from, with the means to report on them.

    Attributes:
        report: What has been found out so far.
        options: What the user has said about the data.
        can_skip: Whether a bad row may be skipped. Turn it off where a row's position gives its meaning.
        quiet: Whether to log nothing, as when a file is read a second time.
        post_lines: The place of each post of the latest chunk.
        has_free_keys: Whether people name the keys as they like, so that `time` may hold `30 min`.
        keeps_other_columns: Whether the posts are to have `OTHER_COLUMNS`.
        tag_columns: The first column that tags were read from, for each set of keys that rows have had.
        logged: The choices that have been logged, or would have been if it were not `quiet`, as keys.
    """

    def __init__(self, report: ReadReport, options: ReadOptions) -> None:
        self.report, self.options = report, options
        self.can_skip, self.quiet = True, False
        self.has_free_keys, self.keeps_other_columns = False, False
        self.post_lines: Sequence[int] = ()
        self.tag_columns: set[ColumnPath] = set()
        self.logged: dict[str, None] = {}
        self._n_skipped_counted = 0

    @property
    def name(self) -> str:
        return self.report.name

    @property
    def media_folder(self) -> Path:
        """The folder that the paths of pictures, clips and sounds are relative to."""
        return Path.cwd()

    def locate(self, line: int) -> str:
        """Return a record's place in words, such as "row 7"."""
        return f"{self.report.unit} {line}"

    def error(self, problem: str, line: int | None = None) -> DataError:
        """Return the error to raise for a problem that ends the reading."""
        place = self.name if line is None else f"{self.name}, {self.locate(line)}"
        return DataError(f"{place}: {problem}")

    def reject(self, problem: str, line: int, post_id: str = "") -> None:
        """Count a bad row as skipped if the options allow that, and otherwise raise `DataError`."""
        if not (self.can_skip and self.options.skip_bad_rows):
            raise self.error(problem, line) from None
        self.report.skipped.append(SkippedRow(line, problem, id=post_id))

    def parse(
        self, rows: Iterable[tuple[int, _Raw]], parse_row: Callable[[_Raw], _Parsed]
    ) -> Iterator[tuple[int, _Parsed]]:
        """Apply `parse_row` to each numbered row, and reject those for which it raises `BadRow`."""
        for line, row in rows:
            try:
                parsed = parse_row(row)
            except BadRow as problem:
                self.reject(str(problem), line, problem.post_id)
            else:
                yield line, parsed

    def note(self, choice: str) -> None:
        """Tell the user of a choice that could have gone another way, in the log and in the report."""
        if choice not in self.logged:
            self.report.notes.append(choice)
        self.log(choice)

    def log(self, choice: str) -> None:
        """Log a choice once, however many chunks make it."""
        if choice not in self.logged and not self.quiet:
            logger.info("%s: %s", self.name, choice)
        self.logged[choice] = None

    def count_rows(self, lines: Sequence[int]) -> ReadReport:
        """Count the rows at `lines` as read, and return a report on the rows since the last call."""
        # Rows are rejected in more than one pass, which leaves them out of order.
        skipped = sorted(self.report.skipped[self._n_skipped_counted :], key=lambda row: row.line)
        for row in skipped:
            row.after = bisect_left(lines, row.line)
        self.report.skipped[self._n_skipped_counted :] = skipped
        self.report.rows += len(lines)
        self._n_skipped_counted += len(skipped)
        return replace(self.report, rows=len(lines), skipped=skipped)

    def finish(self, lines: Sequence[int] = ()) -> None:
        """Count the last rows, which are at `lines`, and warn if any row was skipped."""
        self.count_rows(lines)
        if (skipped := self.report.skipped) and not self.quiet:
            count = f"{len(skipped):,} bad row{'s' * (len(skipped) > 1)}"
            first = f"{self.locate(skipped[0].line)}: {skipped[0].reason}"
            logger.warning(f"{self.name}: read {self.report.rows:,} and skipped {count}, from {first}")
