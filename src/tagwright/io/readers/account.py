"""What was understood of one file or frame, as plain values that `dataclasses.asdict` turns into JSON."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(slots=True)
class Skipped:
    """A bad row that `skip_bad_rows` let pass."""

    line: int
    """In the account's unit."""
    reason: str
    """What is wrong, and the remedy."""
    after: int = 0
    """How many of the file's posts come before it."""
    id: str = ""
    """Where the row could be read that far."""


@dataclass
class Account:
    name: str
    unit: str = "line"
    """What places are counted in, from 1."""
    format: str = ""
    gzipped: bool = False
    encoding: str | None = None
    """Of a text file."""
    delimiter: str | None = None
    """Between the cells of a CSV file."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column that each field was read from."""
    ignored_columns: list[str] = field(default_factory=list)
    separators: dict[str, str] = field(default_factory=dict)
    """How each field of several tags was split, in words: `';'`, `printed lists`, `one tag a cell`."""
    notes: list[str] = field(default_factory=list)
    """The choices that no other field shows."""
    rows: int = 0
    """How many were read, without the skipped ones."""
    skipped: list[Skipped] = field(default_factory=list)

    def place_skipped(self, kept_lines: Sequence[int]) -> None:
        """Rows are dropped in more than one pass, which leaves them out of order."""
        self.skipped.sort(key=lambda row: row.line)
        for row in self.skipped:
            row.after = bisect_left(kept_lines, row.line)


def with_skipped(
    results: Iterable[Result], accounts: Iterable[Account], stand_in: Callable[[Skipped], Result]
) -> Iterator[Result]:
    """A result for each row of the input: the posts' own, with a stand-in wherever a row was skipped."""
    remaining = iter(results)
    for account in accounts:
        done = 0
        for row in account.skipped:
            yield from islice(remaining, row.after - done)
            done = row.after
            yield stand_in(row)
        yield from islice(remaining, account.rows - done)
    yield from remaining  # Nothing, but it lets whatever makes the results finish.
