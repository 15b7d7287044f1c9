"""The command line. Each command parses its options, calls the library and formats the result.

A command's docstring is its `--help`, in which a paragraph after `\\b` keeps its line breaks. Commands import
the library inside their functions, so that `--help` and the other commands do not wait for it.
"""

import gc
import sys
from contextlib import suppress
from typing import NoReturn

EXIT_DIFFERENT = 1
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


def main() -> NoReturn:
    """Run `tagwright` with this process's arguments, and exit with its status."""
    # Start-up makes many objects and frees few: at the default threshold, collecting is much of its time.
    gc.set_threshold(500_000)
    try:
        from tagwright.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = EXIT_INTERRUPTED
    if status:
        with suppress(OSError):  # Python would otherwise report a full disk again when it flushes at exit.
            sys.stdout.close()
    gc.freeze()  # This skips the last collection, at exit.
    sys.exit(status)
