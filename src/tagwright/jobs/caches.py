"""Where work that can be done again is kept."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    # Unlike pathlib's, this expansion copes with a user who has no home.
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(base, "tagwright", name)
