"""A thread that looks for changed files."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

SECONDS_BETWEEN_LOOKS = 0.25

logger = logging.getLogger(__name__)


class Watched(Protocol):
    def refresh(self) -> None: ...


@contextmanager
def watching(watched: Sequence[Watched]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(SECONDS_BETWEEN_LOOKS):
            for each in watched:
                try:
                    each.refresh()
                except Exception:  # The next file must get its chance, whatever this one did.
                    logger.exception("Still serving the earlier model, since the new one failed:")

    thread = threading.Thread(target=watch, name="watching", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
