"""The settings that may name a file or a folder."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_KEYS = ("encoder", "vision_encoder", "word_vectors")


def anchored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With full paths, so that retraining finds them from any directory."""
    return {key: str(path) if (path := _path(key, value)) else value for key, value in settings.items()}


def stamps(settings: Mapping[str, Any]) -> Iterator[tuple[str, int, int]]:
    """The name, size and time of each file that they name, at any depth of settings and of folders."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from stamps(value)
        elif path := _path(key, value):
            for file in filter(Path.is_file, sorted([path, *path.rglob("*")])):
                yield str(file), file.stat().st_size, file.stat().st_mtime_ns


def _path(key: str, value: Any) -> Path | None:
    if key.rpartition(".")[2] not in _KEYS or not isinstance(value, str | os.PathLike):
        return None
    # Unlike pathlib's, these two raise nothing for an unknown user or an impossible name.
    path = os.path.expanduser(value)  # noqa: PTH111
    return Path(path).absolute() if os.path.exists(path) else None  # noqa: PTH110
