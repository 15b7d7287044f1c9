"""The command line: it parses, calls and formats."""

import gc
import sys
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    # Start-up makes many objects and frees few: at the default threshold, collecting is much of its time.
    gc.set_threshold(500_000)
    try:
        from tagwright.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    gc.freeze()  # Spares the last collection, at exit.
    sys.exit(status)
