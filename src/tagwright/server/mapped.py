"""Which files the server's processes have mapped. Windows refuses to rename or delete such a file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil


def still_mapped(paths: Iterable[Path]) -> set[Path]:
    """Return those of the paths that this process or one of its workers has mapped."""
    mapped: set[Path] = set()
    if hasattr(psutil.Process, "memory_maps"):  # macOS lacks it, but lets a mapped file be deleted.
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.Error):  # It has just ended.
                mapped.update(Path(region.path) for region in process.memory_maps())
    return {path for path in paths if path.resolve() in mapped}
