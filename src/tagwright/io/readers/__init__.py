"""Posts and vocabularies from files, dicts and frames.

A format (one module, and a line in `formats.FORMATS`) turns a `Source` into numbered records, and `records`
turns those into `Posts` or a vocabulary's entries.
"""

from tagwright.io.readers.account import Account, Skipped
from tagwright.io.readers.options import ReadOptions
from tagwright.io.readers.reading import (
    read_in_runs,
    read_posts,
    read_posts_with_accounts,
    read_shelved,
    read_vocabulary,
)

__all__ = [
    "Account",
    "ReadOptions",
    "Skipped",
    "read_in_runs",
    "read_posts",
    "read_posts_with_accounts",
    "read_shelved",
    "read_vocabulary",
]
