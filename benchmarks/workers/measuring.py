"""The one clock and the one memory gauge, for all libraries."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Figures = dict[str, Any]
"""Times in seconds and sizes in bytes, by name."""

Result = TypeVar("Result")


def timed(work: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[Result, float]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - start


def peak_memory() -> int:
    """The most that this process has had resident. `ru_maxrss` would start from its parent's peak."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(fields["VmHWM"].split()[0])
