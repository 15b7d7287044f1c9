"""Naming and counting the files that a long run goes on without."""

import logging
import threading

logger = logging.getLogger(__name__)

_MOST_NAMED = 100


class Faults:
    def __init__(self) -> None:
        self.said: list[str] = []
        """All that has been logged."""
        self._files: set[str] = set()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._files)

    def note(self, file: object, problem: object) -> None:
        with self._lock:
            if str(file) not in self._files and len(self) < _MOST_NAMED:
                self._say(f"{file} {problem}.")
            self._files.add(str(file))

    def sum_up(self, outcome: str) -> None:
        """`outcome` reads before the count."""
        if self:
            named = f" The first {_MOST_NAMED} are named." * (len(self) > _MOST_NAMED)
            self._say(f"{outcome} {len(self):,} file{'s' * (len(self) > 1)}.{named}")

    def _say(self, line: str) -> None:
        self.said.append(line)
        logger.warning(line)
