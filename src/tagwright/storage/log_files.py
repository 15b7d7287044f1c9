"""Feedback logs that have no model beside them: setting one aside, and finding them again."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from tagwright.errors import FeedbackError
from tagwright.storage.feedback_log import SUFFIX, FeedbackLog

logger = logging.getLogger(__name__)

_COMPANIONS = ("-journal", "-wal", "-shm")
"""After a crash, SQLite's own files beside a log may hold a part of it."""


def file_identity(path: Path) -> str | None:
    """Return a string that survives the file's renaming, and that no copy or later file has."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
    return None


def leftover_logs(model: Path) -> Iterator[FeedbackLog]:
    """Yield the readable logs in a model's folder whose own models have been moved or deleted."""
    folder, names = model.absolute().parent, set[str]()
    with suppress(OSError):
        names = set(os.listdir(folder))  # noqa: PTH208, since a folder may have very many files.
    for name in sorted(name for name in names if name.endswith(SUFFIX)):
        if name.removesuffix(SUFFIX) not in names:
            log = FeedbackLog(folder / name)
            try:
                with log.reading() as reader:
                    is_readable = reader is not None
            except FeedbackError:
                continue
            if is_readable:
                yield log


def log_of_renamed(model: Path) -> FeedbackLog | None:
    """Find the log that a model left behind when it was renamed within its folder.

    A staged model leaves a copy behind as well, so of the logs that share rows, the latest counts.
    """
    identity, logs, own_rows = file_identity(model), [], set[int]()
    for log in leftover_logs(model):
        with log.reading() as reader:
            if reader and identity:
                is_named = reader.model_file() == identity
                logs.append((reader.stamp(), is_named, stamps := reader.stamps(), log))
                own_rows |= stamps if is_named else set()
    found = [(stamp, log) for stamp, is_named, stamps, log in logs if is_named or stamps & own_rows]
    return max(found, key=lambda each: each[0])[1] if found else None


def move_log(log: Path, target: Path) -> None:
    try:
        for ending in (*_COMPANIONS, ""):
            with suppress(FileNotFoundError):
                Path(f"{log}{ending}").rename(f"{target}{ending}")
    except OSError as error:
        raise FeedbackError(
            f"cannot rename {log} to {target.name}: {error.strerror}; do it by hand"
        ) from None


def set_aside(log: Path, reason: str) -> None:
    """Rename a log, so that it applies to no model and nothing in it is lost."""
    stem = f"{log.name.removesuffix(SUFFIX)}.{time.strftime('%Y%m%d-%H%M%S')}"
    names = (log.with_name(f"{stem}{f'-{number}' * (number > 1)}{SUFFIX}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    move_log(log, aside)
    logger.warning(
        f"{log} {reason}, so it was set aside as {aside.name}. `tagwright feedback` can export it."
    )
