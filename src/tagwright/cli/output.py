"""Printing: results to standard output, and messages and progress bars to standard error.

Control characters are escaped in everything that is printed, so that a tag cannot steer the terminal.
"""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# Controls, line separators, the marks that reverse the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_ERROR_CHARACTERS = 300

_library_logger = logging.getLogger("tagwright")


def print_lines(lines: Iterable[str]) -> None:
    encoding = _stdout_encoding()
    for line in lines:
        sys.stdout.write(escape_controls(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    sys.stdout.flush()


def print_json(values: Iterable[Any]) -> None:
    """Print each value as one line of JSON."""
    ascii_only = _stdout_encoding() != "utf-8"
    print_lines(json.dumps(value, ensure_ascii=ascii_only) for value in values)


def print_message(message: str) -> None:
    """Print a line to standard error, after any log messages that are being held back."""
    flush_log()
    print(escape_controls(message), file=sys.stderr)


def escape_controls(text: str) -> str:
    """Escape unsafe characters as JSON does, so that a line of JSON keeps its meaning."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a line for each row, with the columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def format_count(count: int, noun: str) -> str:
    """Return such text as "1 post" or "1,200 posts"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(stage: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar while a stage runs, if standard error is a terminal. Yield a function that advances it."""
    flush_log()  # A new stage means that the one before it has succeeded.
    if not sys.stderr.isatty():
        yield lambda n_steps: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(stage, total=total)
        yield lambda n_steps: bar.advance(task, n_steps)


class DeferringHandler(logging.Handler):
    """Prints the library's log, but holds back INFO messages, such as how a file was read, until a flush.

    If the step that they describe fails, they follow the error on its line, as far as there is room. Each
    message is printed once, although a command may read a file twice.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pending: list[str] = []
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._seen:
            self._seen.add(message)
            self._pending.append(message)
        if record.levelno > logging.INFO:
            self.flush()

    def flush(self) -> None:
        while self._pending:
            print(escape_controls(self._pending.pop(0)), file=sys.stderr)

    def report_error(self, problem: str) -> None:
        place, notes = f"{problem.partition(': ')[0]}: ", list[str]()
        for note in (message.removeprefix(place) for message in self._pending):
            if len("; ".join([problem, *notes, note])) <= _MAX_ERROR_CHARACTERS:
                notes.append(note)
        self._pending = [f"error: {problem}" + (f" [{'; '.join(notes)}]" if notes else "")]


@contextmanager
def log_to_stderr() -> Iterator[DeferringHandler]:
    """Print the library's log messages for as long as the block runs."""
    handler, level = DeferringHandler(), _library_logger.level
    _library_logger.setLevel(logging.INFO)
    _library_logger.addHandler(handler)
    try:
        yield handler
    finally:
        _library_logger.removeHandler(handler)
        _library_logger.setLevel(level)
        handler.flush()


def flush_log() -> None:
    """Print the log messages that are being held back."""
    for handler in _library_logger.handlers:
        handler.flush()


def _stdout_encoding() -> str:
    return (sys.stdout.encoding or "utf-8").lower()
