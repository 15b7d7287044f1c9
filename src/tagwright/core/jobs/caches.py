"""Where work that can be done again is kept."""

import os
from contextlib import suppress
from pathlib import Path


def cache_folder(name: str, create: bool = True) -> Path:
    """Return the named cache's path, inside a folder that only this user can open.

    Vectors and checkpoints reveal much of the posts that they were made from. The outer folder is
    closed even if it exists already, which protects what is in it. Unless `create` is false, it is made
    if it is missing.
    """
    # Unlike pathlib's, this expansion copes with a user who has no home.
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(base, "tagwright")
    with suppress(OSError):  # Each cache reports for itself that it cannot be written.
        if create:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(folder.stat().st_mode & 0o700)
    return folder / name
