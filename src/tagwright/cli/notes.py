"""The library's log, as notes on standard error.

Notes on how a file was read wait until the reading has succeeded, so that a mistake is still one line.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tagwright.cli.output import note

_logger = logging.getLogger("tagwright")


class Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._waiting.append(record.getMessage())
        if record.levelno > logging.INFO:
            self.flush()

    def flush(self) -> None:
        while self._waiting:
            note(self._waiting.pop(0))

    def fail(self, problem: str) -> None:
        """The waiting notes join the problem's line, since they often explain it."""
        background = f" [{'; '.join(self._waiting)}]" if self._waiting else ""
        self._waiting = [f"error: {problem}{background}"]


@contextmanager
def notes_from_logging() -> Iterator[Notes]:
    notes, level = Notes(), _logger.level
    _logger.setLevel(logging.INFO)
    _logger.addHandler(notes)
    try:
        yield notes
    finally:
        _logger.removeHandler(notes)
        _logger.setLevel(level)
        notes.flush()


def release_notes() -> None:
    for handler in _logger.handlers:
        handler.flush()
