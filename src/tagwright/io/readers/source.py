"""What every format shares: one way to report a bad row, and to say what was chosen."""

import logging
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from tagwright.errors import DataError
from tagwright.io.readers.account import Account, Skipped
from tagwright.io.readers.options import ReadOptions

Row = TypeVar("Row")
Parsed = TypeVar("Parsed")
Records = Iterator[tuple[int, Mapping[Any, Any]]]
"""Each record's cells by the file's own column names, with its place in the account's unit."""

logger = logging.getLogger(__name__)


class BadRow(Exception):
    """What is wrong with a row, and the remedy. `Source.parse` adds the place."""

    def __init__(self, problem: str, post_id: str = "") -> None:
        super().__init__(problem)
        self.post_id = post_id


def shown(value: Any) -> str:
    """A user's value, short and on one line, for a message."""
    return repr(value[:60] + "..." * (len(value) > 60)) if isinstance(value, str) else reprlib.repr(value)


@dataclass(frozen=True)
class Source:
    """Where records come from."""

    account: Account
    options: ReadOptions
    _said: set[str] = field(default_factory=set, init=False)
    """Each run of rows makes its choices anew, but they are told once."""

    @property
    def name(self) -> str:
        return self.account.name

    @property
    def folder(self) -> Path:
        """What the paths of media are relative to."""
        return Path.cwd()

    def place(self, line: int) -> str:
        return f"{self.account.unit} {line}"

    def error(self, problem: str, line: int | None = None) -> DataError:
        """For a fault after which nothing more can be read."""
        place = self.name if line is None else f"{self.name}, {self.place(line)}"
        return DataError(f"{place}: {problem}")

    def reject(self, problem: str, line: int, post_id: str = "") -> None:
        """For a fault of one row, which ends the reading unless bad rows are to be skipped."""
        if not self.options.skip_bad_rows:
            raise self.error(problem, line) from None
        self.account.skipped.append(Skipped(line, problem, id=post_id))

    def parse(
        self, rows: Iterable[tuple[int, Row]], parse: Callable[[Row], Parsed]
    ) -> Iterator[tuple[int, Parsed]]:
        """Apply `parse` to each numbered row, and reject those for which it raises `BadRow`."""
        for line, row in rows:
            try:
                parsed = parse(row)
            except BadRow as problem:
                self.reject(str(problem), line, problem.post_id)
            else:
                yield line, parsed

    def note(self, choice: str) -> None:
        """Say how something was understood that could have been understood otherwise."""
        if choice not in self._said:
            self.account.notes.append(choice)
        self.log(choice)

    def log(self, choice: str) -> None:
        """For a choice that has a field of its own in the account."""
        if choice not in self._said:
            self._said.add(choice)
            logger.info("%s: %s", self.name, choice)

    def finish(self, kept_lines: list[int]) -> None:
        """Close the account, given the places of the rows that were read."""
        self.account.rows = len(kept_lines)
        self.account.place_skipped(kept_lines)
        self.warn_of_skipped()

    def warn_of_skipped(self) -> None:
        if skipped := self.account.skipped:
            count = f"{len(skipped):,} bad row{'s' * (len(skipped) > 1)}"
            first = f"{self.place(skipped[0].line)}: {skipped[0].reason}"
            logger.warning(f"{self.name}: read {self.account.rows:,} and skipped {count}, from {first}")
