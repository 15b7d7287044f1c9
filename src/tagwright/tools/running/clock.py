"""A clock that stands still while Numba compiles a kernel or loads one from its cache."""

import threading
import time
from collections.abc import Callable
from typing import Any

from numba.core import event


class WorkClock(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._stopped_at = self._lost = 0.0
        self._tell: Callable[[bool], None] = lambda stopped: None

    def follow_numba(self, tell: Callable[[bool], None]) -> None:
        """From now on. `tell` hears whenever the clock stops or goes on."""
        self._tell = tell
        event.register("numba:compiler_lock", self)

    def now(self) -> float:
        return time.perf_counter() - self._lost

    def on_start(self, started: Any) -> None:
        with self._lock:  # Numba's lock is re-entrant, and several threads may be waiting for it.
            self._depth += 1
            if self._depth == 1:
                self._stopped_at = time.perf_counter()
                self._tell(True)

    def on_end(self, ended: Any) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._lost += time.perf_counter() - self._stopped_at
                self._tell(False)


clock = WorkClock()
